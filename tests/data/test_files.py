import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from qini import File, InputError, inequality, ranking, uplift
from qini.cli import main
from qini.data.tables import read_roles


def evaluate(data):
    return uplift.evaluate(data, outcome="spend", treatment="t", scores=["good"]).to_dict()


@pytest.fixture
def frame(campaign):
    return pd.DataFrame(campaign).assign(note="#1, 'as' \"typed\"")[["note", "spend", "t", "good"]]


WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "with [an] index's *.csv": lambda frame, path: frame.to_csv(path),
    "tabs.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "windows.csv": lambda frame, path: frame.to_csv(
        path, index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "commas.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "capitals.csv": lambda frame, path: frame.rename(columns=lambda name: f" {name.upper()}").to_csv(path),
    "words.csv": lambda frame, path: frame.assign(t=np.where(frame.t, "Treatment", "control")).to_csv(path),
    "hashes.csv": lambda frame, path: frame.assign(note=np.where(frame.t, "#a", "b")).to_csv(
        path, index=False
    ),
    "title.csv": lambda frame, path: path.write_text(f"Spring mailing\n\n{frame.to_csv(index=False)}"),
    "sheet.csv": lambda frame, path: path.write_text(f"Spring,,,\n,,,\n{frame.to_csv(index=False)},,,\n\n"),
    "no extension": lambda frame, path: frame.to_parquet(path),
    "utf16.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "utf16.csv.gz": lambda frame, path: frame.to_csv(path, encoding="utf-16"),
    "cp1252.csv": lambda frame, path: frame.assign(note="Zoë's café €").to_csv(
        path, sep=";", decimal=",", encoding="cp1252"
    ),
    "shift-jis.csv": lambda frame, path: frame.assign(顧客="山田太郎、東京都").to_csv(path, encoding="cp932"),
    "quoted commas.csv": lambda frame, path: frame.to_csv(path, decimal=","),
    "loose lines.csv": lambda frame, path: path.write_bytes(
        frame.to_csv().replace("\n", "\r\n  \n", 9).encode()
    ),
    "columns.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_the_result_of_its_frame(frame, tmp_path, name):
    WRITERS[name](frame, tmp_path / name)
    assert evaluate(tmp_path / name) == evaluate(frame)


def test_cents_after_many_zeros_are_kept(tmp_path):
    path = tmp_path / "spend.csv"
    path.write_text("spend,t,good\n" + "0,0,1\n0,1,2\n" * 35_000 + "19.99,1,3\n")
    assert evaluate(path)["experiment"]["treated_mean"] == pytest.approx(19.99 / 35_001)


def test_a_decimal_comma_shows_that_points_mark_thousands(tmp_path):
    path = tmp_path / "german.csv"
    path.write_text("spend;t;good\n1.200;1;0,5\n2.000,50;0;0,25\n")
    trial = evaluate(path)["experiment"]
    assert (trial["treated_mean"], trial["control_mean"]) == (1200, 2000.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"spend,t,good\n", "'spend' is empty"),
        (b"spend;t;good\n1.200;1;2\n950;0;1\n", "'spend' holds '1.200'.*--decimal"),
        (b'spend,t,good\n"1,200",1,2\n950,0,1\n', "'spend' holds '1,200'.*--decimal"),
        (b"spend,t,good\n1,1,2\n0,0,NA\n", "'good' has a missing value in row 2"),
        (b"spend,t,good\n1,1,2\n0,0,\n", "'good' has a missing value in row 2"),
        (b"spend,t,good,good\n1,1,2,1\n0,0,1,2\n", "2 columns of .* are called 'good'"),
        (
            b"spend,t,good\n" + b"1,1,2\n0,0,1\n" * 3000 + b"1,1\n1,0,3\n",
            "Cannot read .*line 6,002 has 2 cells",
        ),
        (b"spend,t,good\n1,1,2\n1,1\n" + b"1,1,2\n0,0,1\n" * 30, "Cannot read"),
        (b"spend;t;good\n1,5;1;2.25\n0;0;1\n", "point or a comma"),
        (b"spend,t,good\n5 kg,1,2\n0,0,1\n", r"'spend' has text such as '5 kg' in row 1 \(line 2"),
        (b"who,spend,t,good\na,1,1,2\nb,0,0,1\nc,2,0,1\nTotal,3,1,1.3\n", "Line 5 .* is labelled 'Total'"),
        (b"spend,t,good\n60,1,0.5\n" + b"2,1,0.2\n0,0,0.8\n" * 30, "Line 2 .* the total of .*'spend'"),
        (bytes(range(256)) * 20, "--encoding"),
        (b"\x1f\x8b\x08 cut short", "Cannot read"),
        (b"PAR1 cut short", "Cannot read"),
        (b"x," * 30_000 + b"\n", "Keep at most 20,000"),
        (b"PK\x03\x04\xff\xfe\x00", "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_trusted_are_refused(tmp_path, content, message):
    (tmp_path / "trial.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path / "trial.csv")


def test_no_such_file(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        evaluate(tmp_path / "absent.csv")


def test_the_option_settles_the_marks(tmp_path):
    path = tmp_path / "sums.csv"
    path.write_text("x;id\n1.200;a\n3.400;b\n2 300;c\n\u2212900;d\n", encoding="utf-8")
    assert inequality.evaluate(File(path, decimal=","), value="x").mean.value == pytest.approx(1500)
    assert inequality.evaluate(File(path, decimal="."), value="x").mean.value == pytest.approx(351.15)
    path.write_text("x;id\n1.5;a\n3,5;b\n")
    with pytest.raises(InputError, match=r"has text such as .*1\.5"):
        inequality.evaluate(File(path, decimal=","), value="x")


@pytest.mark.parametrize(
    ("encoding", "name", "labels"),
    [
        ("cp932", "世帯の所得", ["a", "b"]),
        ("cp932", "所得", ["東京", "大阪"]),
        ("cp1252", "Größe", ["Köln", "Zürich"]),
        ("utf-16", "доход", ["é", "日"]),
    ],
)
def test_names_survive_their_encoding(tmp_path, encoding, name, labels):
    pd.DataFrame({name: [4, 1, 3, 2], "g": labels * 2}).to_csv(tmp_path / "a.csv", encoding=encoding)
    assert set(inequality.evaluate(tmp_path / "a.csv", value=name, by="g").groups) == set(labels)


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_text("доход\n3\n1\n", encoding="cp1251")
    assert inequality.evaluate(File(tmp_path / "a.csv", encoding="cp1251"), value="доход").gini.value == 0.25


def test_workbooks(frame, tmp_path):
    path, frame = tmp_path / "book.xlsx", frame[:300].round(12).assign(t=lambda rows: rows.t == 1)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Spring"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Spring mailing; a, b"
    assert evaluate(path) == evaluate(frame)
    with pd.ExcelWriter(path, mode="a") as book:
        frame[:100].to_excel(book, sheet_name="Pilot")
    with pytest.raises(InputError, match=r"\['Data', 'Pilot'\].*--sheet"):
        evaluate(path)
    assert evaluate(File(path, sheet="Pilot"))["rows"] == 100


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD20000"] = "spend", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="stray"):
        evaluate(tmp_path / "book.xlsx")


def test_standard_input_and_a_name_that_looks_like_a_query(frame):
    name = 'a"; drop table x; --'
    frame = frame.rename(columns={"good": name})
    arguments = ["ranking", "-", "--outcome=spend", f"--score={name}", "--json"]
    printed = CliRunner().invoke(main, arguments, input=frame.to_csv(), catch_exceptions=False).stdout
    assert json.loads(printed) == ranking.evaluate(frame, outcome="spend", scores=name).to_dict()


def test_numbers_far_below_words_are_read_as_at_the_top(tmp_path):
    (tmp_path / "x.csv").write_text("x,z\n" + "no,1\n" * 40 + '"1,200",1\n"2,500.5",1\nNA,1\n3000,1\n')
    report = inequality.evaluate(tmp_path / "x.csv", value="x", drop_missing=True)
    assert (report.mean.value, report.rows_dropped) == (pytest.approx(6700.5 / 43), 1)


@pytest.mark.parametrize("separator", ",;")
def test_a_file_read_by_several_threads_keeps_its_order(tmp_path, separator):
    lines = (
        separator.join([str(row), "NA" if row % 9 else "1", "arm 1", "x" * 60]) for row in range(400_000)
    )
    (tmp_path / "x.csv").write_text("\n".join([separator.join("abcd"), *lines]))
    first, second, _ = read_roles(tmp_path / "x.csv", score="a", outcome="b", treatment="c").values()
    assert np.array_equal(first.values, np.arange(400_000))
    assert np.array_equal(second.missing(), np.arange(400_000) % 9 > 0)
