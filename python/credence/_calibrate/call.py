"""`credence.calibrate`."""

import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from credence import _core
from credence._calibrate.adapter import Adapter, Bounds, FunctionAdapter
from credence._calibrate.fmu import FmuAdapter
from credence._calibrate.logs import Reader, Rows
from credence._calibrate.mjcf import MujocoAdapter
from credence._calibrate.result import Calibration
from credence._calibrate.runners import InProcess, Processes, Runner, Vectorised
from credence._core import Error, InputError


def checked_bounds(what: str, given: Bounds) -> dict[str, list[float]]:
    if not isinstance(given, Mapping):
        raise TypeError(f"{what} must be a dictionary such as {{'mass': (0.1, 5)}}")
    bounds = {}
    for name, numbers in given.items():
        try:
            values = [float(number) for number in numbers]
        except (TypeError, ValueError):
            values = []
        if len(values) not in (2, 3) or not all(map(math.isfinite, values)) or values[0] >= values[1]:
            raise InputError(
                f"{name!r} has the bounds {numbers!r}; they must be finite, with low below high, "
                "and may be followed by a guess"
            )
        bounds[name] = values
    return bounds


def open_model(path: Path, step: float | None, states: Bounds) -> MujocoAdapter | FmuAdapter:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file")
    if path.suffix.lower() == ".fmu":
        return FmuAdapter(path, step, states)
    if path.suffix.lower() not in (".xml", ".mjcf"):
        raise InputError(f"{path}: a simulator must be an FMU (.fmu) or a MuJoCo model (.xml)")
    if states or step is not None:
        raise InputError("a MuJoCo model has its own states and its own step, so neither can be stated")
    return MujocoAdapter(path)


def named_in_order(rows: Rows, model: MujocoAdapter | FmuAdapter) -> Rows:
    """Arrays have no names, so they must hold all of a model's outputs and inputs."""
    for key, table, names in (("obs", rows.obs, model.outputs), ("action", rows.action, model.inputs)):
        if table.shape[1] != len(names):
            raise InputError(
                f"{key} has {table.shape[1]} columns, but the model has {len(names)}: {', '.join(names)}. "
                "To use only some, give data with named columns"
            )
    return replace(rows, obs_names={n: n for n in model.outputs}, action_names={n: n for n in model.inputs})


def runner_for(
    adapter: Adapter, width: int, batch: bool, threads: int | None, timeout: float | None
) -> Runner:
    """A function stays in this process unless threads are asked for, since it may not survive a fork."""
    if batch:
        return Vectorised(adapter, width, timeout)
    if isinstance(adapter, FunctionAdapter) and threads in (None, 1):
        return InProcess(adapter, width, timeout)
    return Processes(adapter, width, timeout, threads or len(os.sched_getaffinity(0)))


@contextmanager
def own_error_if_all_fail(runner: Runner) -> Iterator[None]:
    """The core's Error has the message; a function's author needs the exception and its traceback too."""
    try:
        yield
    except InputError:
        raise
    except Error:
        if (
            runner.ever_succeeded
            or runner.first_error is None
            or not isinstance(runner.adapter, FunctionAdapter)
        ):
            raise
        runner.first_error.add_note(
            "The simulator failed for every particle, and this was the first failure."
        )
        raise runner.first_error from None


def calibrate(
    simulator: Callable[..., Any] | str | PathLike[str],
    parameters: Bounds,
    data: Any = None,
    *,
    obs: Any = None,
    action: Any = None,
    time: Any = None,
    episode: Any = None,
    dt: float | None = None,
    states: Bounds | None = None,
    delay: float | None = None,
    batch: bool = False,
    segment: int | None = None,
    starts: int | None = None,
    draws: int | None = None,
    step: float | None = None,
    timeout: float | None = None,
    angles: Sequence[str] | None = None,
    degrees: Sequence[str] | None = None,
    quaternion: Sequence[str] | None = None,
    done: str | None = None,
    keep: Sequence[Literal["held", "outlier", "clock"]] | None = None,
    seed: int = 0,
    threads: int | None = None,
    backend: Literal["auto", "cpu"] = "auto",
    progress: bool = True,
) -> Calibration:
    """The posterior of a simulator's parameters, given a log. docs/calibrate.md describes each option.

    `simulator` is an FMU, a MuJoCo model, or `simulate(parameters: dict, first_obs, actions)`, which returns
    rows × outputs. `parameters` maps each name to (low, high) or (low, high, guess). The log is `obs` and
    `action` as arrays, or `data` (what `read` reads, or its result) with the names of its columns.
    """
    bounds, hidden = checked_bounds("parameters", parameters), checked_bounds("states", states or {})
    for key, value in (("dt", dt), ("step", step), ("timeout", timeout)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{key} is {value}; it must be positive and finite")
    if threads is not None and threads < 0:
        raise InputError(f"threads is {threads}; it must be 0, for every core, or more")
    if backend not in ("auto", "cpu"):
        raise InputError(f"backend is {backend!r}, but a simulator runs on the CPU")
    naming = Reader(obs, action, time, episode, done, keep, angles, degrees, quaternion)
    adapter: Adapter
    if callable(simulator):
        if step is not None:
            raise InputError("step is for an FMU; a function takes its own steps")
        rows, reader = naming.first(data)
        adapter = FunctionAdapter(simulator, list(bounds), list(rows.obs_names), hidden, rows.flat_actions)
    else:
        if batch:
            raise InputError("batch is for a function")
        adapter = model = open_model(Path(simulator), step, hidden)
        rows, reader = naming.first(data)
        rows = named_in_order(rows, model) if data is None else rows
        model.match(list(bounds), rows)
        if rows.time is None and dt is None:
            raise InputError("the simulator needs the time of each row: name the log's clock, or give dt")
    if rows.time is not None and dt is not None:
        raise InputError("the log has a clock, so it takes no dt")

    allowed = adapter.admit(bounds, rows, dt, timeout)
    unknowns = [
        _core.bounded(name, low, high, guess[0] if guess else adapter.own_value(name))
        for name, (low, high, *guess) in allowed.items()
    ]
    options = {"dt": dt, "delay": delay, "segment": segment, "starts": starts, "draws": draws}
    while True:
        runner = runner_for(adapter, rows.obs.shape[1], batch, threads, timeout)
        spec = _core.SimulatorSpec(runner, adapter.states, adapter.restarts)
        with closing(runner), own_error_if_all_fail(runner):
            found = spec.calibrate(unknowns, rows, seed=seed, progress=progress, **options)
        if not adapter.revise(found):
            break
    rows = replace(rows, warnings=[*rows.warnings, *adapter.warnings])
    for warning in [*adapter.warnings, *found.warnings]:
        warnings.warn(warning["message"], RuntimeWarning, stacklevel=2)
    sources = data if isinstance(data, list | tuple) else [data]
    logs = [Path(each) for each in sources if isinstance(each, str | PathLike)]
    return Calibration(
        found, spec, runner, rows, reader, None if callable(simulator) else Path(simulator), logs
    )
