"""A table gives the same report, count of rows and list by every route.

Each seed draws a table of plain Python values, and a way to write each column. The expected results come
from the plain values as arrays, which no reader of cells has touched.
"""

import csv
import gzip
import json
import zipfile
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from engines import DATABASE, differences
from qini import File, inequality, uplift
from support import run

ROWS = 240
AMOUNTS = [
    lambda number: f"{number:.2f}",
    lambda number: f"${number:,.2f}" if number >= 0 else f"(${-number:,.2f})",
    lambda number: f"{abs(number):,.2f}{'-' * (number < 0)}",
    lambda number: f"{number:,.2f} €".replace(",", "\u202f").replace("-", "\u2212"),
]
SHARES = [lambda share: f"{share:.3f}", lambda share: f"{share:.1%}", lambda share: f"{share * 100:.1f} %"]
FLAGS = [("1", "0"), ("Y", "N"), ("T", "F"), ("WAHR", "FALSCH"), ("Yes", "no "), ("true", "FALSE")]
GAPS = ["", "NA", ".", "\\N", "#DIV/0!", "null"]
IDENTIFIERS = [
    lambda row: f"{row:05}",
    lambda row: str(1234567890123457000 + row),
    lambda row: f"+44 (0) 7700-9{row:05}",
    lambda row: f'Dvořák, "{row}"',
]


@dataclass
class Drawn:
    plain: dict  # as arrays, with NaN for what is missing
    typed: dict  # as a database holds them
    written: dict  # as people write them
    separator: str


@cache
def draw(seed):
    rng = np.random.default_rng(seed)

    def pick(choices, offset=0):
        return choices[(seed + offset) % len(choices)]

    def with_gaps(values):
        return [None if rng.random() < 0.03 else value for value in values.tolist()]

    score, treated = rng.integers(1, 40, ROWS) / 40, rng.random(ROWS) < 0.5
    bought = rng.random(ROWS) < 0.1 + 0.8 * treated * (score > 0.5)
    homes, day = with_gaps(rng.integers(60, size=ROWS)), rng.integers(3, size=ROWS).tolist()
    typed = {
        "id": list(map(pick(IDENTIFIERS), range(ROWS))),
        "bought": with_gaps(bought),
        "treated": treated.tolist(),
        "score": score.tolist(),
        "spend": with_gaps(rng.integers(-20_000, 900_000, ROWS) / 100),
        "home": [None if home is None else 1234567890123457000 + home for home in homes],
        "region": rng.choice(["NA", "EU", "007", "7", "1.10", "1.1"], ROWS).tolist(),
        "day": [date(2024, 1, 30) + timedelta(own) for own in day],
    }
    plain = {name: np.array(typed[name], float) for name in ("bought", "treated", "score", "spend")}
    plain |= {
        "home": np.array(homes, float),
        "day": np.array([f"2024-{own}" for own in ("01-30", "01-31", "02-01")])[day],
    }
    plain |= {name: np.array(typed[name]) for name in ("id", "region")}

    marks = str.maketrans(".,", ",.") if seed % 3 == 2 else {}
    spell = {
        "bought": lambda flag: pick(FLAGS, 1)[not flag],
        "treated": lambda flag: pick(FLAGS, 2)[not flag],
        "score": lambda share: pick(SHARES, seed // 3)(share).translate(marks),
        "spend": lambda number: pick(AMOUNTS, 1)(number).translate(marks),
        "region": lambda name: name + rng.choice(["", " ", "\u3000"]),
    }
    written = {
        name: [pick(GAPS, place) if cell is None else spell.get(name, str)(cell) for cell in cells]
        for place, (name, cells) in enumerate(typed.items())
    }
    return Drawn(plain, typed, written, pick(",;\t|"))


def lines(table):
    return [list(table), *zip(*table.values(), strict=True)]


def as_text(drawn, path, before="", after="", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        file.write(before)
        csv.writer(file, delimiter=drawn.separator).writerows(lines(drawn.written))
        file.write(after)
    return path


def as_gzip(drawn, path):
    path.write_bytes(gzip.compress(as_text(drawn, path).read_bytes()))
    return path


def as_zip(drawn, path):
    content = as_text(drawn, path).read_bytes()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/people.csv", content)
    return path


def as_workbook(drawn, path):
    """Some cells of each column are typed, and the others are text. No float holds 19 digits."""
    book = openpyxl.Workbook()
    for place, (typed, written) in enumerate(zip(lines(drawn.typed), lines(drawn.written), strict=True)):
        pairs = zip(typed, written, strict=True)
        book.active.append(
            [own if place % 2 and isinstance(own, float | date) else text for own, text in pairs]
        )
    book.save(path)
    return path


def as_json_lines(drawn, path):
    records = (dict(zip(drawn.typed, row, strict=True)) for row in lines(drawn.typed)[1:])
    path.write_text("".join(f"{json.dumps(record, default=str)}\n" for record in records), encoding="utf-8")
    return path


def as_parquet(table, path):
    pq.write_table(pa.table(table), path)
    return path


def with_decimals(drawn):
    decimals = {
        name: [None if own is None else Decimal(str(own)) for own in drawn.typed[name]]
        for name in ("spend", "home")
    }
    return drawn.typed | decimals


def as_feather(drawn, path):
    pl.DataFrame(drawn.typed).write_ipc(path, compression="lz4")
    return path


def for_statistics(write):
    def route(drawn, path):
        numbers = {name: drawn.plain[name] for name in ("bought", "treated", "home")}
        write(pd.DataFrame(drawn.typed | numbers), path)
        return path

    return route


FILES = {
    "text": as_text,
    "untidy text": lambda drawn, path: as_text(
        drawn, path, "Spring\n\n", "\nSource: ONS, 2024\n", "utf-16-le"
    ),
    "gzip": as_gzip,
    "zip": as_zip,
    "workbook": as_workbook,
    "JSON Lines": as_json_lines,
    "Parquet": lambda drawn, path: as_parquet(drawn.typed, path),
    "Parquet of decimals": lambda drawn, path: as_parquet(with_decimals(drawn), path),
    "Parquet of text": lambda drawn, path: as_parquet(drawn.written, path),
    "Feather": as_feather,
    "Stata": for_statistics(pyreadstat.write_dta),
    "SPSS": for_statistics(pyreadstat.write_sav),
    "SAS": for_statistics(pyreadstat.write_xport),
}
FRAMES = {
    "lists": lambda drawn, _: drawn.typed,
    "lists of text": lambda drawn, _: drawn.written,
    "pandas": lambda drawn, _: pa.table(drawn.typed).to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype()}.get, date_as_object=False
    ),
    "pandas of text": lambda drawn, _: pd.DataFrame(drawn.written),
    "Polars": lambda drawn, _: pl.DataFrame(drawn.typed),
    "Polars of text": lambda drawn, _: pl.DataFrame(drawn.written),
    "Arrow": lambda drawn, _: pa.table(drawn.typed),
}
ENGINES = {
    "text in DuckDB": lambda drawn, path: File(as_text(drawn, path), in_memory=False),
    "DuckDB": lambda drawn, _: DATABASE.from_arrow(pa.table(drawn.typed)),
    "DuckDB of text": lambda drawn, _: DATABASE.from_arrow(pa.table(drawn.written)),
    "lazy Polars": lambda drawn, _: pl.LazyFrame(drawn.typed).cast({"day": pl.Datetime}),
    "lazy Polars of text": lambda drawn, _: pl.LazyFrame(drawn.written),
}
ROUTES = FILES | FRAMES | ENGINES


def reports(data, seed):
    terms = {"outcome": "bought", "treatment": "treated", "scores": "score", "cost": 0.2}
    groups = {"by": ["region", "day"][seed % 2], "weight": "score"}
    return (
        uplift.evaluate(data, **terms, cluster="home", drop_missing=True),
        inequality.evaluate(data, value="spend", **groups, drop_missing=True),
    )


@cache
def plain_reports(seed):
    return reports(draw(seed).plain, seed)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("turn", range(3))
def test_every_route_gives_the_same_report_and_list(turn, route, tmp_path):
    seed = turn + 3 * (list(ROUTES).index(route) % 4)
    drawn = draw(seed)
    data = ROUTES[route](drawn, tmp_path / "people")
    found, expected = reports(data, seed), plain_reports(seed)
    for ours, theirs in zip(found, expected, strict=True):
        assert differences(ours, theirs) == {}
        assert ours.rows + ours.rows_dropped == ROWS
    assert found[1].rows == sum(own is not None for own in drawn.typed["spend"])
    assert set(found[1].groups) == set(drawn.plain[["region", "day"][seed % 2]])

    chosen = uplift.assign(expected[0], drawn.plain, id="id", best_plan=True)
    assert 0 < chosen.sum() < ROWS
    if route in FRAMES:
        assert (uplift.assign(found[0], data, id="id", best_plan=True) == chosen).all()
    elif route in FILES:
        (report := tmp_path / "report.json").write_text(json.dumps(found[0].to_dict()))
        run("list", data, "--report", report, "--id=id", "--best-plan", "--out", tmp_path / "list.csv")
        listed = pl.read_csv(tmp_path / "list.csv", infer_schema=False)
        assert listed["id"].to_list() == drawn.plain["id"][chosen].tolist()
