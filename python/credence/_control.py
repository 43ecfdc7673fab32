"""A linear system for python-control."""

from collections.abc import Sequence
from typing import Any

from credence._core import LinearSystem


def labels(names: Sequence[str]) -> list[str]:
    """To python-control, a dot parts a system's name from its signal's. No two names become one label."""
    taken = {name for name in names if "." not in name}
    result = []
    for name in names:
        label = name.replace(".", "_")
        while label != name and label in taken:
            label += "_"
        taken.add(label)
        result.append(label)
    return result


def to_control(system: LinearSystem, actions: Sequence[str], obs: Sequence[str]) -> Any:
    import control

    matrices = system.A, system.B, system.C, system.D
    both = labels([*actions, *obs])
    # True is an unknown period.
    return control.ss(*matrices, system.dt or True, inputs=both[: len(actions)], outputs=both[len(actions) :])
