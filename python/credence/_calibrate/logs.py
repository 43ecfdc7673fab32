"""The rows that a calibration reads, from arrays or from whatever `credence.read` reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from credence._core import Data, InputError, episodes_of, read

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Rows:
    """`credence::Log`, as the module takes it. Each mapping gives the simulator's name for a column."""

    obs: Array
    action: Array
    time: Array | None
    lengths: list[int]
    obs_names: dict[str, str]
    action_names: dict[str, str]
    angles: list[str] = field(default_factory=list)
    degrees: list[str] = field(default_factory=list)
    warnings: Sequence[Mapping[str, Any]] = ()
    quaternion: list[str] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)  # by which later logs are read
    flat_actions: bool = False  # each log's were given as a vector

    def clocks(self, dt: float | None) -> list[Array]:
        """Each episode's, from 0."""
        time = np.arange(len(self.obs)) * (dt or 1.0) if self.time is None else self.time
        return [each - each[:1] for each in np.split(time, np.cumsum(self.lengths[:-1], dtype=int))]

    def usual_step(self, dt: float | None) -> float:
        steps = np.concatenate([np.diff(each) for each in self.clocks(dt)])
        if not (steps.size and np.all(steps > 0)):
            raise InputError("the log needs an episode of two rows or more, and a clock that rises")
        # The mean of the usual steps, since each is rounded.
        usual = np.abs(steps / np.quantile(steps, 0.5, method="lower") - 1) < 0.25
        return float(steps[usual].mean())

    def spreads(self) -> Array:
        """Each observation's standard deviation, or 1 if it has none."""
        obs = self.filled(self.obs)
        return np.where(np.ptp(obs, axis=0) > 0, obs.std(axis=0), 1.0)

    @staticmethod
    def filled(table: Array) -> Array:
        """A missing cell has its column's last value, or its first."""
        known = np.isfinite(table)
        rows = np.maximum.accumulate(np.where(known, np.arange(len(table))[:, None], known.argmax(0)))
        return np.nan_to_num(np.take_along_axis(table, rows, 0))


def as_list(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def matched(names: str | Sequence[str] | None) -> dict[str, str]:
    """Of entries that are a name, or COLUMN=NAME. The last = parts the two, unless it is in brackets."""
    pairs = {}
    for entry in as_list(names):
        if not isinstance(entry, str):
            raise TypeError("with data, obs and action are the names of its columns")
        column, sign, name = entry.rpartition("=")
        if not sign or sum(map(name.count, ")]}")) > sum(map(name.count, "([{")):
            column, name = entry, ""
        if column.strip() in pairs:
            raise InputError(f"the column {column!r} is named twice")
        pairs[column.strip()] = name.strip() or column.strip()
    return pairs


def name_for(column: str, names: Mapping[str, str]) -> str:
    """With `p=position`, the column `p[1]` is `position[1]`."""
    array, bracket, index = column.partition("[")
    return names.get(column, names.get(array, array) + bracket + index)


def are_several_logs(given: Any) -> bool:
    """Whether it is a list of tables, or of vectors that are too long and too few to be a table's rows."""
    if not isinstance(given, list | tuple) or len(given) == 0:
        return False
    first = given[0]
    is_vector = np.ndim(first) == 1 and not isinstance(first, list | tuple)
    return np.ndim(first) == 2 or (is_vector and len(first) > len(given))


def as_tables(name: str, logs: Sequence[Any]) -> list[Array]:
    """One array of rows for each log."""
    tables = []
    for each in logs:
        try:
            table = np.ma.filled(np.asanyarray(each).astype(np.float64, casting="same_kind"), np.nan)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"{name} must be an array of real numbers, or a list of them; names of columns need data"
            ) from error
        if table.ndim not in (1, 2):
            raise InputError(f"{name} has shape {table.shape}; expected (rows, columns)")
        tables.append(table[:, None] if table.ndim == 1 else table)
    if len({table.shape[1] for table in tables}) > 1:
        raise InputError(f"the logs in {name} differ in their number of columns")
    return tables


def rows_of_arrays(obs: Any, action: Any, time: Any = None, episode: Any = None) -> Rows:
    if obs is None:
        raise InputError("give obs and action as arrays, or data with the names of its columns")
    # A few first rows of obs look like several vectors, so it decides alone only if it is a list of tables.
    several = are_several_logs(action) or (are_several_logs(obs) and (action is None or np.ndim(obs[0]) == 2))
    obs_logs, action_logs = (
        given if several and isinstance(given, list | tuple) and given and np.ndim(given[0]) else [given]
        for given in (obs, action)
    )
    outputs = as_tables("obs", obs_logs)
    inputs = [table[:, :0] for table in outputs] if action is None else as_tables("action", action_logs)
    if len(inputs) != len(outputs):
        raise InputError(f"obs has {len(outputs)} logs, but action has {len(inputs)}")
    for k, (y, u) in enumerate(zip(outputs, inputs, strict=True)):
        if len(u) + 1 == len(y):  # the last row needs no action
            inputs[k] = np.vstack([u, np.full(u.shape[1], np.nan)])
        elif len(y) != len(u):
            raise InputError(f"obs has {len(y)} rows, but action has {len(u)}")
    ends = np.cumsum([len(table) for table in outputs])

    def by_row(name: str, given: Any) -> Array:
        values = np.concatenate([np.ravel(part) for part in given] if len(ends) > 1 else [np.ravel(given)])
        if len(values) != ends[-1]:
            raise InputError(f"{name} has {len(values)} rows; expected {ends[-1]}")
        return values

    if episode is not None:
        ids = by_row("episode", episode)
        ends = np.union1d(ends, np.flatnonzero(ids[1:] != ids[:-1]) + 1)
    return Rows(
        np.vstack(outputs),
        np.vstack(inputs),
        None if time is None else by_row("time", time).astype(np.float64),
        np.diff(ends, prepend=0).tolist(),
        {f"obs{j}": f"obs{j}" for j in range(outputs[0].shape[1])},
        {f"action{i}": f"action{i}" for i in range(inputs[0].shape[1])},
        flat_actions=all(np.ndim(each) == 1 for each in action_logs),
    )


def rows_of(data: Any, obs: Any, action: Any, **reading: Any) -> Rows:
    """Without data, `obs` and `action` are arrays. The other keywords are those of `read`, or None."""
    rotations = {key: as_list(reading[key]) for key in ("angles", "degrees")}
    if data is None:
        if reading["done"] or reading["quaternion"]:
            raise InputError("done and quaternion are for data with named columns")
        rows = rows_of_arrays(obs, action, reading["time"], reading["episode"])
        known = {"keep": as_list(reading["keep"]), "counters": reading["counters"]}
        return replace(rows, angles=rotations["angles"], degrees=rotations["degrees"], columns=known)
    obs_names, action_names = matched(obs), matched(action)
    obs, action = list(obs_names), list(action_names)
    if not isinstance(data, Data):
        reading |= {"obs": obs, "action": action}
        data = read(data, **{key: value for key, value in reading.items() if value})
        obs, action = [], []  # the reader gives each column of a named array a name of its own
    signals, columns = data.signals, dict[str, Any](data.columns)
    obs, action = obs or list(columns.get("obs", ())), action or list(columns.get("action", ()))
    if not obs:
        raise InputError("calibrate needs observations: name them with obs")
    if absent := {*obs, *action} - set(signals):
        raise InputError(f"the data was not read with a column {min(absent)!r}")
    lengths, *found = episodes_of(data)
    angles, degrees, quaternion = ([name for name in names if name in obs] for names in found)
    known = {key: columns.get(key) for key in ("time", "episode", "done", "keep")}
    for key in ("counters", "clipped_below", "clipped_above"):
        known[key] = {name: value for name, value in columns.get(key, {}).items() if name in obs}
    return Rows(
        np.column_stack([signals[name] for name in obs]),
        np.column_stack([np.empty((sum(lengths), 0)), *(signals[name] for name in action)]),
        signals[columns["time"]] if columns.get("time") else None,
        lengths,
        {column: name_for(column, obs_names) for column in obs},
        {column: name_for(column, action_names) for column in action},
        angles or rotations["angles"],
        degrees or rotations["degrees"],
        data.warnings,
        quaternion if len(quaternion) % 4 == 0 else [],
        known,
    )
