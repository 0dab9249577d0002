import numpy as np
import pandas as pd
import pytest

from qini import InputError, uplift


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
        (b"spend;t;good\n1.200;1;2\n950;0;1\n", "'spend' holds '1.200'.*thousands"),
        (b'spend,t,good\n"1,200",1,2\n950,0,1\n', "'spend' has text such as '1,200' in row 1"),
        (b"spend,t,good\n1,1,2\n0,0,NA\n", "'good' has a missing value in row 2"),
        (b"spend,t,good\n1,1,2\n0,0,\n", "'good' has a missing value in row 2"),
        (b"spend,t,good,good\n1,1,2,1\n0,0,1,2\n", "2 columns of .* are called 'good'"),
        (b"spend,t,good\n" + b"1,1,2\n0,0,1\n" * 3000 + b"1,1\n1,0,3\n", "Cannot read .*6002"),
        (b"spend,t,good\n1,1,2\n1,1\n" + b"1,1,2\n0,0,1\n" * 30, "Cannot read"),
        ("spend,t,good\n1,1,2\n0,0,1\n".encode("utf-16"), "Save it as CSV UTF-8"),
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
