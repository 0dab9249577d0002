"""Folders and patterns of Parquet, and files that are left to DuckDB."""

import json

import polars as pl
import pytest
from click.testing import CliRunner

from engines import differences
from qini import File, InputError, inequality, uplift
from qini.cli import main
from qini.data.files import request

COLUMNS = {"outcome": "y", "treatment": "t", "scores": ["graded", "noise"]}


@pytest.fixture
def table(campaign):
    return pl.DataFrame(campaign).with_columns(pl.col("noise").round(1))


@pytest.fixture
def folder(table, tmp_path):
    """As Spark writes one: split by arm, beside notes and an abandoned draft."""
    for (arm,), part in table.group_by("t"):
        (tmp_path / f"t={arm}").mkdir()
        part.drop("t").write_parquet(tmp_path / f"t={arm}" / "part[0].snappy.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "_temporary").mkdir()
    table.write_parquet(tmp_path / "_temporary" / "draft.parquet")
    return tmp_path


@pytest.mark.parametrize("in_memory", [True, False])
@pytest.mark.parametrize("pattern", ["", "t=*", "t=*/*.parquet"])
def test_a_folder_or_pattern_is_one_table(table, folder, pattern, in_memory):
    found = uplift.evaluate(File(folder / pattern, in_memory=in_memory), **COLUMNS)
    assert differences(found, uplift.evaluate(table, **COLUMNS)) == {}


def test_the_first_part_does_not_round_the_others(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"other": [0], "x": [0.4]}).write_parquet(tmp_path / "b.parquet")
    assert inequality.evaluate(tmp_path, value="x").mean.value == pytest.approx(3.4 / 3)


@pytest.mark.parametrize(
    ("name", "words"),
    [("t=0/cut.parquet", "is not a Parquet file"), ("_delta_log", "versioned table")],
)
def test_a_folder_that_would_mislead_is_refused(folder, name, words):
    (folder / name).touch()
    with pytest.raises(InputError, match=words):
        uplift.evaluate(folder, **COLUMNS)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_command_turns_to_duckdb_by_itself(campaign, tmp_path, monkeypatch, kind):
    path = tmp_path / f"large.{kind}"
    getattr(pl.concat([pl.DataFrame(campaign)] * 40).with_row_index(), f"write_{kind}")(path)

    def binned(*options):
        result = CliRunner().invoke(main, ["inequality", str(path), "--value", "index", "--json", *options])
        report = json.loads(result.stdout)
        assert (report["rows"], report["gini"]["value"]) == (120_000, pytest.approx(1 / 3, abs=1e-5))
        return list(report["binned"])

    assert (binned(), binned("--in-duckdb")) == ([], ["index"])
    monkeypatch.setattr(request, "MAX_IN_MEMORY", 50_000)
    assert (binned(), binned("--in-memory")) == (["index"], [])


def test_untidy_text_reads_the_same_in_duckdb(table, tmp_path):
    words = table.with_columns(pl.col("y").replace_strict({0: "No", 1: "YES"}))
    text = words.write_csv(separator=";").replace(".", ",").replace("\n", "\n\n", 3)
    (tmp_path / "saved.csv").write_text(f"Spring campaign\n{text}", encoding="utf-16")
    found = uplift.evaluate(File(tmp_path / "saved.csv", in_memory=False), **COLUMNS)
    assert differences(found, uplift.evaluate(table, **COLUMNS)) == {}
