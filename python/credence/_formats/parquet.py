"""Parquet and Arrow files, through pyarrow. imitation 1.0 saves a folder of the latter."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credence._formats.frame import Array, Frame, ReadError, require_size
from credence._formats.table import read_table


def flattened(table: Any) -> Any:
    """A structure's fields become columns, named as in `pose.x`."""
    while any(pa.types.is_struct(column.type) for column in table.schema):
        table = table.flatten()
    return table


def read_arrow_file(path: Path) -> Any:
    with pa.OSFile(str(path)) as file:
        is_stream = file.read(6) != b"ARROW1"
        file.seek(0)
        return (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()


def read_arrow(path: Path) -> Any:
    """A folder is a Hugging Face data set, whose state.json lists its files."""
    if not path.is_dir():
        return read_arrow_file(path)
    files = json.loads((path / "state.json").read_bytes())["_data_files"]
    return pa.concat_tables(read_arrow_file(path / Path(file["filename"]).name) for file in files)


def steps_of(column: Any) -> Array:
    """The steps of all the episodes, one after another."""
    values = column.combine_chunks().flatten()
    steps = len(values)
    while hasattr(values, "flatten"):
        values = values.flatten()
    require_size(len(values), "a trajectory's array")
    array: Array = values.to_numpy(zero_copy_only=False)
    return array.reshape(steps, -1)


def read_trajectories(table: Any) -> Frame:
    """As imitation's own npz files arrange them."""
    arrays = {name: steps_of(table[name]) for name in ("obs", "acts", "rews") if name in table.column_names}
    steps, observations = (
        table[name].combine_chunks().value_lengths().to_numpy() for name in ("acts", "obs")
    )
    if np.any(observations != steps + 1):
        raise ReadError(f"episode {np.argmax(observations != steps + 1)} lacks its last observation")
    return Frame("Arrow", arrays | {"indices": np.cumsum(steps)[:-1]})


def read(kind: str, path: Path, names: Sequence[str]) -> Frame:
    if kind == "Arrow":
        table = flattened(read_arrow(path))
        if {"obs", "acts", "terminal"} <= set(table.column_names):
            return read_trajectories(table)
        return read_table(kind, table.column_names, lambda name: table[name], names)

    file = pq.ParquetFile(path, page_checksum_verification=True)
    require_size(file.metadata.num_rows, "each column")
    known = flattened(file.schema_arrow.empty_table()).column_names
    return read_table(kind, known, lambda name: flattened(file.read([name]))[name], names)
