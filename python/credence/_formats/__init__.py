"""Formats that are read through their own Python libraries, and handed to the C++ reader."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from credence._formats.frame import Encoded, Frame, ReadError, encode
from credence._formats.table import data_frame

# By the names that the C++ reader gives the formats: the module here, which is also the extra that it needs.
READERS = {
    "xlsx": "xlsx",
    "Parquet": "parquet",
    "Arrow": "parquet",
    "ROS 1 bag": "ros",
    "ROS 2 bag": "ros",
    "PX4 ULog": "px4",
}


def read_frame(kind: str, path: Path, names: Sequence[str]) -> Encoded:
    """Reads the named signals or, with no names, lists them all."""
    try:
        reader = importlib.import_module(f"{__name__}.{READERS[kind]}")
    except ModuleNotFoundError as error:
        advice = f"run pip install 'credence-control[{READERS[kind]}]'"
        return encode({"error": f"the format is {kind}, which needs {error.name}: {advice}"})
    try:
        frame: Frame = reader.read(kind, path, names)
    except MemoryError:
        raise
    except ReadError as error:
        return encode({"error": str(error)})
    except Exception as error:  # the libraries raise whatever a damaged file leads them into
        return encode({"error": f"it cannot be read as {kind}, and may be damaged or cut short ({error})"})
    return frame.encoded()


def read_data_frame(data: Any, names: Sequence[str]) -> Encoded:
    try:
        return data_frame(data, names).encoded()
    except (ReadError, ValueError) as error:
        return encode({"error": str(error)})
