import json
from itertools import combinations

import numpy as np
import pytest

import qini
from qini import uplift


def evaluate(data, **options):
    return uplift.evaluate(
        data, **{"outcome": "y", "treatment": "t", "scores": ["noise", "good", "graded"]} | options
    )


def leaves(tree, path=""):
    if not isinstance(tree, dict | list):
        return {path: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


def assert_same(first, second, rel=1e-9):
    first, second = leaves(first), leaves(second)
    assert first.keys() == second.keys()
    for path, leaf in second.items():
        assert first[path] == (pytest.approx(leaf, rel=rel, abs=1e-9) if isinstance(leaf, float) else leaf), (
            path
        )


@pytest.mark.parametrize(
    ("options", "action", "verdict", "headline"),
    [
        (
            {"cost": 1.5},
            "target",
            "target",
            "Treat the top 50% by good: 1,500 of 3,000 people. Proven to pay.",
        ),
        ({"cost": 0.1}, "target", "everyone", "Treat the top 50% by good"),
        (
            {"cost": 0.1, "scores": "noise"},
            "everyone",
            "everyone",
            "Treat everyone: all 3,000 people. Proven",
        ),
        ({"cost": 2.7, "scores": "good"}, "target", "undecided", "Likely to pay, but not proven."),
        ({"cost": 1.5, "scores": "noise"}, "target", "undecided", "close to a toss-up."),
        ({"cost": 5}, "nobody", "nobody", "Treat nobody: no plan is expected to pay. That is proven."),
    ],
)
def test_the_headline_gives_the_action_and_how_sure_it_is(campaign, options, action, verdict, headline):
    report = evaluate(campaign, value=10, **options)
    assert (report.decision.action, report.decision.verdict) == (action, verdict)
    assert headline in str(report).splitlines()[0]


@pytest.mark.parametrize("share", [None, 0.4])
def test_the_action_is_the_best_bet_and_the_verdict_follows_the_intervals_at_every_cost(campaign, share):
    verdicts = set()
    for cost in np.linspace(0, 0.48, 41):
        report = evaluate(campaign, cost=cost, share=share)
        decision, everyone = report.decision, report.decision.profit_of_everyone
        plans = [plan for model in report.models.values() for plan in model.plans]
        assert decision.profit.value == pytest.approx(max(plan.expected_profit.value for plan in plans))
        assert (decision.action == "nobody") == (decision.profit.value <= 0)
        assert decision.profit.low <= decision.profit.value <= decision.profit.high
        assert decision.extra_outcomes.value - decision.spend.value == pytest.approx(decision.profit.value)
        assert decision.spend.value == pytest.approx(3000 * decision.share * cost)

        paying = [plan for plan in plans if plan.profit.low > 0]
        widest = [plan for plan in plans if plan.share == (share or 1)]
        shown = {
            "everyone": everyone.low > 0 and all(plan.profit_over_everyone.low <= 0 for plan in paying),
            "target": bool(paying),
            "nobody": all(own.profit.high < 0 for own in widest)
            and all(own.profit.value < 0 for own in plans),
            "undecided": True,
        }
        assert decision.verdict == next(verdict for verdict, holds in shown.items() if holds)
        assert decision.proven_plan in (paying or [None])
        is_proven = shown["nobody"] if decision.action == "nobody" else decision.profit.low > 0
        assert (decision.certainty == "proven") == is_proven == (decision.people_to_prove is None)
        verdicts.add(decision.verdict)
    assert len(verdicts) == 4


def test_on_hillstrom_the_top_half_is_the_best_bet_though_everyone_loses(hillstrom):
    scores = ["t_learner", "s_learner", "response"]
    report = evaluate(hillstrom, outcome="visit", treatment="treated", scores=scores, cost=0.19, value=3)
    decision = report.decision
    assert (decision.action, decision.certainty, decision.verdict) == ("target", "likely", "undecided")
    assert 0.45 <= decision.share <= 0.6
    assert decision.profit_of_everyone.high < 0
    assert all(own.action != "nobody" for own in decision.by_cost if own.start < 0.2)


def test_on_the_matching_gifts_no_option_is_shown_above_the_action_and_a_safer_one_is_named(shared):
    columns = {"outcome": "out_amountgive", "treatment": "treatment", "scores": "red0"}
    report = evaluate(shared / "uplift" / "karlan_list.csv.gz", **columns, drop_missing=True)
    decision = report.decision
    assert decision.profit.value >= decision.profit_of_everyone.value
    assert decision.profit.value >= decision.proven_plan.expected_profit.value
    assert "A safer plan is proven: treat the top 40.4% by red0" in str(report)


def test_the_people_asked_for_would_likely_prove_the_plan():
    def trial(seed, rows):
        rng = np.random.default_rng(seed)
        score, treated = rng.random(rows), rng.random(rows) < 0.5
        return {"y": rng.random(rows) < 0.2 + treated * 0.3 * (score > 0.5), "t": treated, "s": score}

    first = evaluate(trial(0, 2000), scores="s", cost=0.22).decision
    assert (first.action, first.certainty) == ("target", "likely")
    # At this cost the plan truly earns what was expected of it.
    cost = (0.3 * min(first.share, 0.5) - first.profit.value / 2000) / first.share
    reports = (evaluate(trial(seed, first.people_to_prove), scores="s", cost=cost) for seed in range(1, 101))
    same = [plan for report in reports for plan in report.models["s"].plans if plan.share == first.share]
    assert np.mean([plan.profit.low > 0 for plan in same]) == pytest.approx(0.8, abs=0.1)


def test_every_plan_can_be_recomputed_from_its_threshold(campaign):
    report = evaluate(campaign, outcome="spend", weight="w", cost=2, value=0.5, audience=100_000)
    y, t = campaign["spend"], campaign["t"]
    for name, model in report.models.items():
        for plan in model.plans[:-1]:
            score = campaign[name]
            w = campaign["w"] * (
                (score > plan.threshold) + plan.treated_at_threshold * (score == plan.threshold)
            )
            lift = np.average(y, weights=w * t) - np.average(y, weights=w * (1 - t))
            assert plan.share == pytest.approx(w.sum() / campaign["w"].sum())
            assert plan.profit.value == pytest.approx(100_000 * plan.share * (0.5 * lift - 2))
    decision = report.decision
    assert decision.profit.value == pytest.approx(
        report.models[decision.model].best_plan.profit.value - decision.optimism
    )


def test_the_best_plan_finds_the_true_cut(campaign):
    decision = evaluate(campaign, cost=1.5, value=10).decision
    assert decision.model in ("good", "graded")
    assert decision.share == pytest.approx(0.5, abs=0.06)
    assert decision.profit.low < 1500 * (3 - 1.5) < decision.profit.high


def test_without_a_cost_it_finds_the_greatest_impact(campaign):
    harmed = campaign | {"y": np.where((campaign["good"] < 0.3) & (campaign["t"] == 1), 0, campaign["y"])}
    report = evaluate(harmed)
    assert report.decision.verdict == "target"
    assert 0.45 <= report.decision.share <= 0.75
    assert "Expected gain in y" in str(report)


def test_large_tie_groups_are_not_divided(campaign):
    plans = evaluate(campaign).models["graded"].plans
    assert [plan.share for plan in plans] == pytest.approx(
        [np.mean(campaign["graded"] >= level) for level in (3, 2, 1, 0)]
    )


def test_a_share_compares_the_gains_there(campaign):
    report = evaluate(campaign, share=0.3, cost=0.2)
    gains = {
        name: 900 * uplift.uplift_at(campaign["y"], campaign[name], campaign["t"]) for name in report.models
    }
    assert (report.decision.share, report.decision.model) == (0.3, max(gains, key=gains.get))
    found = {(pair.a, pair.b): pair.difference.value for pair in report.decision.comparisons}
    assert found == pytest.approx({(a, b): gains[a] - gains[b] for a, b in combinations(gains, 2)})
    assert "gain more than the others at 30%?" in str(report)


def test_one_model_at_one_share_has_nothing_to_allow_for(campaign):
    fixed, free = (evaluate(campaign, scores="good", share=share).models["good"] for share in (0.5, None))
    (plan,), (same,) = fixed.plans, [plan for plan in free.plans if plan.share == 0.5]
    assert plan.profit.value - plan.profit.low == pytest.approx(1.96 * plan.profit.se, rel=0.02)
    assert plan.expected_profit.value == pytest.approx(same.expected_profit.value)


def test_no_money_is_read_off_a_stretch_that_lacks_an_arm(campaign):
    data = campaign | {"t": np.where(campaign["good"] > 0.995, 1, campaign["t"])}
    assert min(plan.share for plan in evaluate(data).models["good"].plans) == 0.02
    report = evaluate(data, scores="good", share=0.005, cost=1)
    assert "fewer than 10 rows" in report.decision.profit.reason
    assert report.decision.action is None
    assert "worth of weight at this volume" in " ".join(str(report).split())


def test_a_volume_that_loses_does_not_speak_for_the_others(campaign):
    assert "Other volumes were not tried" in " ".join(str(evaluate(campaign, share=0.95, cost=0.22)).split())


@pytest.mark.parametrize("outcome", ["y", "spend"])
def test_row_order_model_order_and_scale_of_weights_change_nothing(campaign, outcome):
    options = {"outcome": outcome, "weight": "w", "cost": 0.1}
    expected = evaluate(campaign, **options).to_dict()
    order = np.random.default_rng(1).permutation(3000)
    assert_same(
        evaluate({name: column[order] for name, column in campaign.items()}, **options).to_dict(), expected
    )
    assert_same(evaluate(campaign | {"w": campaign["w"] * 1e150}, **options).to_dict(), expected)
    assert_same(
        evaluate(campaign, scores=["graded", "good", "noise"], **options).to_dict()["decision"],
        expected["decision"],
    )


def test_equal_weights_are_no_weights(campaign):
    weighted = evaluate(campaign | {"w": np.full(3000, 0.1)}, weight="w").to_dict()
    weighted["experiment"]["weight"] = None
    assert_same(weighted, evaluate(campaign).to_dict())


def test_shifting_or_rescaling_an_amount_leaves_the_decision(campaign):
    def decision(spend, value):
        found = evaluate(campaign | {"spend": spend}, outcome="spend", cost=3, value=value)
        return found.to_dict()["decision"] | {"extra_outcomes": found.decision.extra_outcomes.value * value}

    assert_same(decision(campaign["spend"] + 1e7, 1), decision(campaign["spend"], 1), rel=1e-5)
    assert_same(decision(campaign["spend"] * 1e25, 1e-25), decision(campaign["spend"], 1))


def test_models_that_treat_the_same_people_do_not_differ(campaign):
    twins = evaluate(campaign | {"twin": np.exp(campaign["good"])}, scores=["good", "twin"])
    everyone = evaluate(campaign, outcome="spend", share=1)
    for pair in [*twins.comparisons, *everyone.decision.comparisons]:
        assert (pair.difference.value, pair.p_value) == (pytest.approx(0, abs=1e-8), 1)


ROW = np.arange(3000)
AWKWARD = {
    "nobody responds": lambda c: c | {"y": 0 * ROW},
    "everyone responds": lambda c: c | {"y": 0 * ROW + 1},
    "a constant amount": lambda c: c | {"y": 0 * ROW + 0.1},
    "three responders": lambda c: c | {"y": c["t"] * (np.cumsum(c["t"]) <= 3)},
    "one huge spender": lambda c: c | {"y": np.where(c["t"].argmax() == ROW, 1e9, c["noise"])},
    "two rows": lambda c: {name: column[:2] for name, column in c.items()} | {"y": [1, 0], "t": [1, 0]},
    "a few controls": lambda c: c | {"t": ROW > 5, "y": ROW > 5},
}


@pytest.mark.parametrize("case", AWKWARD)
def test_thin_evidence_claims_nothing(campaign, case):
    report = evaluate(AWKWARD[case](campaign))
    assert report.decision.verdict == "undecided"
    assert report.decision.certainty != "proven"
    assert (report.decision.action is None) == (case in ("two rows", "a few controls"))
    assert "nan" not in str(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_the_json_names_conventions_and_version_and_says_why_undefined(campaign):
    result = evaluate(campaign, outcome="spend").to_dict()
    assert (result["format"], result["version"], result["rows"]) == (2, qini.__version__, 3000)
    model = result["models"]["good"]
    assert {*model["qini"], "uplift_auc", "rate_qini", "autoc"} == set(result["conventions"])
    assert set(model["qini"]["unscaled"]) == {"value", "se", "low", "high"}
    for estimate in (model["qini"]["optimum"], model["qini"]["zero_downlift"], model["uplift_auc"]):
        assert estimate["value"] is None
        assert "not 0/1" in estimate["reason"]
