"""Every row of a file is accounted for, and no other passes for a person."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from types import SimpleNamespace
from unittest.mock import Mock

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from qini import File, InputError, inequality, ranking, uplift
from qini.data.files.text_columns import TextColumns
from qini.data.tables import read_roles
from support import run, workbook

in_both = pytest.mark.parametrize("in_memory", [True, False])


@pytest.fixture
def write(tmp_path):
    def written(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written


def values(data, name="x"):
    (column,) = read_roles(data, value=name).values()
    return column.numbers().values.tolist()


@pytest.mark.parametrize(
    "content",
    [
        "x\n1,5\n2,25\n30,0\n",
        "w;x\n0,5;1,5\n0,25;2,25\n1,5;30,0\n",
        "w\tx\n0,5\t1,5\n0,25\t2,25\n1,5\t30,0\n",
        '"x","w"\n"1",1.5,7\n"2",2.25,8\n"3",30,9\n',
        '"x" "w"\n"Fiat 128" 1.5 7\n"Volvo" 2.25 8\n"Saab" 30 9\n',
        "x\tw\n1\t1.5\t7\n2\t2.25\t8\n3\t30\t9\n",
        "x,w\n1.5,7,\n2.25,8,\n30,9,\n",
        "x,w,\n1.5,7\n2.25,8\n30,9\n",
        "w,x\n7,1.5\n8,2.25\n9,30\nSource: ONS\n",
        "w,x\n7,1.5\n8,2.25\n9,30\n,\nFigures are provisional,\nand may change,\n",
        "x\n1.5\n2.25\n30\n\nSource: ONS, 2024\n",
        "x\n1.5\n2.25\n30\n\n\n",
        'Incomes, by "home"\n\nw, x\n"a, b", 1.5\n"c", 2.25\n"d", 30\n',
        'w,x\n"two\nlines",1.5\n5" nail,2.25\n6" nail,30\n',
        "sep=;\nx;w\r1.5;7\r2.25;8\n30;9",
        "x,w\n1.5,7\n2.25,8\n30,9\n".encode("utf-16-le"),
        "x,w\n1.5,7\n2.25,8\n30,9\n".encode("utf-16-be"),
        bz2.compress(b"x\n1.5\n2.25\n30\n"),
        lzma.compress(b"x\n1.5\n2.25\n30\n"),
        '{"x": 1.5}\n\n{"w": [1], "x": "2,25"}\n{"x": 30}\n',
    ],
    ids=range(20),
)
def test_layouts(write, content):
    assert values(write(content)) == [1.5, 2.25, 30]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("w,x\n1,2,5\n2,3,25\n3,4,5\n", "line 2 has 3 cells, but the header has 2"),
        ("w,x\nAnn,1\nBob,2\nMary Ann Sm", "line 4 has 1 cell,"),
        ('w,x\na,1\n"b,2\nc,3\n', "a quote in line 3 is not closed"),
        ('Title\n\nw,x\n"a\nb",1\n\nc,oops\n', r"'oops' in row 2 \(line 7\)"),
        ('{"x": 1}\n{"x": 2\n', "Line 2 of table.csv is not one whole JSON object"),
        ('[{"x": 1}]', "is a JSON document, which qini does not read"),
        (b"SQLite format 3\x00 and so on", "is an SQLite database, which"),
        (gzip.compress(b"X\n\x00\x00\x00\x03"), "is an R data file, which"),
        (b"\x28\xb5\x2f\xfd...", "is compressed with Zstandard"),
        (b"<stata_dta><header>", "Cannot read"),
        (b"ARROW1\x00\x00 cut short", "Cannot read"),
    ],
    ids=range(11),
)
def test_a_refusal_names_the_cause_and_the_line(write, content, message):
    with pytest.raises(InputError, match=message):
        values(write(content))


@in_both
def test_damage_to_an_archive_is_seen(write, in_memory):
    text = "x\n" + "".join(f"{row}\n" for row in range(50_000))
    packed, archive = gzip.compress(text.encode()), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("a.csv", text)
    for damaged in (
        packed[:-8] + bytes(4) + packed[-4:],
        packed[:-900],
        archive.getvalue().replace(b"777", b"778"),
    ):
        with pytest.raises(InputError, match=r"Cannot read.*(CRC|ended before)"):
            inequality.evaluate(File(write(damaged), in_memory=in_memory), value="x")


@in_both
@pytest.mark.parametrize("empty", ["", '""', "#DIV/0!"])
def test_an_empty_cell_of_one_column_is_a_missing_value(write, empty, in_memory):
    path = write("x\n" + f"{empty}\n1\n3\n" * 10)
    with pytest.raises(InputError, match="a missing value in 10 rows"):
        inequality.evaluate(File(path, in_memory=in_memory), value="x")
    report = inequality.evaluate(File(path, in_memory=in_memory), value="x", drop_missing=True)
    assert (report.rows, report.rows_dropped) == (20, 10)


@in_both
@pytest.mark.parametrize("rows", [3, 60_000])
def test_an_empty_row_between_others_is_counted(write, rows, in_memory):
    half = "1,a\n3,b\n" * rows
    report = inequality.evaluate(File(write(f"x,w\n{half},\n\n{half},\n"), in_memory=in_memory), value="x")
    assert (report.rows, report.rows_dropped) == (4 * rows, 1)


@in_both
@pytest.mark.parametrize(("odd", "mean"), [("1234.5", 1234.5), ('"$1,234.50"', 1234.5), ("yes", 1)])
def test_what_the_ends_of_a_long_file_do_not_show(write, odd, mean, in_memory):
    half = "1,a,7\n3,b,8\n" * 30_000
    file = File(write(f"x,g,h\n{half}{odd},c,007\n{odd},c,007\n{half}"), in_memory=in_memory)
    groups = [inequality.evaluate(file, value="x", by=by).groups for by in "gh"]
    assert groups[0]["c"].mean.value == groups[1]["007"].mean.value == pytest.approx(mean)


@in_both
@pytest.mark.parametrize("footer", ["", ";\r\n;\r\n", "\r\nQuelle: Müller; 2024; S. 3\r\n"])
def test_a_long_file_with_a_title_a_footer_and_decimal_commas(write, footer, in_memory):
    half = "0,5;a\r\n3,5;b\r\n" * 30_000
    for middle, total in (("", 0), ("1.200;c\r\n", 1200)):
        file = File(write(f"\ufeffGrößen\r\n\r\nx;w\r\n{half}{middle}{half}{footer}"), in_memory=in_memory)
        report = inequality.evaluate(file, value="x")
        assert (report.rows, report.rows_dropped) == (120_000 + bool(middle), 0)
        assert report.mean.value * report.rows == pytest.approx(240_000 + total)


def test_a_note_near_the_end_does_not_cut_off_the_rows_below(write):
    with pytest.raises(InputError, match="line 100,003"):
        values(write("w,x\n" + "a,1\n" * 100_000 + 'Note: more,\n"b"c,2\nd,3\n'))


def test_rows_of_errors_in_a_workbook_are_missing_values(tmp_path):
    errors = ["#DIV/0!", "#N/A"]
    path = workbook(tmp_path / "a.xlsx", [], ["x", "w"], [1, 1], errors, [3, 1], errors)
    with pytest.raises(InputError, match=r"missing value in 2 rows, first in row 2 \(line 4\)"):
        inequality.evaluate(path, value="x")


PEOPLE = "Ann,10\nBob,20\nCy,45\n"
SUMMARIES = {
    f"{PEOPLE}Total,75\nAverage,25\n": "Line 5 .* labelled 'Total'",
    f"{PEOPLE}North Total,75\n{PEOPLE}": "Line 5 .* labelled 'North Total'",
    f"{PEOPLE}Subtotal,75\n{PEOPLE}Subtotal,75\n{PEOPLE}": "Line 5 .* labelled 'Subtotal'",
    f"{PEOPLE}Total,75\n{PEOPLE}Total,75\n{PEOPLE}": "Line 5 .* labelled 'Total'",
    f"{PEOPLE}Mean,25\n{PEOPLE}Mean,25\n": "Line 5 .* labelled 'Mean'",
    f"{PEOPLE}All households,25\nSource: ONS\n": "Line 5 .* labelled 'All households'",
    f"{PEOPLE},75\n": "Line 5 .* has no label, holds the total",
    f"合計,75\n{PEOPLE}": "Line 2 .* labelled '合計'",
    f"{PEOPLE * 20_000}Grand total,1\n": "Line 60,002 .* labelled 'Grand total'",
}


@in_both
@pytest.mark.parametrize("rows", SUMMARIES, ids=range(len(SUMMARIES)))
def test_summary_rows_are_refused_by_their_labels_unless_allowed(write, rows, in_memory):
    path = write(f"who,x\n{rows}")
    with pytest.raises(InputError, match=f"{SUMMARIES[rows]}.*--all-rows"):
        inequality.evaluate(File(path, in_memory=in_memory), value="x")
    place = "--in-memory" if in_memory else "--in-duckdb"
    assert json.loads(run("inequality", path, "--value=x", "--all-rows", place, "--json").stdout)[
        "rows"
    ] == rows.count(",")


def test_a_workbook_with_a_total_is_refused(tmp_path):
    path = workbook(tmp_path / "a.xlsx", ["Incomes"], ["x", "who"], [1, "a"], [2, "b"], [3, "Total"])
    with pytest.raises(InputError, match=r"Line 5 .* labelled 'Total'"):
        values(path)


@pytest.mark.parametrize(
    "rows",
    [
        "a,1\nb,2\nc,3\nd,4\ne,10\n",
        "1,4.0\n2,9.1\n3,14.3\n4,22.6\n5,50.0\n",
        "Bottom 50%,15\nMiddle 40%,45\nTop 10%,40\n",
        "Partial,1\nTotal,9\nTotal,7\nPartial,2\nPartial,2\nTotal,8\n",
        "Good,1\nAverage,9\nPoor,7\nGood,2\n",
        "a,1\npaid in total,9\nb,7\n",
        "All Saints,1\nTotal Wine,9\nZeta,7\n",
    ],
)
def test_ordinary_rows_are_not_taken_for_summaries(write, rows):
    assert values(write(f"who,x\n{rows}")) == [float(line.split(",")[1]) for line in rows.splitlines()]


def test_a_workbook_keeps_its_numbers_and_its_hidden_sheets(tmp_path):
    book = openpyxl.Workbook()
    for sheet, rows in (
        (book.active, [["x", "old"], [7, 7]]),
        (book.create_sheet(), [["x"], [1.234], ["5,0"]]),
    ):
        for row in rows:
            sheet.append(row)
    book.active, book["Sheet"].sheet_state = 1, "hidden"
    book.save(path := tmp_path / "a.xlsx")
    assert (values(path), values(File(path, sheet="Sheet"))) == ([1.234, 5], [7])
    with pytest.raises(InputError, match="Only the hidden sheet 'Sheet'"):
        values(path, "old")


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_names_that_differ_only_in_case(tmp_path, kind):
    table = pl.DataFrame({"nest": [{"a": [1], "b": 2}], "score": [1], "Score": [2]})
    getattr(table, f"write_{kind}")(tmp_path / "a")
    assert (values(tmp_path / "a", "score"), values(tmp_path / "a", "Score")) == ([1], [2])


def test_only_folders_below_the_given_one_are_columns(tmp_path):
    for run_number, arm in ((2, "a%20b"), (2, "__HIVE_DEFAULT_PARTITION__"), (3, "c")):
        (folder := tmp_path / f"x={run_number}" / f"arm={arm}").mkdir(parents=True)
        pl.DataFrame({"x": [5, 7]}).write_parquet(folder / "part.parquet")
    assert values(folder / "part.parquet") == values(folder) == [5, 7]
    report = inequality.evaluate(tmp_path, value="x", by="arm", drop_missing=True)
    assert (list(report.groups), report.rows_dropped, report.mean.value) == (["a b", "c"], 2, 6)
    with pytest.raises(InputError, match="no column 'arm'"):
        values(folder, "arm")


def test_a_folder_gives_all_its_parts_and_no_drafts(tmp_path):
    (tmp_path / "_temporary" / "0").mkdir(parents=True)
    for value, name in enumerate(["a.parquet", "b.parquet.gzip", "c.1", "_temporary/0/d.parquet"]):
        pl.DataFrame({"x": [value]}).write_parquet(tmp_path / name)
    (tmp_path / "README.txt").write_text("Notes")
    assert (values(tmp_path), values(tmp_path / "**" / "*.parquet")) == ([0, 1, 2], [0])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="versioned table"):
        values(tmp_path / "*.parquet")


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels_and_missing_codes(campaign, tmp_path, kind):
    frame = pd.DataFrame(campaign).assign(y=2 - campaign["y"], t=campaign["t"] + 4, spend=campaign["w"])
    labels = {"y": {1: "Yes", 2: "No"}, "t": {4: "Nothing", 5: "Mail"}, "graded": {0: "Low", 3: "High"}}
    if kind == "sav":
        frame.loc[:6, "spend"], missing = -9, {"missing_ranges": {"spend": [-9]}}
    else:
        frame["spend"], missing = (
            ["a"] * 7 + frame["spend"][7:].tolist(),
            {"missing_user_values": {"spend": ["a"]}},
        )
    getattr(pyreadstat, f"write_{kind}")(
        frame, path := tmp_path / "a", variable_value_labels=labels, **missing
    )

    names = {"outcome": "y", "treatment": "t", "scores": "graded"}
    for treated in ("mail", 5):
        assert (
            uplift.evaluate(path, **names, treated=treated).models
            == uplift.evaluate(campaign, **names).models
        )
    found = ranking.evaluate(path, outcome="t", scores="good", positive="Mail").models["good"].gini
    assert found == ranking.evaluate(campaign, outcome="t", scores="good").models["good"].gini
    report = inequality.evaluate(path, value="spend", by="graded", drop_missing=True)
    assert (set(report.groups), report.rows_dropped) == ({"Low", "1", "2", "High"}, 7)
    assert report.mean.value == pytest.approx(np.mean(campaign["w"][7:]))


def test_sas_labels_come_from_the_catalog_beside_the_file(write, monkeypatch):
    """No free library writes these two kinds of file, so pyreadstat's readers are stood in for."""
    about = SimpleNamespace(column_names=["x", "g"], variable_value_labels={}, variable_to_label={"g": "SEX"})
    catalog = SimpleNamespace(value_labels={"SEX": {1.0: "Men", 2.0: "Women"}})
    table = {"x": [1.0, 2.0, 3.0, 4.0], "g": [1.0, 1.0, 2.0, 2.0]}
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", lambda *_, **__: (table, about))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: ({}, catalog))
    path = write(bytes(12) + b"\xc2\xea\x81\x60", "survey.sas7bdat")
    assert list(inequality.evaluate(path, value="x", by="g").groups) == ["1", "2"]
    write("", "formats.sas7bcat")
    assert list(inequality.evaluate(path, value="x", by="g").groups) == ["Men", "Women"]


@pytest.mark.parametrize(
    "error", [RuntimeError("Query interrupted"), duckdb.InterruptException("Interrupted!")]
)
def test_ctrl_c_during_a_read_ends_the_command_quietly(write, monkeypatch, error):
    """DuckDB catches the signal, and raises one of these in its place."""
    monkeypatch.setattr(TextColumns, "read", Mock(side_effect=error))
    result = run("inequality", write("x\n1\n2\n"), "--value=x")
    assert (result.exit_code, result.stderr.strip()) == (1, "Aborted!")
