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
    ("options", "verdict", "headline"),
    [
        ({"cost": 1.5, "value": 10}, "target", "Treat the top"),
        ({"cost": 0.1, "value": 10}, "everyone", "Treat everyone"),
        ({"cost": 5, "value": 10}, "nobody", "Treat nobody"),
        ({"cost": 1.5, "value": 10, "scores": "noise"}, "undecided", "This experiment cannot tell"),
    ],
)
def test_verdicts(campaign, options, verdict, headline):
    report = evaluate(campaign, **options)
    assert report.decision.verdict == verdict
    assert str(report).startswith(headline)


@pytest.mark.parametrize("share", [None, 0.4])
def test_the_verdict_follows_from_the_intervals_at_every_cost(campaign, share):
    verdicts = set()
    for cost in np.linspace(0, 0.4, 41):
        decision = evaluate(campaign, cost=cost, share=share).decision
        profit, everyone = decision.profit, decision.profit_of_everyone
        shown = {
            "everyone": everyone.low > 0 and decision.profit_over_everyone.low <= 0,
            "target": profit.low > 0,
            "nobody": everyone.high < 0,
            "undecided": True,
        }
        assert decision.verdict == next(verdict for verdict, holds in shown.items() if holds)
        assert profit.low > 0 or decision.verdict in ("nobody", "undecided")
        assert profit.low <= profit.value <= profit.high
        verdicts.add(decision.verdict)
    assert len(verdicts) >= 3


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
    assert "Gain in y over treating everyone" in str(report)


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
    decision = evaluate(campaign, scores="good", share=0.5).decision
    assert decision.optimism == 0
    assert decision.profit.value - decision.profit.low == pytest.approx(1.96 * decision.profit.se, rel=0.02)


def test_no_money_is_read_off_a_stretch_that_lacks_an_arm(campaign):
    data = campaign | {"t": np.where(campaign["good"] > 0.995, 1, campaign["t"])}
    assert min(plan.share for plan in evaluate(data).models["good"].plans) == 0.02
    report = evaluate(data, scores="good", share=0.005, cost=1)
    assert "fewer than 10 rows" in report.decision.profit.reason
    assert str(report).startswith("This experiment cannot tell which model is best at so small a volume")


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
        return evaluate(campaign | {"spend": spend}, outcome="spend", cost=3, value=value).to_dict()[
            "decision"
        ]

    assert_same(decision(campaign["spend"] + 1e7, 1), decision(campaign["spend"], 1), rel=1e-5)
    assert_same(decision(campaign["spend"] * 1e250, 1e-250), decision(campaign["spend"], 1))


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
    assert "cannot tell" in str(report)
    assert "nan" not in str(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_the_json_names_conventions_and_version_and_says_why_undefined(campaign):
    result = evaluate(campaign, outcome="spend").to_dict()
    assert (result["format"], result["version"], result["rows"]) == (1, qini.__version__, 3000)
    model = result["models"]["good"]
    assert {*model["qini"], "uplift_auc", "rate_qini", "autoc"} == set(result["conventions"])
    assert set(model["qini"]["unscaled"]) == {"value", "se", "low", "high"}
    for estimate in (model["qini"]["optimum"], model["qini"]["zero_downlift"], model["uplift_auc"]):
        assert estimate["value"] is None
        assert "not 0/1" in estimate["reason"]
