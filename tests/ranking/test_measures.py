"""Against pROC, cplm and scikit-learn, brute force and numerical derivatives."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import brute
from qini import InputError, UndefinedWarning, ranking
from qini.core.inference import holm


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def load(shared, name):
    golden = json.loads((shared / "ranking" / "goldens.json").read_text())[name]
    return golden, pd.read_csv(shared / "ranking" / golden["file"])


@pytest.mark.parametrize("name", ["asah", "datacar"])
def test_delong_as_in_proc(shared, name):
    golden, table = load(shared, name)
    outcome, positive = table[golden["outcome"]], golden["positive"]
    report = ranking.evaluate(
        table, outcome=golden["outcome"], scores=list(golden["binary"]), positive=positive
    )
    for score, expected in golden["binary"].items():
        model = report.models[score]
        assert [ranking.auc(outcome, table[score], positive=positive), model.auc.value] == close(
            [expected["pROC_auc"]] * 2
        )
        assert [ranking.ks(outcome, table[score], positive=positive), model.ks.value] == close(
            [expected["scipy_ks"]] * 2
        )
        assert [model.gini.value, model.gini.se] == close([expected["gini"], expected["gini_se"]])
        assert [model.auc.low, model.auc.high] == close(expected["pROC_delong_ci95_auc"])
    assert [(pair.a, pair.b) for pair in report.comparisons] == [
        (p["first"], p["second"]) for p in golden["paired"]
    ]
    assert [p.difference.value / p.difference.se for p in report.comparisons] == close(
        [p["pROC_z"] for p in golden["paired"]]
    )
    assert [p.p_value for p in report.comparisons] == close(
        holm([p["pROC_p_two_sided"] for p in golden["paired"]])
    )
    assert report.best_is_clear == (name == "datacar")


def test_insurance_losses(shared):
    golden, table = load(shared, "datacar")
    loss, exposure = table["claimcst0"], table["exposure"]
    for score in golden["binary"]:
        assert [
            ranking.auc(table["clm"], table[score], weight=exposure),
            ranking.gini(loss / exposure, table[score], weight=exposure, normalized=False),
            ranking.gini(loss / exposure, table[score], weight=exposure),
            ranking.gini(loss, table[score]),
        ] == close(
            [golden["binary"][score]["sklearn_auc_weighted_by_exposure"]]
            + [
                golden["losses"][score][f"sklearn_{key}_gini"]
                for key in ("exposure_lorenz", "exposure_normalized", "unweighted_normalized")
            ]
        )
    for expected in golden["ordered_lorenz"]["results"]:
        score, premium = expected["relativity"].split("/")
        options = {"outcome": "rate", "scores": score, "premium": premium, "weight": "exposure"}
        ordered = ranking.evaluate(table.assign(rate=loss / exposure), **options).models[score].ordered_gini
        from_amounts = ranking.ordered_gini(loss, exposure * table[score], exposure * table[premium])
        assert [from_amounts, ordered.value] == close([expected["sklearn_gini_ties_grouped"]] * 2)
        assert ordered.se == close(expected["formula_se_ties_grouped"])
        assert [ordered.value, ordered.se] == pytest.approx(
            [expected["cplm_gini"], expected["cplm_se"]], abs=1e-4
        )


@pytest.mark.parametrize("seed", range(12))
def test_measures_and_curves_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    y, score, w = (
        np.append(rng.random(28) < 0.4, [True, False]),
        rng.integers(9, size=30),
        rng.integers(1, 4, 30),
    )
    above = np.array([score >= level for level in [np.inf, *sorted(set(score), reverse=True)]])
    true_rate, false_rate = above @ (w * y) / (w @ y), above @ (w * ~y) / (w @ ~y)
    area = np.trapezoid(true_rate, false_rate)
    for columns, weight in [((y, score), w), ((np.repeat(y, w), np.repeat(np.exp(score), w)), None)]:
        assert np.array([*ranking.roc_curve(*columns, weight=weight)]) == pytest.approx(
            np.array([false_rate, true_rate])
        )
        assert ranking.gains_curve(*columns, weight=weight).y == pytest.approx(true_rate)
        assert ranking.lift_curve(*columns, weight=weight).y == pytest.approx(
            true_rate[1:] * w.sum() / (above @ w)[1:]
        )
        assert ranking.ks(*columns, weight=weight) == pytest.approx(abs(true_rate - false_rate).max())
        assert ranking.auc(*columns, weight=weight) == pytest.approx(area)
    assert ranking.gini(y, -score, weight=w) == pytest.approx(1 - 2 * area)
    assert ranking.auc(y, score, weight=w * np.where(y, 1e12, 1e-12)) == pytest.approx(area)

    loss, premium = y * rng.lognormal(size=30), rng.integers(1, 5, 30) * 1.0
    assert ranking.gini(loss, score, weight=w) == pytest.approx(
        brute.lead(loss, score, w) / brute.lead(loss, loss, w)
    )
    ordered = brute.lead(loss / premium, score / premium, premium) * premium.sum() / loss.sum()
    assert ranking.ordered_gini(loss, score, premium) == pytest.approx(ordered)
    x, held = ranking.ordered_lorenz_curve(loss, score, premium)
    assert 1 - 2 * np.trapezoid(held, x) == pytest.approx(ordered)


def test_a_score_proportional_to_the_premium_finds_nothing(campaign):
    assert ranking.ordered_gini(campaign["spend"], 1.1 * campaign["w"], campaign["w"]) == 0


@pytest.mark.parametrize("outcome", ["y", "spend"])
def test_standard_errors_under_weights_and_clusters(campaign, outcome):
    data = {name: column[:120] for name, column in campaign.items()} | {"c": np.arange(120) // 4}
    report = ranking.evaluate(data, outcome=outcome, scores=["good", "graded"], weight="w", cluster="c")

    def influence(score, **options):
        return brute.influences(
            lambda w: ranking.gini(data[outcome], data[score], weight=w, **options), data["w"]
        )

    found = [
        report.models["good"].gini.se,
        report.models["good"].raw_gini.se,
        report.comparisons[0].difference.se,
    ]
    influences = [
        influence("good"),
        influence("good", normalized=False),
        influence("good") - influence("graded"),
    ]
    assert found == pytest.approx(
        [brute.design_se(own, data["c"], np.zeros(120)) for own in influences], rel=1e-6
    )


@pytest.mark.parametrize(
    ("outcome", "positive"), [([0, 0, 0], None), (["good"] * 3, "bad"), ([5, 5, 5], None)]
)
def test_a_single_class_is_undefined(outcome, positive):
    for measure in (ranking.auc, ranking.gini, ranking.ks):
        with pytest.warns(UndefinedWarning):
            assert math.isnan(measure(outcome, [1, 2, 3], positive=positive))
    report = ranking.evaluate(
        {"y": outcome, "a": [1, 2, 3], "b": [1, 1, 2]}, outcome="y", scores=["a", "b"], positive=positive
    )
    assert str(report).startswith("The Gini is undefined")
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["models"]["a"]["auc"]["value"] is None


@pytest.mark.parametrize("labels", [["bad", "good"], [1, 2]])
def test_labels_that_would_need_a_guess_ask_for_positive(labels):
    with pytest.raises(InputError, match="Name the event with positive"):
        ranking.auc(labels, [1, 2])
    with pytest.raises(InputError, match=r"outcome column 'y' holds.*positive"):
        ranking.evaluate({"y": labels, "s": [1, 2]}, outcome="y", scores="s")
    assert ranking.gini(labels, [1, 2], positive=labels[0]) == -1


def test_the_report_says_which_ranks_best_and_how_surely(campaign):
    def text(*scores):
        return str(ranking.evaluate(campaign | {"upturned": -campaign["good"]}, outcome="y", scores=scores))

    assert text("noise", "good").startswith("good ranks best, with a Gini of")
    assert "its lead could be noise" in text("good", "graded")
    assert "It ranks backwards" in text("upturned")


def test_a_perfect_sample_claims_no_certainty():
    gini = ranking.evaluate({"y": [0, 0, 1, 1], "s": [1, 2, 3, 4]}, outcome="y", scores="s").models["s"].gini
    assert (gini.value, gini.low) == (pytest.approx(1), None)


def test_a_perfect_score_beats_a_constant_one():
    y = np.arange(200) % 2
    report = ranking.evaluate({"y": y, "a": y, "b": 0 * y}, outcome="y", scores=["a", "b"])
    assert report.best_is_clear
    assert "no difference" not in str(report)


def test_exposure_turns_totals_into_weighted_rates(campaign):
    years = np.where(campaign["y"] | (campaign["noise"] < 2), campaign["w"], 0)
    data = campaign | {
        "years": years,
        "rate": campaign["spend"] / campaign["w"],
        "now": 1 + campaign["graded"],
    }
    options = {"scores": ["good", "noise"], "premium": "now"}
    by_exposure = ranking.evaluate(data, outcome="spend", exposure="years", **options)
    by_hand = ranking.evaluate(data, outcome="rate", weight="years", **options)
    assert (by_exposure.models, by_exposure.rows_of_weight_zero) == (by_hand.models, (years == 0).sum())

    per_policy = [(data[name] * years)[years > 0] for name in ("rate", "good", "now")]
    ordered, model = ranking.ordered_gini(*per_policy), by_exposure.models["good"]
    of_rates = ranking.ordered_gini(data["rate"], data["good"], data["now"], weight=years)
    assert [model.ordered_gini.value, of_rates] == pytest.approx([ordered] * 2)
    x, y = model.ordered_lorenz_curve
    assert y == pytest.approx(np.interp(x, *ranking.ordered_lorenz_curve(*per_policy)))
    with pytest.raises(InputError, match="'years' has zero beside an outcome"):
        ranking.evaluate(data | {"years": 1 - campaign["y"]}, outcome="spend", exposure="years", **options)


@pytest.fixture
def scorecards():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=4000)
    strong, weak = (risk + rng.normal(0, noise, 4000) for noise in (0.3, 4))
    bad = rng.random(4000) < 1 / (1 + np.exp(1 - risk))
    return {"bad": bad, "strong": strong, "weak": weak, "points": -risk, "weak points": -weak}


@pytest.mark.parametrize("scores", [["points", "strong"], ["points", "weak"], ["points", "weak points"]])
def test_beating_a_backwards_score_wins_nothing(scorecards, scores):
    report = ranking.evaluate(scorecards, outcome="bad", scores=scores)
    assert (report.best_is_clear, report.backwards_rivals) == (False, ["points"])
    assert report.backwards == [name for name in scores if "points" in name]
    words = " ".join(str(report).split())
    assert words.startswith("No model is named best.")
    assert "backwards: high scores go with low outcomes" in words
    assert "better ranking" not in words


def test_a_score_that_loses_either_way_round_leaves_a_winner(scorecards):
    report = ranking.evaluate(scorecards, outcome="bad", scores=["strong", "weak points"])
    assert (report.best, report.best_is_clear) == ("strong", True)
    assert "weak points ranks backwards" in " ".join(str(report).split())


def test_with_exposures_the_words_ask_for_rates_only(campaign):
    data = campaign | {"years": campaign["w"], "premium": 1 + campaign["good"]}
    report = ranking.evaluate(data, outcome="spend", scores="good", premium="premium", exposure="years")
    assert "to be rates for each unit of years, not amounts" in " ".join(str(report).split())


@pytest.mark.parametrize("role", ["weight", "exposure"])
def test_emptied_clusters_stay_in_the_design(role):
    rng, cluster = np.random.default_rng(0), np.arange(120) // 6
    score, weight = rng.random(120), rng.uniform(1, 2, 120) * (cluster % 4 > 0)
    y = (rng.random(120) < score) * 1.0

    def gini(w):
        return 2 * roc_auc_score(y, score, sample_weight=w) - 1

    data = {"y": y * weight if role == "exposure" else y, "s": score, "w": weight, "c": cluster}
    report = ranking.evaluate(data, outcome="y", scores="s", cluster="c", **{role: "w"})
    expected = brute.design_se(brute.influences(gini, weight), cluster, np.zeros(120))
    assert (report.sampling_units, report.models["s"].gini.se) == (20, pytest.approx(expected, rel=1e-6))
