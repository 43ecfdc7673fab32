"""Cells of workbooks and Parquet files that a CSV of the same would give."""

import datetime

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import credence

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X, U = np.random.default_rng(0).normal(size=(2, 50)).round(3)


def test_a_heading_may_be_a_decimal_number(tmp_path):
    book = openpyxl.Workbook()
    for row in [("u", 0.5), *zip(U, X, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    np.testing.assert_allclose(credence.read(tmp_path / "log.xlsx", obs="0.5", action="u").signals["0.5"], X)


def test_parquet_has_times_of_day_and_words_for_what_is_missing(tmp_path):
    texts = ["n/a" if row == 9 else str(x) for row, x in enumerate(X)]
    times = [datetime.time(9, 30, second) for second in range(50)]
    pyarrow.parquet.write_table(pyarrow.table({"t": times, "x": texts, "u": U}), tmp_path / "log.parquet")
    signals = credence.read(tmp_path / "log.parquet", obs="x", action="u", time="t").signals
    np.testing.assert_array_equal(signals["t"], np.arange(50))
    np.testing.assert_array_equal(signals["x"], np.where(np.arange(50) == 9, np.nan, X))
