"""Clusters, propensities, predictions, RATE and the checklist."""

import json
import math

import numpy as np
import pytest

import brute
import design_simulation
from qini import InputError, uplift


def evaluate(data, **options):
    return uplift.evaluate(data, **{"outcome": "y", "treatment": "t", "scores": ["good", "graded"]} | options)


def trial(rows=20_000, seed=0, lift=lambda u: 0.3 * u, chance=lambda u: 0.5 + 0 * u):
    rng = np.random.default_rng(seed)
    u = rng.random(rows)
    t, base = rng.random(rows) < chance(u), 0.3 + 0.3 * np.sin(20 * u) ** 2
    y = rng.random(rows) < base + t * lift(u)
    return {"y": y, "t": t, "good": u, "graded": u // 0.3, "p": chance(u), "mu0": base, "mu1": base + lift(u)}


@pytest.mark.parametrize("kind", ["visit ipw", "visit aipw", "conversion ipw", "spend ipw"])
def test_rate_as_in_grf(shared, hillstrom, kind):
    outcome, method = kind.split()
    goldens = json.loads((shared / "uplift" / "goldens.json").read_text())["grf"][outcome][method]
    data = hillstrom if method == "aipw" else hillstrom.assign(mu0=0, mu1=0)
    report = uplift.evaluate(
        data, outcome=outcome, treatment="treated", scores=list(goldens), mu0="mu0", mu1="mu1"
    )
    for score, golden in goldens.items():
        model = report.models[score]
        for ours, theirs, function in [
            (model.autoc, golden["AUTOC"], uplift.autoc),
            (model.rate_qini, golden["QINI"], uplift.rate_qini),
        ]:
            bare = function(data[outcome], data[score], data["treated"], mu0=data["mu0"], mu1=data["mu1"])
            assert [ours.value, bare] == pytest.approx([theirs["estimate"]] * 2, rel=1e-9, abs=0)
            if outcome == "visit":
                assert ours.se == pytest.approx(theirs["std_err"], rel=0.15)
        assert list(model.toc.values()) == pytest.approx(golden["toc"], abs=1e-10)


def test_weighted_rate_as_in_grf(shared, hillstrom):
    goldens = json.loads((shared / "uplift" / "goldens.json").read_text())["grf_weighted_aipw"]
    data = hillstrom.assign(w=1 + np.arange(len(hillstrom)) % 3, p=hillstrom["treated"].mean())
    options = {
        "outcome": "visit",
        "treatment": "treated",
        "weight": "w",
        "propensity": "p",
        "mu0": "mu0",
        "mu1": "mu1",
    }
    reports = [uplift.evaluate(rows, scores=list(goldens), **options) for rows in (data, data[::-1])]
    for score, golden in goldens.items():
        ours, backwards = (
            [m.autoc.value, m.rate_qini.value, *m.toc.values()] for m in (r.models[score] for r in reports)
        )
        assert ours == pytest.approx([golden["AUTOC"], golden["QINI"], *golden["toc"]], abs=1e-5)
        assert ours == pytest.approx(backwards, abs=1e-12)


@pytest.mark.parametrize("score", ["good", "graded"])
def test_rate_with_varying_propensities_by_its_definition(score):
    data = trial(300, chance=lambda u: 0.2 + 0.6 * u)
    y, t, p, mu0, mu1 = (data[name] for name in ("y", "t", "p", "mu0", "mu1"))
    effects = mu1 - mu0 + t * (y - mu1) / p - ~t * (y - mu0) / (1 - p)
    averaged = np.array([effects[data[score] == level].mean() for level in np.sort(data[score])[::-1]])
    ranks = np.arange(1, 301)
    toc = averaged.cumsum() / ranks - effects.mean()
    model = evaluate(data, propensity="p", mu0="mu0", mu1="mu1").models[score]
    assert [model.autoc.value, model.rate_qini.value] == pytest.approx(
        [toc.mean(), (toc * ranks / 300).mean()]
    )
    curve = uplift.toc_curve(y, data[score], t, propensity=p, mu0=mu0, mu1=mu1)
    assert curve.y == pytest.approx(toc[np.rint(curve.x * 300).astype(int) - 1])


@pytest.mark.parametrize("propensity", [None, "p"])
def test_shifting_the_outcome_leaves_rate(propensity):
    data = trial(2000, chance=lambda u: 0.45 + 0.1 * u)
    before, after = (
        evaluate(data | {"y": data["y"] + shift}, propensity=propensity).models["good"] for shift in (0, 100)
    )
    for name in ("autoc", "rate_qini"):
        first, second = getattr(before, name), getattr(after, name)
        assert [second.value, second.se] == pytest.approx([first.value, first.se], rel=1e-8)


def test_cluster_standard_errors_are_those_of_summed_numerical_derivatives(campaign):
    data = {name: column[:240] for name, column in campaign.items()} | {"c": np.arange(240) // 6}
    data |= {"t": data["c"] % 2, "other": data["c"] % 3 // 2}
    for outcome in ("y", "spend"):

        def estimates(weight, outcome=outcome):
            options = {"scores": ["graded", "other"], "weight": "w", "cluster": "c", "share": 0.55}
            report = evaluate(data | {"w": weight}, outcome=outcome, **options)
            model = report.models["graded"]
            found = [
                *model.qini.values(),
                model.uplift_auc,
                model.best_plan.profit,
                report.experiment.average_uplift,
            ]
            found += [report.comparisons[0].difference, report.decision.comparisons[0].difference]
            return [estimate for estimate in found if estimate.reason is None]

        by_cluster = brute.influences(
            lambda s: np.array([e.value for e in estimates(data["w"] * s[data["c"]])]), np.ones(40)
        )
        expected = np.linalg.norm(by_cluster, axis=0) * math.sqrt(40 / 39)
        assert [estimate.se for estimate in estimates(data["w"])] == pytest.approx(expected, rel=0.01)


def test_copies_of_a_row_in_one_cluster_add_nothing():
    data = trial()
    single = evaluate(data)
    copied = evaluate(
        {name: np.tile(column, 3) for name, column in data.items()} | {"c": np.tile(np.arange(20_000), 3)},
        cluster="c",
        audience=20_000,
    )
    for name in ("autoc", "rate_qini", "uplift_auc"):
        assert getattr(copied.models["good"], name).se == pytest.approx(
            getattr(single.models["good"], name).se, rel=1e-3
        )
    assert copied.decision.profit_of_everyone.se == pytest.approx(
        single.decision.profit_of_everyone.se, rel=0.03
    )


def test_the_voter_trial_as_it_stands(shared):
    options = {
        "outcome": "voted",
        "treatment": "treatment",
        "treated": "Neighbors",
        "control": "Control",
        "scores": "yob",
    }
    by_household = uplift.evaluate(
        shared / "uplift" / "gotv_social_pressure.csv.gz", cluster="hh_id", **options
    )
    assert (by_household.rows, by_household.rows_of_other_arms) == (229_444, 114_640)
    effect = by_household.experiment.average_uplift
    # Gerber, Green and Larimer report 8.1 points, with a standard error by household of 0.3.
    assert (round(effect.value, 3), round(effect.se, 3)) == (0.081, 0.003)
    assert effect.se > 1.2 * math.sqrt(0.378 * 0.622 / 38_201 + 0.297 * 0.703 / 191_243)
    assert by_household.decision.verdict == "everyone"


def test_unequal_assignment_is_refused_until_its_chances_are_given():
    data = trial(chance=lambda u: 0.2 + 0.6 * u)
    refused = evaluate(data, cost=0.15)
    assert refused.decision.verdict == "undecided"
    assert "treated share varies with good" in refused.decision.reason
    assert refused.to_dict()["decision"]["profit"]["value"] is None
    assert str(refused).startswith("This experiment cannot tell")

    reweighted = evaluate(data, cost=0.15, propensity="p")
    steadied = evaluate(data, cost=0.15, propensity="p", mu0="mu0", mu1="mu1")
    for report in (reweighted, steadied):
        assert report.decision.verdict == "target"
        assert report.experiment.average_uplift.low < 0.15 < report.experiment.average_uplift.high
    assert steadied.decision.profit_of_everyone.se < reweighted.decision.profit_of_everyone.se
    assert steadied.models["good"].rate_qini.se < reweighted.models["good"].rate_qini.se
    inverse = np.where(data["t"], data["p"].mean() / data["p"], (1 - data["p"].mean()) / (1 - data["p"]))
    assert reweighted.models["good"].qini["optimum"].value == pytest.approx(
        uplift.qini_coefficient(data["y"], data["good"], data["t"], weight=inverse)
    )


def test_a_dip_in_the_treated_share_is_noticed_though_there_is_no_trend():
    assert evaluate(trial(chance=lambda u: 0.5 - 0.2 * (abs(u - 0.5) < 0.1))).experiment.unbalanced_scores


@pytest.mark.slow
def test_assignment_by_lot_is_not_refused():
    assert design_simulation.refusals(100, 2000, 0.75, 40) == 0


def verdicts(data, **options):
    return {name: check.verdict for name, check in evaluate(data, **options).models["good"].checks.items()}


def test_the_checklist():
    sound = trial()
    assert set(verdicts(sound | {"good": 0.3 * sound["good"]}).values()) == {"pass"}
    assert verdicts(sound)["calibration"] == "fail"
    assert evaluate(sound).models["good"].checks["calibration"].estimate.value == pytest.approx(0.3, abs=0.05)
    assert verdicts(trial(lift=lambda u: 0.3 * (u < 0.9) * u))["reversals"] == "fail"
    assert verdicts(trial(lift=lambda u: 0.1 + 0 * u))["spread"] == "cannot tell"
    harm = evaluate(trial(lift=lambda u: np.where(u < 0.2, -0.2, 0.2))).models["good"].checks["harm"]
    assert harm.words == "Treatment harms the bottom 20%."
    assert harm.estimate.low < -0.2 < harm.estimate.high


def test_bands_are_differences_in_means():
    data = trial(2000)
    ranked = np.argsort(-data["good"]).reshape(10, -1)
    for band, rows in zip(evaluate(data).models["good"].bands, ranked, strict=True):
        y, t = data["y"][rows], data["t"][rows]
        expected = [y[t].mean() - y[~t].mean(), data["good"][rows].mean(), t.mean()]
        assert [band.uplift.value, band.mean_score, band.treated_share] == pytest.approx(expected)
        assert band.uplift.se == pytest.approx(
            math.sqrt(y[t].var() / t.sum() + y[~t].var() / (~t).sum()), rel=0.1
        )


def test_training_rows_are_set_apart_and_compared():
    data = trial() | {"set": np.where(np.arange(20_000) % 2, "Test", "train")}
    held_out = data["set"] == "Test"
    assert verdicts(data, validation="set")["training"] == "pass"
    data["good"] = data["good"] + 0.5 * ~held_out * data["y"] * (2 * data["t"] - 1)
    report = evaluate(data, validation="set")
    assert "overfitted" in report.models["good"].checks["training"].words
    assert (report.rows, report.rows_of_training) == (10_000, 10_000)
    assert report.decision == evaluate({name: column[held_out] for name, column in data.items()}).decision


def test_an_open_comparison_is_settled_at_the_size_given(campaign):
    (pair,) = evaluate(campaign).comparisons
    assert pair.p_value > 0.05
    z_there = abs(pair.difference.value) / pair.difference.se * math.sqrt(pair.people_to_settle / 3000)
    assert z_there == pytest.approx(1.96 + 0.84, rel=0.05)
    assert evaluate(campaign, scores=["good", "noise"]).comparisons[0].people_to_settle is None


def test_a_planned_size_is_the_textbook_one():
    textbook = (1.96 + 0.8416) ** 2 * (0.1 * 0.9 + 0.11 * 0.89) * 2 / 0.01**2
    assert uplift.plan(base_rate=0.1, uplift=0.01).people == pytest.approx(textbook, rel=0.005)
    assert uplift.plan(base_rate=0.1, uplift=0.01, cost=1, value=200).people == pytest.approx(
        4 * textbook, rel=0.005
    )


@pytest.mark.slow
def test_a_planned_size_has_its_power():
    assert design_simulation.power(1000, 0.01, 0.02, 0.85) == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: evaluate(data, mu0="mu0"), "both mu0 and mu1"),
        (
            lambda data: evaluate(data | {"p": data["t"]}, propensity="p"),
            "propensity column 'p' has a value that is not",
        ),
        (lambda data: evaluate(data, cluster="p"), "only one cluster"),
        (lambda data: evaluate(data, validation="graded"), "Mark validation rows"),
        (lambda data: uplift.plan(base_rate=5, uplift=0.01), "base_rate must be"),
        (lambda data: uplift.plan(base_rate=0.5, uplift=1), "no rate"),
        (lambda data: uplift.plan(base_rate=0.5, uplift=0), "too near break-even"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call(trial(200))


@pytest.mark.parametrize("clustered", [False, True])
def test_chances_that_contradict_the_assignment_are_refused(clustered):
    data = trial(chance=lambda u: 0.1 + 0.8 * u) | {"c": np.arange(20_000)}
    options = {"propensity": "p", "cluster": "c" if clustered else None}
    assert evaluate(data, **options).experiment.unbalanced_scores == []
    for wrong in (1 - data["p"], np.full(20_000, 0.5), data["p"] * 0.9):
        report = evaluate(data | {"p": wrong}, **options)
        assert "does not fit p" in report.decision.reason
        assert report.experiment.average_uplift.reason is not None
        assert "Beats random" not in str(report)


def test_one_cluster_in_an_arm_is_refused():
    data = trial(200)
    with pytest.raises(InputError, match="An arm has only one cluster"):
        evaluate(data | {"c": np.where(data["t"], 0, 1 + np.arange(200))}, cluster="c")


def test_rows_too_light_for_rounding_count_for_nothing(campaign):
    light = np.arange(3000) % 3 == 0
    autocs = [
        uplift.evaluate(
            campaign | {"w": np.where(light, tiny, 1)}, outcome="y", treatment="t", scores="good", weight="w"
        )
        .models["good"]
        .autoc
        for tiny in (0, 1e-17)
    ]
    assert (autocs[1].value, autocs[1].se) == pytest.approx((autocs[0].value, autocs[0].se), rel=1e-3)


def test_an_arm_of_no_weight_to_speak_of_is_refused(campaign):
    lopsided = campaign | {"w": np.where(campaign["t"], 1e20, 1e-20)}
    with pytest.raises(InputError, match="One arm has under a billionth"):
        uplift.evaluate(lopsided, outcome="y", treatment="t", scores="good", weight="w")
