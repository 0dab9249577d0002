"""Standard errors against numerical derivatives, and intervals against their defining equations."""

import numpy as np
import pytest

from brute import influences
from qini import uplift
from qini.data import memory


@pytest.mark.parametrize("outcome", ["y", "spend"])
@pytest.mark.parametrize("weighted", [False, True])
def test_standard_errors_are_root_sums_of_squared_influences(campaign, outcome, weighted):
    data = {name: column[:150] for name, column in campaign.items()}
    weight = data["w"] if weighted else np.ones(150)
    report = uplift.evaluate(
        data, outcome=outcome, treatment="t", scores=["good", "graded"], weight="w" if weighted else None
    )

    def influence(score, function=uplift.qini_coefficient, **options):
        return influences(
            lambda w: function(data[outcome], data[score], data["t"], weight=w, **options), weight
        )

    def assert_se(estimate, influence):
        assert estimate.se == pytest.approx(np.linalg.norm(influence), rel=1e-6)

    for score, model in report.models.items():
        for name in model.qini if outcome == "y" else ["unscaled", "overall_effect"]:
            assert_se(model.qini[name], influence(score, normalization=name))
        if outcome == "y":
            assert_se(model.uplift_auc, influence(score, uplift.uplift_auc))
    gap = influence("good", normalization="unscaled") - influence("graded", normalization="unscaled")
    assert_se(report.comparisons[0].difference, gap)
    assert_se(report.experiment.average_uplift, influence("good", uplift.uplift_at, share=1))


def test_noise_of_a_gain_inside_a_tie_group(campaign):
    """There the curve is smooth, so the moving cut-off shows in a numerical derivative."""
    data = {name: column[:400] for name, column in campaign.items()}
    data["other"] = (data["noise"] > 0).astype(int)
    options = {
        "outcome": "spend",
        "treatment": "t",
        "scores": ["graded", "other"],
        "weight": "w",
        "audience": 1,
    }
    report = uplift.evaluate(data, share=0.35, **options)

    def gain(score, share):
        columns = data["spend"], data[score], data["t"]
        return share * influences(lambda w: uplift.uplift_at(*columns, share=share, weight=w), data["w"])

    plan, graded = report.models["graded"].best_plan, gain("graded", 0.35)
    assert plan.profit.se == pytest.approx(np.linalg.norm(graded), rel=1e-4)
    assert plan.profit_over_everyone.se == pytest.approx(np.linalg.norm(graded - gain("graded", 1)), rel=1e-4)
    paired = np.linalg.norm(graded - gain("other", 0.35))
    assert report.decision.comparisons[0].difference.se == pytest.approx(paired, rel=1e-4)


def test_coarsening_moves_standard_errors_by_under_a_thousandth(hillstrom, monkeypatch):
    def errors():
        scores = ["t_learner", "s_learner", "random"]
        report = uplift.evaluate(hillstrom, outcome="spend", treatment="treated", scores=scores)
        estimates = [model.qini["unscaled"] for model in report.models.values()]
        return [
            e.se
            for e in [*estimates, *(pair.difference for pair in report.comparisons), report.decision.profit]
        ]

    thinned = errors()
    monkeypatch.setattr(memory, "SLICES", 10**6)
    assert thinned != errors()
    assert thinned == pytest.approx(errors(), rel=1e-3)


@pytest.mark.parametrize("rate", [0.01, 0.2])
@pytest.mark.parametrize("clusters", [0, 16, 300])
@pytest.mark.parametrize("weight", [None, "w"])
def test_treating_everyone_gets_one_interval_from_one_treatment_and_from_offers(rate, clusters, weight):
    rng, units = np.random.default_rng(clusters), clusters or 2000
    unit = rng.permutation(2000) % units
    treated = rng.permutation(units)[unit] % 2
    data = {"y": rng.random(2000) < rate * (1 + treated / 2), "t": treated, "c": unit}
    data |= {"s": rng.uniform(0.1, 1, 2000), "w": rng.uniform(0.5, 2, 2000)}
    roles = {"outcome": "y", "treatment": "t", "weight": weight, "cluster": "c" if clusters else None}
    one = uplift.evaluate(data, **roles, scores="s", cost=0.01).decision.profit_of_everyone
    offers = uplift.evaluate_offers(data, **roles, control=0, scores={1: "s"}, costs={1: 0.01})
    other = offers.allocations[-1].profit
    assert [other.value, other.se, other.low, other.high] == pytest.approx(
        [one.value, one.se, one.low, one.high], rel=1e-9
    )
