"""`list` and `score` name the right people, and give their identifiers back as they went in."""

import csv
import json
from pathlib import Path

import pytest

from engines import DATABASE
from qini import uplift
from support import STORED, run, workbook

MODEL = STORED / "model_format_1.json"  # of age, region and income
FEATURES = {"age": 55, "region": "North", "income": 20}
COMMANDS = {"list": ["list", "--report=report.json"], "score": ["score", "--model", MODEL]}
by_both = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture(autouse=True)
def report(campaign, tmp_path, monkeypatch):
    """It treats those whose score `good` is over about a half."""
    monkeypatch.chdir(tmp_path)
    found = uplift.evaluate(campaign, outcome="y", treatment="t", scores="good", cost=0.1)
    Path("report.json").write_text(json.dumps(found.to_dict()))


def rows_of(ids):
    return [["id", "good", *FEATURES], *([own, 0.9, *FEATURES.values()] for own in ids)]


def saved(ids, encoding="utf-8"):
    with Path("in.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows(rows_of(ids))
    return "in.csv"


def written():
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        return [row[0] for row in csv.reader(file)][1:]


@by_both
def test_only_formulas_are_escaped_and_that_is_said(command):
    plain, formulas = (
        ["+44 7700 900001", "+1 (555) 010-9999", "-12", " 007 ", "NA", "a\nb"],
        ["=1+1", "@a", "+A1", "-2+3"],
    )
    arguments = [*command, saved(plain + formulas), "--id=id"]
    assert "Put ' before 4 cells" in run(*arguments, "--out=out.csv").stdout
    assert written() == plain + [f"'{own}" for own in formulas]
    assert "Put '" not in run(*arguments, "--out=out.parquet").stdout
    assert [own for (own,) in DATABASE.sql("SELECT id FROM 'out.parquet'").fetchall()] == plain + formulas


@by_both
@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("DECIMAL(20,0)", ["1001", "1234567890123457790"]),
        ("DECIMAL(6,2)", ["1.10", "20.00"]),
        ("UBIGINT", ["1", "18446744073709551615"]),
        ("INTEGER", ["-1", "7"]),
        ("DOUBLE", ["1001", "2.5"]),
        ("VARCHAR", ["1", "2"]),
        ("UUID", [f"00000000-0000-4000-8000-00000000000{end}" for end in "ab"]),
        ("DATE", ["2024-01-05", "2024-02-05"]),
    ],
)
def test_typed_identifiers_keep_their_digits_and_type(command, kind, ids):
    table = f"SELECT unnest({ids})::{kind} AS id, 0.9 AS good, 55 AS age, 'North' AS region, 20 AS income"
    DATABASE.sql(table).write_parquet("in.parquet")
    for out in ("out.csv", "out.parquet"):
        run(*command, "in.parquet", "--id=id", "--out", out)
    assert written() == ids
    given, back = (
        DATABASE.sql(f"SELECT id, typeof(id) FROM '{name}.parquet'").fetchall() for name in ("in", "out")
    )
    assert back == given


@by_both
def test_long_numbers_of_a_workbook_are_written_whole(command):
    workbook("in.xlsx", *rows_of([4000123412341240, 7]))
    for out in ("out.csv", "out.parquet"):
        run(*command, "in.xlsx", "--id=id", "--out", out)
    assert written() == ["4000123412341240", "7"]
    assert DATABASE.sql("SELECT id FROM 'out.parquet'").fetchall() == [(4000123412341240,), (7,)]


@by_both
def test_names_are_not_written_on_a_guessed_encoding(command):
    arguments = [*command, saved(["Dvořák", "Novák"], "cp1250"), "--id=id", "--out=out.csv"]
    assert "only a guess. Name its encoding with --encoding" in run(*arguments).stderr
    assert not Path("out.csv").exists()
    run(*arguments, "--encoding=cp1250")
    assert written() == ["Dvořák", "Novák"]


@pytest.mark.parametrize("content", ["good\n\n0.9\n0.1\n", "name,good\n,\na,0.9\nb,0.1\n"])
def test_a_blank_score_does_not_move_the_list_onto_others(content):
    Path("in.csv").write_text(content)
    assert "missing value in row 1 (line 2)" in run(*COMMANDS["list"], "in.csv", "--out=out.csv").stderr


def test_a_person_without_features_is_scored():
    Path("in.csv").write_text("age,region,income\n,,\n55,North,20\n,,\n")
    run(*COMMANDS["score"], "in.csv", "--out=out.csv")
    assert written() == ["1", "2", "3"]
