"""What a cell means: as a number, a flag, a label, or a feature."""

import re
import uuid
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from engines import DATABASE
from qini import File, InputError, inequality, ranking, trees, uplift
from qini.data.columns import Column
from qini.data.dates import days_of
from qini.data.tables import load
from support import run


def saved(table, folder, **options):
    pd.DataFrame(table).to_csv(folder / "table.csv", index=False)
    return File(folder / "table.csv", **options)


TEXT_ROUTES = {
    "lists": lambda table, _: table,
    "file": saved,
    "file in DuckDB": lambda table, folder: saved(table, folder, in_memory=False),
    "lazy Polars": lambda table, _: pl.LazyFrame(table),
}
by_every_route = pytest.mark.parametrize("route", TEXT_ROUTES.values(), ids=TEXT_ROUTES)

NUMBERS = {
    "$1,234.50": 1234.5,
    "$1,200": 1200,
    "-$5": -5,
    "$-5": -5,
    "$ (5.25)": -5.25,
    "(1,200)": -1200,
    "1200-": -1200,
    "1.234,50 €": 1234.5,
    "R$ 2,5": 2.5,
    "¥12,000": 12000,
    "12,000円": 12000,
    "EUR 12": 12,
    "CHF 1'234.50": 1234.5,
    "₹12,34,567": 1234567,
    "12.3%": 0.123,
    "(7 %)": -0.07,
    "\u22121,5e-3": -0.0015,
}


@pytest.mark.parametrize("text", NUMBERS)
def test_a_written_number_is_exactly_its_value(text):
    assert Column.of("x", [text]).numbers().values.tolist() == [NUMBERS[text]]
    table = pl.LazyFrame({"x": [text, "9000000"]})
    assert 2 * inequality.evaluate(table, value="x").mean.value - 9e6 == pytest.approx(
        NUMBERS[text], abs=1e-8
    )


@by_every_route
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "€6", "7"], r"mixes currencies or units, as in '\$5' and '€6'"),
        (["5%", "$6", "7"], "mixes currencies or units"),
        (["1,200", "950", "3"], "holds '1,200', and no number shows"),
        (["€1.200", "€950", "€3"], "holds '€1.200', and no number shows"),
        (["1,5", "2.25", "3"], "holds '1,5' but also '2.25'"),
        (["$5", "five", "$6"], "text such as 'five'"),
        (["5", "T", "6"], "text such as 'T'"),
        (["5", "1-2", "6"], "text such as '1-2'"),
    ],
)
def test_numbers_in_doubt_are_refused_with_the_cause(route, cells, message, tmp_path):
    with pytest.raises(InputError, match=message):
        inequality.evaluate(route({"x": cells, "id": list("abc")}, tmp_path), value="x")


@by_every_route
def test_one_column_shows_the_decimal_mark_of_another(route, tmp_path):
    data = route({"x": ["1.200", "3.400"], "w": ["0,5", "1,5"]}, tmp_path)
    assert inequality.evaluate(data, value="x", weight="w").mean.value == pytest.approx(2850)


def test_a_typed_number_is_not_read_again_beside_text():
    assert Column.of("x", [1.234, "5,0"]).numbers().values.tolist() == [1.234, 5]


@pytest.mark.parametrize(
    ("treated", "control"), [("T", "C"), ("F", "N"), ("10%", "$10"), ("$10", "$5"), ("N", "Y")]
)
def test_arms_that_look_like_flags_or_money_stay_apart(campaign, treated, control):
    arms = np.where(campaign["t"], treated, control)
    found = uplift.qini_coefficient(campaign["y"], campaign["good"], arms, treated=treated)
    assert found == uplift.qini_coefficient(campaign["y"], campaign["good"], campaign["t"])


@by_every_route
def test_na_is_missing_among_numbered_clusters_and_a_name_among_names(route, tmp_path):
    def dropped(homes):
        table = {"x": list("12345678"), "home": homes * 2}
        return inequality.evaluate(
            route(table, tmp_path), value="x", cluster="home", drop_missing=True
        ).rows_dropped

    assert (dropped(["1", "2", "3", "NA"]), dropped(["ZA", "BW", "3", "NA"])) == (2, 0)


LONG = [1234567890123456789, 1234567890123456790, 1234567890123456791] * 2 + [None]


@pytest.mark.parametrize(
    "table",
    [
        lambda x: {"x": x, "g": [*LONG[:-1], np.nan]},
        lambda x: pd.DataFrame({"x": x, "g": pd.array(LONG, "Int64")}),
        lambda x: pd.DataFrame({"x": x, "g": pd.array(LONG, "Int64")}).astype({"g": "category"}),
        lambda x: pd.DataFrame({"x": x, "g": pd.array(LONG, "int64[pyarrow]")}),
        lambda x: pl.DataFrame({"x": x, "g": LONG}),
        lambda x: pl.DataFrame({"x": x, "g": LONG}).cast(pl.Int128),
        lambda x: pl.LazyFrame({"x": x, "g": LONG}).cast(pl.Int128),
        lambda x: pa.table({"x": x, "g": LONG}),
        lambda x: DATABASE.from_arrow(pa.table({"x": x, "g": LONG})),
        lambda x: DATABASE.from_arrow(pa.table({"x": x, "g": LONG})).select("x, g::HUGEINT AS g"),
    ],
)
def test_long_labels_beside_a_null_stay_apart(table):
    report = inequality.evaluate(table([1, 2, 3, 5, 6, 7, 9]), value="x", by="g", drop_missing=True)
    assert {name: group.mean.value for name, group in report.groups.items()} == pytest.approx(
        dict(zip(map(str, LONG[:3]), [3, 4, 5], strict=True))
    )


@pytest.mark.parametrize("role", ["by", "cluster"])
def test_uuids_are_labels_in_an_engine_too(role):
    table = {"x": list(range(1, 13)), "g": [uuid.UUID(int=row % 3) for row in range(12)]}
    typed = DATABASE.from_arrow(pa.table(table | {"g": list(map(str, table["g"]))})).select("x, g::UUID AS g")
    found, expected = (inequality.evaluate(own, value="x", **{role: "g"}) for own in (typed, table))
    assert (found.gini.se, list(found.groups or ())) == (
        pytest.approx(expected.gini.se),
        list(expected.groups or ()),
    )


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame])
def test_a_polars_name_is_no_pattern(frame):
    data = frame({"y": [0, 1, 0, 1], "^x$": [1, 4, 2, 3], "x": [4, 1, 3, 2]})
    assert ranking.evaluate(data, outcome="y", scores="^x$").models["^x$"].gini.value == 1


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25-Mar-24",
        "March 25, 2024",
        "2024年3月25日",
    ],
)
def test_a_date_as_people_write_it(text):
    days = (date(2024, 3, 25) - date(1970, 1, 1)).days
    assert days_of("x", [text, f"{text} 18:00"], None) == [days, days + 0.75]


@pytest.fixture
def ordered():
    """Uplift is 50 points from step 280 of 400."""
    rng = np.random.default_rng(0)
    step, treated = rng.integers(400, size=2000), rng.random(2000) < 0.5
    return step.tolist(), rng.random(2000) < 0.1 + 0.5 * treated * (step >= 280), treated


def day(step):
    return date(2023, 1, 1) + timedelta(step)


@pytest.mark.parametrize(
    "spell",
    [
        lambda step: f"${step * 12.5:,.2f}",
        lambda step: f"{step / 1000:.1%}",
        day,
        lambda step: np.datetime64(day(step)),
        lambda step: day(step).isoformat(),
        lambda step: f"{day(step):%m/%d/%Y}",
        lambda step: f"{day(step):%d/%m/%Y}",
    ],
)
def test_money_percentages_and_dates_are_ordered_features(ordered, spell, tmp_path):
    step, y, treated = ordered
    tree = trees.UpliftTree().fit({"x": list(map(spell, step))}, y, treated)
    trees.save(tree, tmp_path / "tree.json")
    new = saved({"x": [spell(own) for own in (14, 250, 310, 900)]}, tmp_path)
    assert trees.load(tmp_path / "tree.json").predict(new) == pytest.approx([0, 0, 0.5, 0.5], abs=0.1)


def test_any_two_outcomes_once_one_is_named(ordered, tmp_path):
    step, y, treated = ordered
    table = {"x": step, "y": [None, *np.where(y, "won", "lost")[1:]], "t": treated}
    names = {"outcome": "y", "treatment": "t", "features": "x", "folds": 3, "drop_missing": True}
    found = trees.fit(saved(table, tmp_path), **names, positive="Won")
    assert found.to_dict() == trees.fit(table | {"y": [None, *y[1:]]}, **names).to_dict()
    with pytest.raises(InputError, match="no row of the positive class 'sold'"):
        trees.fit(table, **names, positive="sold")


@pytest.mark.parametrize("frame", [pl.LazyFrame, lambda table: DATABASE.from_arrow(pa.table(table))])
def test_an_engine_marks_the_named_outcome_too(frame):
    table = frame({"y": ["won", " Won", "lost", "NA", None]})
    with load(table, {"outcome": "y"}, positive="WON") as (given, _):
        (kinds,) = given.values()
    assert [kinds.count(rows) for rows in (kinds.entries() == 1, kinds.missing())] == [2, 2]


def test_letters_and_prices_are_labels_to_entropy():
    assert inequality.entropy(["Y", "N"] * 3) == inequality.entropy(["$1", "$9"]) == pytest.approx(np.log(2))


def test_a_rule_on_dates_names_one(ordered):
    step, y, treated = ordered
    tree = trees.UpliftTree().fit(pd.DataFrame({"joined": pd.to_datetime(list(map(day, step)))}), y, treated)
    cut = datetime.strptime(tree.segments_.segments[0].rule, "joined is after %Y-%m-%d").date()
    assert abs(cut - day(279)).days < 14


def test_dates_that_could_be_read_two_ways_need_the_option(ordered, tmp_path):
    step, y, treated = ordered
    table = {"x": [f"{own // 40 + 1:02}/{12 - own // 40:02}/2024" for own in step], "y": y, "t": treated}
    command = ["fit", saved(table, tmp_path).path, "--outcome=y", "--treatment=t", "--feature=x", "--folds=3"]
    assert "whether the day or the month comes first" in run(*command).stderr
    assert re.search(r"1\. x is after 2024-07.*% +dates", run(*command, "--dates=mdy").stdout, re.DOTALL)
    assert "1. x is on or before 2024-05" in run(*command, "--dates=dmy").stdout


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("12/31/2023", "day first in .* month first in '12/31/2023'"),
        ("soon", "'soon' among its dates in row 1"),
    ],
)
def test_dates_of_mixed_kinds_are_refused(ordered, slip, message):
    step, y, treated = ordered
    with pytest.raises(InputError, match=message):
        trees.UpliftTree().fit({"x": [slip, *(f"{day(own):%d/%m/%Y}" for own in step[1:])]}, y, treated)


@pytest.mark.parametrize(
    ("gains", "others"), [("1.10", ["1.1", "1.2"]), ("NA", ["", "EU"]), ("007", ["7", "8"])]
)
def test_categories_that_look_alike_stay_apart(ordered, gains, others, tmp_path):
    step, y, treated = ordered
    table = {"x": [gains if own >= 280 else others[own % 2] for own in step], "y": y, "t": treated}
    report = trees.fit(
        saved(table, tmp_path), outcome="y", treatment="t", features=[], categorical="x", folds=3
    )
    assert report.segments.segments[0].rule == f"x is {gains}"
    assert report.model.predict({"x": [gains, *others]}) == pytest.approx([0.5, 0, 0], abs=0.1)
