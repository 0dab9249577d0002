"""The expected gains against Bayes' rule done the long way, and against what they must tend to."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from qini import uplift
from qini.core import tuned
from qini.core.inference import VarianceFunction
from qini.uplift import posterior

CUTS = np.array([0.1, 0.3, 0.6, 0.8])
SHARES, RANKINGS = np.array([1, *CUTS, *CUTS]), np.repeat([0, 0, 1], [1, 4, 4])


def covariance_of_two_rankings():
    rng = np.random.default_rng(0)
    first = rng.normal(size=5000)
    ranks = stats.rankdata([first, first + rng.normal(size=5000)], axis=1) / 5000
    treated = ranks[RANKINGS] <= SHARES[:, None]
    return treated @ treated.T.astype(float) / 5000


@pytest.mark.parametrize("strength", [0, 1, 4, 30])
def test_means_and_chances_are_those_of_the_mixture_written_out(strength):
    covariance, cuts = covariance_of_two_rankings(), SHARES[1:]
    noise = np.random.default_rng(1).multivariate_normal(0 * SHARES, covariance)
    gains = SHARES + strength * covariance[2] + noise
    found = posterior.Posterior(
        RANKINGS,
        SHARES,
        gains,
        covariance,
        VarianceFunction.of(covariance.diagonal()),
    )

    excess, overlap = gains[1:] - cuts * gains[0], covariance[1:, 1:] - np.outer(cuts, cuts)
    walk, smooth, chances = posterior._prior(RANKINGS[1:], cuts, overlap)
    shapes = np.vstack([np.diag(overlap.diagonal() ** -0.5), smooth]) @ overlap
    weights, means, variances = [], [], []
    for (roughness, a), (shape, b), (amplitude, c) in product(
        tuned.ROUGHNESS.items(), zip(shapes, chances, strict=True), tuned.AMPLITUDES.items()
    ):
        prior = overlap @ np.diag((roughness * walk) ** 2) @ overlap
        prior += (tuned.AMPLITUDE_SPREAD * amplitude) ** 2 * np.outer(shape, shape)
        weights.append(a * b * c * stats.multivariate_normal.pdf(excess, amplitude * shape, prior + overlap))
        kept = prior @ np.linalg.inv(prior + overlap)
        means.append(amplitude * shape + kept @ (excess - amplitude * shape) + cuts * gains[0])
        variances.append((kept @ overlap).diagonal() + cuts**2)
    assert found.means == pytest.approx([gains[0], *np.average(means, axis=0, weights=weights)], abs=1e-6)
    least = found.means - 0.2
    above = np.average(stats.norm.sf(least[1:], means, np.sqrt(variances)), axis=0, weights=weights)
    expected = [stats.norm.cdf(0.2), *above]
    assert [found.chance_above(plan, least[plan]) for plan in range(9)] == pytest.approx(expected, abs=1e-6)


def test_strong_evidence_overrules_the_prior_whatever_the_shape():
    rng = np.random.default_rng(0)
    score, treated = rng.random(20_000), rng.random(20_000) < 0.5
    data = {"y": treated * (score * 10 // 1 % 2) + 0.01 * rng.normal(size=20_000), "t": treated, "s": score}
    for plan in uplift.evaluate(data, outcome="y", treatment="t", scores="s").models["s"].plans:
        assert plan.expected_profit.value == pytest.approx(plan.profit.value, abs=plan.profit.se)


def test_the_luckiest_of_many_useless_models_is_expected_to_earn_far_less_than_it_measured():
    rng = np.random.default_rng(0)
    scores = {f"noise {number}": rng.random(5000) for number in range(30)}
    data = scores | {"y": rng.random(5000) < 0.2, "t": rng.random(5000) < 0.5}
    report = uplift.evaluate(data, outcome="y", treatment="t", scores=scores)
    plans = [plan for model in report.models.values() for plan in model.plans]
    lucky = max(plans, key=lambda plan: plan.profit.value - plan.share * plans[-1].profit.value)
    at_random = lucky.share * plans[-1].profit.value
    assert lucky.expected_profit.value - at_random < (lucky.profit.value - at_random) / 3
