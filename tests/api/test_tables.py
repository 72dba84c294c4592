"""The public surface: its names, its columns, and what a table can do."""

import csv
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from running import warm

import jaxinspect

RELEASED = json.loads(Path(__file__).with_name("released_columns.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def report():
    def f(x):
        with jax.named_scope("=SUM(A1)"):
            return jnp.linalg.cholesky(x @ x.T + jnp.eye(64))

    f.__name__ = "=cmd|' /C calc'!A0"
    return warm(jax.jit(f), jnp.ones((64, 64)))


def test_no_released_name_or_column_goes_away(report):
    assert set(jaxinspect.__all__) >= {"capture", "lower", "load", "diff", "Error", "Report"}
    assert all(getattr(jaxinspect, name).__doc__ for name in jaxinspect.__all__)
    for owner, shown in ("Report", report), ("Diff", jaxinspect.diff(report, report)):
        for table, columns in RELEASED[owner].items():
            assert set(getattr(shown, table).columns) >= set(columns.split()), table


def test_to_dict_is_plain_json(report):
    data = report.to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert set(data) >= {*RELEASED["Report"], "notes"}


def test_rows_are_copies_sorted_by_time_and_add_up(report):
    report.ops[0]["time_us"] = -1
    times = [row["time_us"] for row in report.ops]
    assert times == sorted(times, reverse=True)
    by_line = sum(row["time_us"] or 0 for row in report.lines)
    assert by_line == pytest.approx(sum(row["self_us"] for row in report.ops))


def test_pandas_also_of_an_empty_table(report):
    pytest.importorskip("pandas")
    assert report.ops.to_pandas().shape == (len(report.ops), len(report.ops.columns))
    assert list(report.kernels.to_pandas().columns) == report.kernels.columns


def test_formulas_stay_text_in_csv(report, tmp_path):
    report.programs.to_csv(tmp_path / "programs.csv")
    with open(tmp_path / "programs.csv", encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["name"] == "'=cmd|' /C calc'!A0"
    assert (row["calls"], row["verdict"]) == ("1", "")


def test_reading_a_report_inside_its_block_says_so():
    with jaxinspect.capture() as report, pytest.raises(jaxinspect.Error, match="after the block"):
        len(report.ops)
