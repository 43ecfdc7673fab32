"""What a reader hands over: `credence::io::Frame`, as Python has it."""

import difflib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from credence._core import ARRAY_VALUES

Array = NDArray[Any]
Encoded = tuple[bytes, list[Array]]  # what `credence::io::detail::decode_frame` takes

CLOCK = "time"  # of a file of messages, in seconds


class ReadError(Exception):
    """A fault in a file or in the names asked of it. The C++ reader adds the file's name."""


class SignalSummary(NamedTuple):
    name: str
    samples: int
    width: int = 1
    rate: float = 0.0
    problem: str = ""


class Messages(NamedTuple):
    """A signal's samples."""

    topic: str
    runs: Array  # of the clock, which may start again
    times: Array  # in whole nanoseconds
    values: Array


@dataclass
class Frame:
    format: str
    arrays: dict[str, Array] = field(default_factory=dict)
    clock: str = ""
    signals: list[SignalSummary] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the arrays that only number a column's texts
    ids: dict[str, Array] = field(default_factory=dict)
    warnings: list[tuple[str, str, str]] = field(default_factory=list)  # kind, column, message
    sheets: dict[str, str] = field(default_factory=dict)

    def encoded(self) -> Encoded:
        declared, arrays = [], []
        for name, values in self.arrays.items():
            kind = 2 if name in self.labels else int(values.dtype.kind != "f")  # real, whole, labels
            ids = self.ids.get(name, np.zeros(0))
            declared.append(
                {"name": name, "shape": values.shape, "kind": kind, "values": values.size, "ids": ids.size}
            )
            arrays += [values, ids]
        return encode(
            vars(self) | {"arrays": declared, "ids": None, "sheets": [*self.sheets.items()]}, arrays
        )

    def with_messages(self, signals: Mapping[str, Messages]) -> "Frame":
        """A row for each time of each topic, blank for the others' signals. The C++ reader aligns them."""
        if not signals:
            raise ReadError(f"name a signal beside the clock, {CLOCK!r}")
        topics = [own.topic for own in signals.values()]
        keys = []
        for topic, runs, times, _ in signals.values():
            # Messages that share a time keep a row each.
            repeats = np.arange(len(times))
            repeats -= np.maximum.accumulate(np.where(np.diff(times, prepend=-1) != 0, repeats, 0))
            keys.append(np.column_stack([runs, times, np.full_like(times, topics.index(topic)), repeats]))
        rows, row_of = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
        # From the first message on, since a double holds a Unix time to 0.2 microseconds only.
        self.arrays[CLOCK] = (rows[:, 1] - rows[0, 1]) / 1e9
        places = np.split(row_of.ravel(), np.cumsum([len(own) for own in keys]))
        for (name, (*_, values)), own_rows in zip(signals.items(), places, strict=False):
            require_size(len(rows) * int(np.prod(values.shape[1:])), repr(name))
            self.arrays[name] = np.full((len(rows), *values.shape[1:]), np.nan)
            self.arrays[name][own_rows] = values
        return self


def encode(header: Mapping[str, object], arrays: Sequence[Array] = ()) -> Encoded:
    text = json.dumps(header, ensure_ascii=False).encode(errors="replace")
    return text, [np.ascontiguousarray(array, dtype=np.float64).ravel() for array in arrays]


def require_size(values: int, what: str) -> None:
    if values > ARRAY_VALUES:
        raise ReadError(f"{what} has {values} values, past the limit of {ARRAY_VALUES}")


def rate_of(times: Array) -> float:
    """Samples in a unit of time. A clock that runs backwards has started another run."""
    steps = np.diff(times)
    steps = steps[steps >= 0]
    return float(len(steps) / steps.sum()) if steps.sum() > 0 else 0.0


def plain(name: str) -> str:
    """Without what may differ between a name and its column: the case, spaces, and a point for a slash."""
    return name.replace("_", " ").replace("\xa0", " ").strip().replace(".", "/").lstrip("/").lower()


def spellings(name: str) -> tuple[str, ...]:
    """The name, and the array that it would be a column of, as `q[2]` is."""
    return (name, name.rpartition("[")[0]) if name.endswith("]") else (name,)


def resolve(name: str, known: Collection[str]) -> tuple[str, str]:
    """The array that `name` is, or is a column of: as spelled there, and as it is known."""
    for spelled in spellings(name):
        matches = [own for own in known if own == spelled] or [
            own for own in known if plain(own) == plain(spelled)
        ]
        if len(matches) > 1:
            raise ReadError(f"two signals are named {spelled!r}; rename one")
        if matches:
            return spelled, matches[0]
    nearest = difflib.get_close_matches(name, known, n=5, cutoff=0.4)
    hint = f"the nearest are {', '.join(map(repr, nearest))}" if nearest else "credence inspect lists them"
    raise ReadError(f"there is no signal {name!r}; {hint}")
