"""Excel's workbooks, through openpyxl. Each sheet becomes CSV, so that one reader of tables serves both."""

import csv
import datetime
import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import openpyxl

from credence._formats.frame import Frame


def as_text(cell: object, names: Sequence[str]) -> str:
    """On one line, so that a line's number is its row's. A number among `names` may be a heading."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float) and math.isfinite(cell) and (cell.is_integer() or str(cell) not in names):
        # With no decimal point, which beside text such as 2,5 could be taken to mark thousands.
        digits, exponent = f"{cell:.16e}".replace(".", "").split("e")
        return str(int(cell)) if cell.is_integer() else f"{digits}e{int(exponent) - 16}"
    return "" if cell is None else " ".join(str(cell).splitlines())


def as_csv(sheet: Any, names: Sequence[str]) -> str:
    sheet.reset_dimensions()  # many programs state a wrong size
    rows = [[as_text(cell, names) for cell in row] for row in sheet.iter_rows(values_only=True)]
    width = max((column + 1 for row in rows for column, cell in enumerate(row) if cell), default=0)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows((row + [""] * width)[:width] for row in rows)
    return text.getvalue()


def read(kind: str, path: Path, names: Sequence[str]) -> Frame:
    # openpyxl warns of the styles and extensions that it passes over, and judges a path by its extension.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return Frame(kind, sheets={sheet.title: as_csv(sheet, names) for sheet in shown})
