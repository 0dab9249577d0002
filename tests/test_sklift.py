"""`qini.sklift` against scikit-uplift 0.5.1's outputs, and against its definitions."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from qini import UndefinedWarning, sklift, uplift


@pytest.fixture
def columns(campaign):
    return campaign["y"], campaign["good"], campaign["t"]


@pytest.mark.parametrize("strategy", ["overall", "by_group"])
@pytest.mark.parametrize("score", ["t_learner", "tree", "random"])
def test_outputs_on_hillstrom(shared, hillstrom, score, strategy):
    golden = json.loads((shared / "uplift" / "goldens.json").read_text())["scikit-uplift"]["visit"][score]
    y, t = hillstrom["visit"], hillstrom["treated"]
    untied = hillstrom[score].rank(method="first")  # as scikit-uplift cuts ties: the later row first
    halves = [column[start::2] for start in (0, 1) for column in (y, untied, t)]
    found = {
        "qini_auc_score": sklift.qini_auc_score(y, hillstrom[score], t),
        "qini_auc_score_no_negative_effect": sklift.qini_auc_score(y, hillstrom[score], t, False),
        "uplift_auc_score": sklift.uplift_auc_score(y, hillstrom[score], t),
        f"uplift_at_0.1_{strategy}": sklift.uplift_at_k(y, untied, t, strategy, k=0.1),
        f"uplift_at_0.3_{strategy}": sklift.uplift_at_k(y, untied, t, strategy),
        f"weighted_average_uplift_{strategy}": sklift.weighted_average_uplift(y, untied, t, strategy),
        f"average_squared_deviation_even_vs_odd_rows_{strategy}": sklift.average_squared_deviation(
            *halves, strategy
        ),
    }
    assert found == pytest.approx({name: golden[name] for name in found}, abs=1e-10, rel=0)
    table = sklift.uplift_by_percentile(y, untied, t, strategy, std=True)
    for name, expected in golden[f"uplift_by_percentile_{strategy}"].items():
        assert table[name].tolist() == pytest.approx(expected, abs=1e-10)


def test_ties_are_cut_in_proportion_and_the_total_has_a_true_error(campaign):
    y, score, t = campaign["y"], campaign["graded"], campaign["t"]
    table = sklift.uplift_by_percentile(y, score, t, bins=4, std=True, total=True)
    pd.testing.assert_frame_equal(
        table, sklift.uplift_by_percentile(y[::-1], score[::-1], t[::-1], bins=4, std=True, total=True)
    )
    assert table.index.tolist() == ["0-25", "25-50", "50-75", "75-100", "total"]
    assert table.loc["0-25", "uplift"] == pytest.approx(uplift.uplift_at(y, score, t, share=0.25))
    assert table.loc["total", "std_uplift"] == pytest.approx(
        sum(y[t == a].var() / sum(t == a) for a in (0, 1)) ** 0.5
    )


def test_perfect_curves():
    y, t = [1, 1, 0, 1, 0, 1, 0, 0], [1, 1, 0, 0, 1, 1, 0, 0]
    assert np.array(sklift.perfect_qini_curve(y, t)).tolist() == [[0, 3, 7, 8], [0, 3, 3, 2]]
    assert np.array(sklift.perfect_qini_curve(y, t, False)).tolist() == [[0, 2, 8], [0, 2, 2]]
    assert np.array(sklift.perfect_uplift_curve(y, t)).tolist() == [[0, 3, 6, 7, 8], [0, 3, 6, 5.25, 4]]


def test_counts_balance_and_profit_by_their_definitions(columns):
    order = np.argsort(-columns[1])
    y, t = columns[0][order], columns[2][order]
    assert sklift.uplift_at_k(*columns, "by_group", k=50) == pytest.approx(
        y[t == 1][:50].mean() - y[t == 0][:50].mean()
    )
    assert sklift.treatment_balance_curve(*columns[1:], 100)[1] == pytest.approx(
        np.convolve(t, np.ones(100), "valid") / 100
    )
    share, profit = sklift.max_prof_uplift(
        pd.DataFrame({"t": t, "churn": y}), "t", "churn", 0, 10, 2, 1, a_cost=30
    )
    stays = [(y[:600][t[:600] == arm] == 0).mean() for arm in (0, 1)]
    assert [share[599], profit[599]] == pytest.approx(
        [0.2, (600 * (10 * (stays[1] - stays[0]) - 2 * stays[1] - 1) - 30) / 3000]
    )


def test_a_scorer_in_cross_validation(columns):
    y, score, t = map(pd.Series, columns)
    scorer = sklift.make_uplift_scorer("uplift_at_k", t, strategy="overall", k=0.5)
    found = cross_val_score(
        LinearRegression(), score.to_frame(), y, scoring=scorer, cv=2, error_score="raise"
    )
    halves = slice(1500), slice(1500, None)
    assert found == pytest.approx(
        [uplift.uplift_at(y[half], score[half], t[half], share=0.5) for half in halves]
    )


Y, SCORE, TREATED = np.array([[1, 1, 0, 1, 0, 1, 0, 0], [8, 7, 6, 5, 4, 3, 2, 1], [1, 1, 0, 0, 1, 1, 0, 0]])
OF_OUTCOMES = {
    "uplift_curve": lambda y, t: sklift.uplift_curve(y, SCORE, t),
    "qini_curve": lambda y, t: sklift.qini_curve(y, SCORE, t),
    "perfect_uplift_curve": sklift.perfect_uplift_curve,
    "perfect_qini_curve": sklift.perfect_qini_curve,
    "uplift_auc_score": lambda y, t: sklift.uplift_auc_score(y, SCORE, t),
    "qini_auc_score": lambda y, t: sklift.qini_auc_score(y, SCORE, t),
    "uplift_at_k": lambda y, t: sklift.uplift_at_k(y, SCORE, t, "overall", 0.5),
    "uplift_by_percentile": lambda y, t: sklift.uplift_by_percentile(y, SCORE, t, bins=2),
}


@pytest.mark.parametrize("function", OF_OUTCOMES)
@pytest.mark.parametrize("bad", [0 * Y, 0 * Y + 1, Y + 1, SCORE, np.where(Y, "yes", "no")])
def test_outcomes_and_treatments_must_hold_both_zeros_and_ones(function, bad):
    with pytest.raises(ValueError, match="y_true is not binary"):
        OF_OUTCOMES[function](bad, TREATED)
    with pytest.raises(ValueError, match="treatment is not binary"):
        OF_OUTCOMES[function](Y, bad)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda: sklift.qini_auc_score(Y, SCORE, TREATED, negative_effect=1)),
        (TypeError, lambda: sklift.perfect_qini_curve(Y, TREATED, negative_effect="no")),
        (TypeError, lambda: sklift.make_uplift_scorer("qini_auc_score", pd.DataFrame({"t": TREATED}))),
        (ValueError, lambda: sklift.uplift_by_percentile(Y, SCORE, TREATED, bins=2, std=1)),
        (ValueError, lambda: sklift.uplift_by_percentile(Y, SCORE, TREATED, bins=2, total="no")),
        (ValueError, lambda: sklift.uplift_by_percentile(Y, SCORE, TREATED, bins=2, string_percentiles=0)),
        (ValueError, lambda: sklift.uplift_at_k(Y, SCORE, TREATED, "overall", k="half")),
        (ValueError, lambda: sklift.uplift_at_k(Y, SCORE, TREATED, "overall", k=True)),
    ],
)
def test_options_of_the_wrong_type_raise_what_scikit_uplift_does(error, call):
    with pytest.raises(error):
        call()


def test_a_deviation_skips_bins_that_lack_an_arm():
    # The top bin of three rows has no control. The middle one's uplift is 1 in one sample and 0 in the other.
    treated, score = [1, 1, 1, 1, 0, 0, 1, 0, 0], range(9, 0, -1)
    first, second = [1, 0, 0, 1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0, 0, 0]
    with pytest.warns(UndefinedWarning):
        assert sklift.average_squared_deviation(first, score, treated, second, score, treated, bins=3) == 0.5
