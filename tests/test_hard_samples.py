"""Samples that invite a confident wrong number. Each gets a right answer, "cannot tell" or a clear error."""

import json
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from scipy import stats

from qini import InputError, UndefinedWarning, inequality, ranking, trees, uplift


@pytest.fixture
def rng():
    return np.random.default_rng(0)


ONE_GIANT = np.maximum(np.arange(400) - 349, 0)
CARRIED_BY_A_FEW = {
    "one huge amount": ({"y": np.append(1e4, np.arange(399) % 3)}, {}),
    "one huge weight": ({"w": np.append(1e12, np.full(399, 1e-12))}, {"weight": "w"}),
    "one giant cluster": ({"c": ONE_GIANT}, {"cluster": "c"}),
    "three clusters": ({"c": np.arange(400) // 134}, {"cluster": "c"}),
    "three responders": ({"y": np.arange(400) < 3}, {}),
}


@pytest.mark.parametrize("table", [dict, pl.LazyFrame])
@pytest.mark.parametrize("case", CARRIED_BY_A_FEW)
def test_no_interval_or_test_rests_on_a_few_units(rng, case, table):
    columns, design = CARRIED_BY_A_FEW[case]
    data = {"y": np.arange(400) % 3, "a": rng.random(400), "b": rng.random(400), "g": np.arange(400) % 2}
    data = table(data | columns)
    ranked = ranking.evaluate(data, outcome="y", scores=["a", "b"], **design)
    split = inequality.evaluate(data, value="y", by="g", sources="a", **design)
    estimates = [
        ranked.models["a"].gini,
        split.gini,
        split.decomposition["gini"].within,
        split.sources["a"].share,
    ]
    assert [estimate.low for estimate in estimates] == [None] * 4
    assert ranked.comparisons[0].p_value == split.comparisons[0].p_value == 1
    assert all("No interval or test can be given" in str(report) for report in (ranked, split))


@pytest.mark.parametrize("events", [5, 10, 20])
def test_useless_scores_with_few_events_are_not_told_from_random_or_from_each_other(rng, events):
    y, missed, differ = np.arange(300) < events, 0, 0
    for _ in range(300):
        scores = {"a": rng.random(300), "b": rng.random(300), "flag": rng.random(300) < 0.1}
        report = ranking.evaluate({"y": y} | scores, outcome="y", scores=list(scores))
        missed += not report.models["flag"].gini.low <= 0 <= report.models["flag"].gini.high
        differ += not report.comparisons[0].difference.low <= 0 <= report.comparisons[0].difference.high
    assert max(missed, differ) / 300 < 0.08


def test_like_groups_are_not_shown_to_have_inequality_between_them(rng):
    samples = ({"x": rng.lognormal(0, 0.7, 1400), "g": np.arange(1400) % 70} for _ in range(20))
    splits = [inequality.evaluate(sample, value="x", by="g").decomposition for sample in samples]
    assert sum(split[name].between.low > 0 for split in splits for name in ("gini", "theil")) <= 2


def test_groups_that_share_a_few_clusters_differ_as_the_survey_formula_says(rng):
    cluster, x = rng.integers(900, size=1000), rng.lognormal(size=1000)
    data = {"x": x, "g": rng.integers(3, size=1000), "c": cluster, "s": cluster % 5}
    report = inequality.evaluate(data, value="x", by="g", cluster="c", strata="s")
    influence = np.zeros(1000)
    for group, sign in ((0, 1), (1, -1)):
        own = x[data["g"] == group]
        gaps = np.abs(own[:, None] - own).mean(axis=1)
        gini = gaps.mean() / 2 / own.mean()
        influence[data["g"] == group] = sign * (gaps - gini * (own + own.mean())) / own.sum()
    present = np.unique(cluster)
    totals = [np.bincount(cluster, influence)[present[present % 5 == stratum]] for stratum in range(5)]
    variance = sum(len(own) * own.var(ddof=1) for own in totals)
    assert report.comparisons[0].difference.se == pytest.approx(variance**0.5)


def test_amounts_that_barely_vary_are_still_ranked_exactly(rng):
    assert ranking.gini([0.3, 0.1 + 0.2, 0.3], [1, 2, 1]) == 1
    assert ranking.gini([1, 2, 3], [1, 2, 3], weight=[1e12, 1e-6, 1e-6]) == pytest.approx(1)
    steps, score = rng.integers(50, size=200), rng.random(200)
    y = 1 + steps * np.spacing(1.0)
    leads = [np.sign(key[:, None] - key).sum(axis=1) @ steps for key in (score, steps)]
    report = ranking.evaluate({"y": y, "s": score}, outcome="y", scores="s")
    assert [ranking.gini(y, score), report.models["s"].gini.value] == pytest.approx([leads[0] / leads[1]] * 2)


def test_a_correction_that_rounding_would_swamp_is_undefined():
    weight = [Fraction(1000), Fraction(1), Fraction(1)]
    exact = Fraction(2 * (1000 + 2000 + 1), 2 * 1002 * 1005) / (1 - sum((w / 1002) ** 2 for w in weight))
    assert inequality.gini([1, 2, 3], weight=[1000, 1, 1], correction="sample") == pytest.approx(float(exact))
    for correction in ("sample", "jackknife"):
        with pytest.warns(UndefinedWarning, match="weight"):
            assert np.isnan(inequality.gini([1, 2, 3], weight=[1e12, 1, 1], correction=correction))


@pytest.mark.parametrize("poor", [50, 90, 99])
def test_where_the_bottom_has_nothing_the_upper_bound_is_one(poor):
    gini = inequality.from_groups([poor, 100 - poor], [0, 100]).gini
    assert [gini.low, gini.high] == pytest.approx([poor / 100, 1])


LEAKS = {
    "responded": lambda y, t: y,
    "responded when treated": lambda y, t: y * t,
    "did as an ideal ranking would have it": lambda y, t: y == t,
}


@pytest.mark.parametrize("table", [dict, pl.LazyFrame])
@pytest.mark.parametrize("rate", [0.03, 0.5])
@pytest.mark.parametrize("leak", LEAKS)
def test_a_score_made_from_the_outcome_gets_no_decision(rng, leak, rate, table):
    y, t = rng.random(2000) < rate, rng.random(2000) < 0.5
    data = {"y": y, "t": t, "s": LEAKS[leak](y, t) + 0.01 * rng.random(2000)}
    report = uplift.evaluate(table(data), outcome="y", treatment="t", scores="s", cost=0.01)
    assert (report.decision.verdict, report.experiment.leaking_scores) == ("undecided", ["s"])
    assert "The outcome can be read off s" in str(report)
    offers = uplift.evaluate_offers(
        data, outcome="y", treatment="t", control=0, scores={1: "s"}, costs={1: 0.01}
    )
    assert "can be read off" in offers.allocations[0].gain.reason


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("leak", "rate"), list(zip(LEAKS, [0.1, 0.03, 0.5], strict=True)))
def test_a_feature_made_from_the_outcome_is_named_and_leaves_the_model_undecided(rng, leak, rate, as_text):
    y, t = rng.random(2000) < rate, rng.random(2000) < 0.5
    late = np.where(LEAKS[leak](y, t), "a", "b") if as_text else LEAKS[leak](y, t) + 0.01 * rng.random(2000)
    data = {"y": y, "t": t, "late": late, "age": rng.random(2000)}
    report = trees.fit(data, outcome="y", treatment="t", features=["late", "age"], cost=0.01)
    assert [own.name for own in report.features if own.gives_away_the_outcome] == ["late"]
    assert report.decision.verdict == report.model.policy.verdict == "undecided"
    assert report.decision.action is report.model.policy.action is None
    assert str(report).startswith("This experiment cannot tell what to do. The outcome can be read off late")


def test_a_score_made_from_rare_spending_gets_no_decision(rng):
    spend, t = (rng.random(10_000) < 0.015) * rng.lognormal(3, 1, 10_000), rng.random(10_000) < 0.5
    data = {"y": spend, "t": t, "s": spend * t + 0.01 * rng.random(10_000)}
    decision = uplift.evaluate(data, outcome="y", treatment="t", scores="s", cost=0.1).decision
    assert decision.verdict == "undecided"
    assert "made from these people's outcomes" in decision.reason


def test_a_very_good_honest_score_is_not_taken_for_a_leak(rng):
    eligible, t = rng.random(20_000) < 0.02, rng.random(20_000) < 0.5
    data = {"y": eligible & (rng.random(20_000) < 0.5 + 0.3 * t), "t": t, "s": eligible}
    assert (
        uplift.evaluate(data, outcome="y", treatment="t", scores="s", cost=0.1).decision.verdict == "target"
    )


@pytest.mark.parametrize("effect", [0.01, 0.3])
def test_an_outcome_that_an_honest_score_foretells_in_one_arm_is_no_leak(rng, effect):
    subscribes, t = rng.random(4000) < 0.4, rng.random(4000) < 0.5
    y = rng.random(4000) < np.where(subscribes, 0.98, 0.003 + effect * t)
    report = uplift.evaluate({"y": y, "t": t, "s": ~subscribes}, outcome="y", treatment="t", scores="s")
    assert not report.experiment.is_unsound


def test_losses_that_net_to_zero_have_no_curve():
    data = {"y": [1, -1, 1, -1], "s": [1, 2, 3, 4], "p": [8, 6, 5, 3]}
    model = ranking.evaluate(data, outcome="y", scores="s", premium="p").models["s"]
    assert (model.gini.value, model.gains_curve, model.ordered_lorenz_curve) == (
        pytest.approx(-0.5),
        None,
        None,
    )


def test_four_rows_give_the_average_uplift_no_interval():
    data = {"y": [1, 0, 1, 0], "t": [1, 0, 1, 0], "s": [1, 2, 3, 4]}
    average = uplift.evaluate(data, outcome="y", treatment="t", scores="s").experiment.average_uplift
    assert (average.value, average.low) == (1, None)


def test_what_is_too_large_for_a_float_is_undefined():
    report = inequality.evaluate({"x": [1e-285] * 5 + [1e30]}, value="x")
    assert report.gini.value == pytest.approx(5 / 6)
    assert "too large" in report.s80_s20.reason
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert "too large" in inequality.from_distribution(stats.lognorm(1, scale=1e307)).gini.reason


BEYOND_FLOATS = {
    "a curve": lambda d: uplift.qini_curve(d["y"] * 1.7e308, d["good"], d["t"]),
    "a curve's weights": lambda d: uplift.qini_curve(d["y"], d["good"], d["t"], weight=d["w"] * 1e305),
    "incomes": lambda d: inequality.evaluate({"x": [0.5, 1.7e308]}, value="x"),
    "tiny incomes": lambda d: inequality.generalized_lorenz_curve([1e-305, 3e-305]),
    "a value": lambda d: uplift.evaluate(d, outcome="y", treatment="t", scores="good", value=1e308),
    "loss ratios": lambda d: ranking.ordered_gini([1e12, 2, 3], [1, 2, 3], [1, 1e300, 1]),
    "brackets": lambda d: inequality.from_brackets([0, 2.5e307, 5e307, 1e308], [30, 30, 28, 12]),
    "a forest": lambda d: trees.UpliftForest().fit({"x": d["good"]}, d["y"] * 1e307, d["t"]),
    "a cost": lambda d: uplift.evaluate(d, outcome="y", treatment="t", scores="good", cost=10**400),
    "offers": lambda d: uplift.evaluate_offers(
        d | {"y": d["y"] * 1e-160}, outcome="y", treatment="t", control=0, scores={1: "good"}, costs={1: 1}
    ),
}


@pytest.mark.parametrize("case", BEYOND_FLOATS)
def test_what_cannot_be_computed_is_refused(campaign, case):
    with pytest.raises(InputError, match=r"1e-?30|must be a number"):
        BEYOND_FLOATS[case](campaign)
