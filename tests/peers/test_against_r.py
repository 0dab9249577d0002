"""Agreement with R's grf, maq, pROC and convey, on the inputs and outputs that make.R stored here."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qini import inequality, ranking, uplift

HERE = Path(__file__).parent


def load(table, package):
    return pd.read_csv(HERE / f"{table}.csv"), json.loads((HERE / f"{package}.json").read_text())


def exactly(expected):
    return pytest.approx(expected, rel=1e-11, abs=1e-14)


def near_bootstrap(expected, within=0.05):
    """grf and maq draw half samples, where we linearize, and the two meet only as rows grow many.

    The draws' own noise is 0.7%. The rest of the allowance is for the gap that is left at 500 rows.
    """
    return pytest.approx(expected, rel=within)


ADJUSTED = {"propensity": "chance", "mu0": "mu0", "mu1": "mu1"}
TRIALS = {
    "ipw": ADJUSTED | {"mu0": "zero", "mu1": "zero"},
    "aipw": ADJUSTED,
    "weighted": ADJUSTED | {"weight": "weight"},
    "clustered": ADJUSTED | {"cluster": "pair"},
    "unadjusted": {},
}


def rectangles_less_trapezoids(trial, score):
    """grf's QINI sums the curve's height at the end of each row's step, and ours is the area under it.

    Each step differs by a triangle. The triangles cancel unless the weights are unequal.
    """
    y, treated, chance = trial["y"], trial["treated"], trial["chance"]
    residual = np.where(treated, (y - trial["mu1"]) / chance, (trial["mu0"] - y) / (1 - chance))
    effect = trial["mu1"] - trial["mu0"] + residual
    share = trial["weight"] / trial["weight"].sum()
    width = share.groupby(trial[score]).transform("mean")
    rise = share * (effect - share @ effect)
    return width @ rise / 2


@pytest.mark.parametrize("case", TRIALS)
def test_rate_as_in_grf(case):
    trial, grf = load("trial", "grf")
    report = uplift.evaluate(
        trial.assign(zero=0), outcome="y", treatment="treated", scores=["untied", "tied"], **TRIALS[case]
    )
    for score, theirs in grf[case].items():
        ours = report.models[score]
        triangles = rectangles_less_trapezoids(trial, score) if case == "weighted" else 0
        assert ours.autoc.value == exactly(theirs["autoc"]["value"])
        assert ours.rate_qini.value + triangles == exactly(theirs["rate_qini"]["value"])
        assert list(ours.toc.values()) == exactly(theirs["toc"])
        assert ours.autoc.se == near_bootstrap(theirs["autoc"]["se"])
        assert ours.rate_qini.se == near_bootstrap(theirs["rate_qini"]["se"])


@pytest.mark.parametrize("score", ["untied", "tied"])
def test_rate_of_bare_columns_as_in_grf(score):
    trial, grf = load("trial", "grf")
    theirs = grf["aipw"][score]
    columns = trial["y"], trial[score], trial["treated"]
    options = {option: trial[column] for option, column in ADJUSTED.items()}
    assert uplift.autoc(*columns, **options) == exactly(theirs["autoc"]["value"])
    assert uplift.rate_qini(*columns, **options) == exactly(theirs["rate_qini"]["value"])


COSTS = {"mail": 1, "call": "call_cost", "visit": 3.5}
CHANCES = {"none": 0.3, "mail": 0.25, "call": 0.25, "visit": 0.2}
PREDICTED = {"mu": {"none": "base"} | {offer: f"mu_{offer}" for offer in COSTS}}
CAMPAIGNS = {
    "ipw": {"mu": dict.fromkeys(CHANCES, "zero")},
    "aipw": PREDICTED,
    "weighted": PREDICTED | {"weight": "weight"},
    "clustered": PREDICTED | {"cluster": "pair"},
}


@pytest.mark.parametrize("case", CAMPAIGNS)
def test_gains_as_in_maq(case):
    offers, maq = load("offers", "maq")
    theirs = maq[case]
    report = uplift.evaluate_offers(
        offers.assign(zero=0, **{f"mu_{offer}": offers["base"] + offers[offer] for offer in COSTS}),
        outcome="y",
        treatment="arm",
        control="none",
        scores={offer: offer for offer in COSTS},
        costs=COSTS,
        propensity=CHANCES,
        budgets=maq["budgets"],
        audience=1,  # maq's budgets and gains are per person.
        **CAMPAIGNS[case],
    )
    spends = [allocation.spend for allocation in report.allocations]
    assert spends == exactly(np.minimum(maq["budgets"], theirs["most_spend"]))
    for at, ours in enumerate(report.allocations):
        singles = {offer: gains["value"][at] for offer, gains in theirs["single"].items()}
        best = max(singles, key=singles.get)
        assert ours.best_single_offer == best
        # A difference rests on the few rows that two plans treat differently, so its gap closes later.
        for estimate, expected, within in [
            (ours.gain, theirs["gain"], 0.05),
            (ours.gain_of_best_single, theirs["single"][best], 0.05),
            (ours.difference, theirs["difference"][best], 0.07),
        ]:
            assert estimate.value == exactly(expected["value"][at])
            assert estimate.se == near_bootstrap(expected["se"][at], within)


def test_delong_as_in_proc():
    loans, proc = load("loans", "proc")
    report = ranking.evaluate(loans, outcome="bad", scores=list(proc["models"]))
    for score, theirs in proc["models"].items():
        auc = report.models[score].auc
        assert ranking.auc(loans["bad"], loans[score]) == exactly(theirs["auc"])
        assert auc.value == exactly(theirs["auc"])
        assert auc.se**2 == exactly(theirs["variance"])
        assert [auc.low, auc.high] == exactly(theirs["interval"])
    pairs, theirs = report.comparisons, proc["paired"]
    assert [[pair.a, pair.b] for pair in pairs] == theirs["pairs"]
    assert [pair.difference.value / pair.difference.se for pair in pairs] == exactly(theirs["z"])
    # Tiny p-values would pass any absolute tolerance, so their logarithms are compared.
    assert np.log([pair.p_value for pair in pairs]) == exactly(np.log(theirs["holm_p_value"]))


SURVEYS = {
    "plain": {},
    "weighted": {"weight": "weight"},
    "stratified": {"weight": "weight", "strata": "region"},
    "clustered": {"weight": "weight", "cluster": "village"},
    "full": {"weight": "weight", "strata": "region", "cluster": "village"},
}
ALPHAS_AND_EPSILONS = [(-1, 0.5), (0.5, 1), (2, 2)]


def assert_as_in_convey(summary, theirs, alpha, epsilon):
    def both(estimate):
        return {"value": estimate.value, "se": estimate.se}

    # make.R has taken from convey's Gini the term that depends on the weights' scale.
    assert both(summary.gini) == exactly(theirs["gini"])
    assert both(summary.mean_log_deviation) == exactly(theirs["entropy"]["0"])
    assert both(summary.theil) == exactly(theirs["entropy"]["1"])
    assert both(summary.generalized_entropy) == exactly(theirs["entropy"][str(alpha)])
    assert both(summary.atkinson) == exactly(theirs["atkinson"][str(epsilon)])
    assert [share.value for share in summary.lorenz.values()] == exactly(theirs["lorenz"]["value"])
    assert [share.se for share in summary.lorenz.values()] == exactly(theirs["lorenz"]["se"])


@pytest.mark.parametrize(("alpha", "epsilon"), ALPHAS_AND_EPSILONS)
@pytest.mark.parametrize("case", SURVEYS)
def test_inequality_as_in_convey(case, alpha, epsilon):
    people, convey = load("people", "convey")
    report = inequality.evaluate(people, value="income", alpha=alpha, epsilon=epsilon, **SURVEYS[case])
    assert_as_in_convey(report, convey[case], alpha, epsilon)


@pytest.mark.parametrize(("alpha", "epsilon"), ALPHAS_AND_EPSILONS)
def test_groups_as_in_convey(alpha, epsilon):
    people, convey = load("people", "convey")
    report = inequality.evaluate(
        people, value="income", by="tenure", alpha=alpha, epsilon=epsilon, **SURVEYS["full"]
    )
    for group, theirs in convey["groups"].items():
        assert_as_in_convey(report.groups[group], theirs, alpha, epsilon)
