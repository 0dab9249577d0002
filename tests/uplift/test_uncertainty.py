"""Standard errors against numerical derivatives, and intervals against their defining equations."""

from statistics import NormalDist

import numpy as np
import pytest

from brute import influences
from qini import uplift
from qini.core import outline
from qini.core.intervals import Noise, Z, holm, interval, p_value, ratio_interval
from qini.core.selection import critical_value, draw_errors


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


def test_the_outline_moves_standard_errors_by_under_a_thousandth(hillstrom, monkeypatch):
    def errors():
        scores = ["t_learner", "s_learner", "random"]
        report = uplift.evaluate(hillstrom, outcome="spend", treatment="treated", scores=scores)
        estimates = [model.qini["unscaled"] for model in report.models.values()]
        return [
            e.se
            for e in [*estimates, *(pair.difference for pair in report.comparisons), report.decision.profit]
        ]

    thinned = errors()
    monkeypatch.setattr(outline, "SLICES", 10**6)
    assert thinned != errors()
    assert thinned == pytest.approx(errors(), rel=1e-3)


def test_interval_reaches_the_poisson_score_bound():
    count = 7
    estimate = interval(count, Noise(variance=count, padding=0, drift=1))
    assert (estimate.high - count) / estimate.high**0.5 == pytest.approx(NormalDist().inv_cdf(0.975))
    assert estimate.low == pytest.approx(count - Z * count**0.5)


@pytest.mark.parametrize("drift", [-0.4, 0, 0.4])
def test_p_value_is_five_percent_where_an_interval_ends_at_zero(drift):
    noise = Noise(2.0, 0.5, drift)
    assert [p_value(noise.below(), noise), p_value(-noise.above(), noise)] == pytest.approx([0.05, 0.05])
    assert ratio_interval(noise.below(), noise, 9.0, Noise(3.0, 0.2, 0), 1.1).low == pytest.approx(
        0, abs=1e-12
    )


def test_fieller_ends_solve_their_equation_or_are_absent():
    estimate = ratio_interval(3.0, Noise(2.0, 0, 0), 5.0, Noise(1.5, 0, 0), 0.7)
    for end in (estimate.low, estimate.high):
        assert (3 - 5 * end) ** 2 == pytest.approx(Z**2 * (2 - 2 * 0.7 * end + 1.5 * end**2))
    unbounded = ratio_interval(3.0, Noise(2.0, 0, 0), 2.0, Noise(1.5, 0, 0), 0.7)
    assert (unbounded.value, unbounded.low, unbounded.high) == (1.5, None, None)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_critical_value_for_independent_and_for_identical_estimates():
    sidak = NormalDist().inv_cdf(0.975 ** (1 / 20))
    assert critical_value(draw_errors(np.diag(np.arange(1.0, 21)))) == pytest.approx(sidak, abs=0.07)
    assert critical_value(draw_errors(np.ones((20, 20)))) == pytest.approx(Z, abs=0.07)
