"""Tables whose columns have types: data frames, and what pyarrow reads."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import numpy as np

from credence._core import guess_clock, is_missing_text
from credence._formats.frame import Array, Frame, SignalSummary, rate_of, require_size, resolve


def as_array(column: Any) -> Array:
    """With None or NaN for each null, which NumPy's own conversion loses under a mask or a dictionary."""
    if hasattr(getattr(column, "type", None), "index_type"):
        column = column.cast(column.type.value_type)
    if isinstance(column, np.ma.MaskedArray) and column.mask.any():
        column = (
            np.ma.filled(column.astype(float), np.nan) if column.dtype.kind in "biuf" else column.tolist()
        )
    return np.asarray(column)


def as_numbers(values: Array) -> Array | None:
    """Times become seconds since the first, and lists become rows. None for what is not numbers."""
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "Mm":
        known = values[~np.isnat(values)]
        return np.asarray((values - known[0]) / np.timedelta64(1, "s")) if len(known) else None
    if values.dtype.kind not in "OU":
        return None
    cells = values.tolist()
    cells = [datetime.combine(date.min, cell) if isinstance(cell, time) else cell for cell in cells]
    present = [cell for cell in cells if not is_missing(cell)]
    try:
        if present and isinstance(present[0], str) and ":" in present[0]:
            cells = [None if is_missing(cell) else datetime.fromisoformat(cell) for cell in cells]
            present = [cell for cell in cells if cell is not None]
        if present and hasattr(present[0], "tzinfo"):  # times with a zone, which NumPy does not have
            return np.array(
                [np.nan if is_missing(cell) else (cell - present[0]).total_seconds() for cell in cells]
            )
        blank = np.full(np.shape(present[0]) if present else (), np.nan)
        return np.array([blank if is_missing(cell) else cell for cell in cells], dtype=np.float64)
    except (TypeError, ValueError):
        return None


def is_missing(cell: object) -> bool:
    """None, NaN, a word such as n/a, or pandas' NA or NaT, which is known by name to spare an import."""
    return (
        cell is None
        or (isinstance(cell, str) and is_missing_text(cell.strip()))
        or type(cell).__name__ in ("NAType", "NaTType")
        or (isinstance(cell, float) and cell != cell)
    )


def number_labels(labels: Array) -> Array:
    """Numbers for an episode's ids, in order of appearance."""
    numbers: dict[str, int] = {}

    def is_absent(label: object) -> bool:
        """Any word may be an id."""
        return not label.strip() if isinstance(label, str) else is_missing(label)

    return np.array(
        [np.nan if is_absent(label) else numbers.setdefault(str(label), len(numbers)) for label in labels]
    )


def list_columns(kind: str, known: Sequence[str], column: Callable[[str], Any]) -> Frame:
    columns: dict[str, Array | None] = {}
    for name in known:
        try:
            columns[name] = as_numbers(as_array(column(name)))
        except (
            KeyError,
            TypeError,
            ValueError,
            NotImplementedError,
            OSError,
        ):  # it matters only if it is used
            columns[name] = None
    vectors = {name: values for name, values in columns.items() if values is not None and values.ndim == 1}
    frame = Frame(kind, clock=guess_clock(list(vectors)))
    for name, values in columns.items():
        if values is None or values.ndim == 0 or not np.isfinite(values).any():
            frame.signals.append(SignalSummary(name, 0, problem="it has no numbers"))
            continue
        present = np.asarray(np.isfinite(values).reshape(len(values), -1).any(1))
        clock = vectors.get(frame.clock, np.zeros(0))
        rate = rate_of(clock[present].astype(float)) if len(clock) == len(present) else 0.0
        frame.signals.append(SignalSummary(name, int(present.sum()), values[0].size, rate))
    return frame


def read_table(kind: str, known: Sequence[str], column: Callable[[str], Any], names: Sequence[str]) -> Frame:
    """`column` gives the values of one of the `known` names."""
    if not names:
        return list_columns(kind, known, column)
    frame = Frame(kind)
    for name in names:
        spelled, own = resolve(name, known)
        values = as_array(column(own))
        require_size(values.size, f"column {own!r}")
        converted = as_numbers(values)
        frame.arrays[spelled] = number_labels(values) if converted is None else converted
        if converted is None:
            frame.labels.append(spelled)
        elif converted.ndim == 1 and (values.dtype.kind in "OU" or has_long_integers(values)):
            frame.ids[spelled] = number_labels(values)
    return frame


def has_long_integers(values: Array) -> bool:
    """Whether they are past those that a double holds exactly."""
    return values.dtype.kind in "iu" and bool(np.any(np.abs(values.astype(float)) >= 2**53))


def data_frame(data: Any, names: Sequence[str]) -> Frame:
    """A data frame, a table of pyarrow, or a dictionary of arrays. A named index is a column."""
    index = getattr(data, "index", None)
    if any(name is not None and name not in data.columns for name in getattr(index, "names", ())):
        data = data.reset_index()
    keys = list(data if isinstance(data, Mapping) else getattr(data, "column_names", None) or data.columns)
    known = [str(key) for key in keys]
    return read_table("data frame", known, lambda name: data[keys[known.index(name)]], names)
