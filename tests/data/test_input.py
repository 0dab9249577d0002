import copy
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import brute
from qini import InputError, inequality, uplift

Y, SCORE, T = [1, 0, 1, 1, 0, 0], [6.0, 5.0, 4.0, 3.0, 2.0, 1.0], [1, 0, 1, 0, 1, 0]
QINI = float(brute.coefficient(brute.rows_of(Y, SCORE, T), "optimum"))


def coefficient(**changes):
    return uplift.qini_coefficient(**{"outcome": Y, "score": SCORE, "treatment": T} | changes)


def evaluate(data, **options):
    return uplift.evaluate(data, **{"outcome": "y", "treatment": "t", "scores": ["good"]} | options)


def labelled(treated, control):
    return [treated if arm else control for arm in T]


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda values: pa.chunked_array([values[:2], values[2:]]),
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.DataFrame({"only": values}, index=list("fedcba")),
        lambda values: np.repeat(values, 2)[::2],
        lambda values: [Decimal(value) for value in values],
    ],
)
def test_any_kind_of_column(column):
    assert coefficient(outcome=column(Y), score=column(SCORE), treatment=column(T)) == pytest.approx(QINI)


@pytest.mark.parametrize(
    "changes",
    [
        {"treatment": labelled("Yes", "no ")},
        {"treatment": labelled("TRUE", "False")},
        {"treatment": labelled("Treatment", "Control")},
        {"treatment": labelled("mail", "None"), "treated": "Mail"},
        {"treatment": labelled("mail", "hold"), "control": "hold"},
        {"treatment": labelled(1, 2), "treated": "1"},
        {"treatment": labelled(0, 1), "treated": 0},
        {"treatment": labelled(False, True), "treated": False},
        {"outcome": ["yes" if y else "no" for y in Y]},
    ],
)
def test_labels_that_need_no_guess(changes):
    assert coefficient(**changes) == pytest.approx(QINI)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"score": [*SCORE[:5], np.nan]}, "score has a missing value in row 6. Fill in or remove"),
        (
            {"score": pl.Series([None, None, *SCORE[2:]])},
            "score has a missing value in 2 rows, first in row 1",
        ),
        ({"score": np.ma.masked_equal(SCORE, 4)}, "score has a missing value in row 3"),
        ({"outcome": np.ma.masked_equal(Y, 0)}, "outcome has a missing value in 3 rows"),
        ({"outcome": pd.array([pd.NA, *Y[1:]], dtype="boolean")}, "outcome has a missing value"),
        ({"treatment": pa.chunked_array([[None, *"01010"]]).dictionary_encode()}, "treatment has a missing"),
        ({"outcome": [np.inf, *Y[1:]]}, "outcome has an infinite value in row 1. Replace"),
        ({"score": [-np.inf, *SCORE[1:]]}, "score has an infinite value"),
        ({"weight": [np.inf, *SCORE[1:]]}, "weight has an infinite value"),
        ({"outcome": labelled("won", "lost")}, "outcome has text such as 'won'"),
        ({"score": np.arange(6).astype("M8[D]")}, "score must be one column of numbers"),
        ({"score": np.ones((6, 2))}, r"score must be one column.*\(6, 2\)"),
        ({"score": "score"}, "score must be one column"),
        ({"score": SCORE[1:]}, "score has length 5 but outcome has length 6"),
        ({"outcome": [], "score": [], "treatment": []}, "outcome is empty"),
        (
            {"outcome": pd.Series(Y), "score": pd.Series(SCORE)[::-1]},
            "score and outcome have different pandas index",
        ),
        ({"treatment": [1] * 6}, "treatment has only one arm"),
        ({"treatment": [0, 1, 2] * 2}, "treatment has 3 arms.*treated= and control="),
        ({"treatment": [0, 1, 2] * 2, "treated": 1}, "treatment has 3 arms"),
        ({"treatment": labelled("A", "B")}, "treatment holds 'A', 'B'. Name the treated arm"),
        ({"treatment": labelled(2, 1)}, "treatment holds 1, 2. Name the treated arm"),
        ({"treated": "mail"}, "treatment has no row of the treated arm 'mail'"),
        ({"treated": 1, "control": 1}, "the same arm"),
        ({"weight": [1, 1, -1, 1, 1, 1]}, "weight has a negative value in row 3"),
        ({"weight": T}, "no control row left.*weight zero"),
        ({"weight": [0] * 6}, "No rows are left.*weight"),
        ({"normalization": "best"}, "normalization must be one of optimum"),
    ],
)
def test_bad_columns_are_named_with_the_cause(changes, message):
    with pytest.raises(InputError, match=message):
        coefficient(**changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": ["god"]}, "no column 'god'.*Did you mean 'good'"),
        ({"scores": ["zzz"]}, "Its columns are 'y', 'spend'"),
        ({"scores": []}, "from 1 to 100"),
        ({"scores": [f"m{i}" for i in range(101)]}, "from 1 to 100"),
        ({"scores": ["good", "good"]}, "'good' is given as score and again as score"),
        ({"scores": ["Y"]}, "'y' and 'Y' name the same column"),
        ({"outcome": np.zeros(3000)}, "outcome must be the name of a column"),
        ({"share": 30}, "share must be.*0.3 for the top 30%"),
        ({"share": 0}, "share must be"),
        ({"cost": -1}, "cost must be"),
        ({"cost": np.nan}, "cost must be"),
        ({"cost": "0.1"}, "cost must be"),
        ({"value": 0}, "value must be"),
        ({"audience": np.inf}, "audience must be"),
        ({"cost": 1e300, "value": 1e-300}, "not from 1e-30 to 1e30"),
    ],
)
def test_bad_options(campaign, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(campaign, **options)


def test_data_that_is_no_table(campaign):
    for data in (np.zeros((3, 3)), list(campaign.values())):
        with pytest.raises(InputError, match="data must be a data frame"):
            evaluate(data)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_data_frame(campaign, frame):
    assert evaluate(frame(campaign)).to_dict() == evaluate(campaign).to_dict()


def test_rows_leave_only_on_request_and_are_counted(campaign):
    data = pd.DataFrame(campaign).astype({"t": object, "y": float})
    data.loc[:4, "t"] = "other"
    data.loc[3:9, "good"] = np.nan
    data.loc[8:11, "y"] = np.nan
    data.loc[12, "t"] = None
    data.loc[13:15, "w"] = 0
    options = {"treated": 1, "control": 0, "weight": "w"}
    with pytest.raises(InputError, match=r"treatment column 't' has a missing value in row 13.*drop_missing"):
        evaluate(data, **options)
    with pytest.raises(InputError, match="outcome column 'y' has a missing value in 4 rows, first in row 9"):
        evaluate(data.drop(12), **options)

    report = evaluate(data, drop_missing=True, **options)
    assert (report.rows, report.rows_dropped, report.rows_of_other_arms, report.rows_of_weight_zero) == (
        2984,
        8,
        5,
        3,
    )
    assert report.decision == evaluate(data[16:], weight="w").decision
    assert "8 with a missing value; 5 in other arms; 3 of weight zero" in str(report)


def test_inputs_are_never_changed(campaign):
    before = copy.deepcopy(campaign)
    for column in campaign.values():
        column.flags.writeable = False
    evaluate(campaign, outcome="spend", weight="w")
    uplift.qini_coefficient(campaign["y"], campaign["noise"], campaign["t"])
    np.testing.assert_equal(campaign, before)


@pytest.mark.parametrize("role", ["by", "strata", "cluster", "weight"])
def test_a_role_of_one_column_takes_no_list(campaign, role):
    with pytest.raises(InputError, match=f"{role} takes the name of one column"):
        inequality.evaluate(campaign, value="w", **{role: ["graded", "t"]})


TEXT_COLUMNS = {
    "pandas string": lambda words: pd.Series(words, dtype="string"),
    "pandas Arrow": lambda words: pd.Series(words, dtype=pd.ArrowDtype(pa.string())),
    "pandas category": lambda words: pd.Series(words, dtype="category").cat.add_categories("unused"),
    "Polars": pl.Series,
    "Polars category": lambda words: pl.Series(words, dtype=pl.Categorical),
    "Arrow": pa.array,
    "Arrow chunks": lambda words: pa.chunked_array([words[:5], words[5:]]),
    "Arrow dictionary": lambda words: pa.array(words).dictionary_encode(),
    "list": list,
}


@pytest.mark.parametrize("labels", [2, 255, 256, 300])
@pytest.mark.parametrize("kind", TEXT_COLUMNS)
def test_text_of_any_library_is_counted_as_python_counts_it(kind, labels):
    words = [
        f"kind {place}" for place in np.random.default_rng(0).permutation(np.arange(1000) ** 2 % 997 % labels)
    ]
    words += [f"kind {place}" for place in range(labels)]
    expected = stats.entropy(list(Counter(words).values()))
    assert inequality.entropy(labels=TEXT_COLUMNS[kind](words)) == pytest.approx(expected)
    with pytest.raises(InputError, match="a missing value in row 8"):
        inequality.entropy(labels=TEXT_COLUMNS[kind]([*words[:7], None, *words[7:]]))
