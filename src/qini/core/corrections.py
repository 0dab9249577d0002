"""Small-sample corrections: the offset and the slope of a variance function.

The plain variance is too small exactly when the sample is unlucky: a response that did not occur, or a large
income that was not drawn, adds nothing to it. These formulas are ours, and `tuned` holds their constants.
Both take some quantity q of each row or unit. Σq⁴ / Σq² is the square of a typical large q, and Σq³ / Σq²
says how fast the variance grows with the estimate.
"""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Floats
from qini.core.inference import VarianceFunction

_ROUNDING = 1e-14


@dataclass(frozen=True)
class OutcomeMoments:
    """How outcomes scatter, with all rows pooled. It shows what a thin arm may be hiding."""

    skew: float  # How fast the variance grows with the mean: 1 - 2p for a 0/1 outcome.
    step: float  # The size of a response, with large ones counting for more: 1 for a 0/1 outcome.

    @classmethod
    def of_events(cls, rate: float) -> "OutcomeMoments":
        return cls(1 - 2 * rate, 1.0)

    @classmethod
    def of_deviations(cls, mean: float, sizes: float, squares: float, cubes: float) -> "OutcomeMoments":
        """The last three are sums over the outcomes' deviations from their mean."""
        if squares <= _ROUNDING * abs(mean) * sizes:  # All outcomes are equal.
            return cls(0.0, abs(mean))
        # For 0/1 outcomes the sums are p(1 - p) and 2p(1 - p) for each row, so this is 1.
        step = float(2 * squares / sizes)
        # Beyond one step, the third moment speaks of a few giant values and not of the bulk.
        return cls(float(np.clip(cubes / squares, -step, step)), step)


@dataclass(frozen=True)
class InfluenceCorrection:
    """For surveys and rankings, whose largest units stand in for any that were missed: q is the influence."""

    offset: float
    slope: float

    def apply(self, variance: Floats, influence_powers: Floats) -> VarianceFunction:
        skew, size = _ratios(influence_powers)
        return VarianceFunction.of(variance, self.offset * size, self.slope * skew)


@dataclass(frozen=True)
class OutcomeCorrection:
    """For experiments, where an arm may show no response at all: q is the derivative by a row's outcome."""

    unseen_responses: float
    # With few clusters, a statistic whose variance grows with its own error has lighter tails than
    # Student's. Its degrees of freedom f become f + df_growth * f².
    df_growth: float = 0.0

    def apply(
        self, variance: Floats, derivative_powers: Floats, outcomes: OutcomeMoments
    ) -> VarianceFunction:
        skew, size = _ratios(derivative_powers)
        offset = self.unseen_responses * outcomes.step**2 * size
        return VarianceFunction.of(np.maximum(variance, 0), offset, outcomes.skew * skew)

    def for_few_clusters(
        self, plain: VarianceFunction, pull_powers: Floats, clusters: int
    ) -> VarianceFunction:
        """A cluster's *pull* is the sum of the sizes of its rows' derivatives by the outcome.

        Satterthwaite's (1946) count of the clusters that carry the statistic, less the two arms' means,
        gives the degrees of freedom.
        """
        squares, _, fourths = pull_powers
        carrying = np.where(fourths > 0, squares**2 / np.where(fourths > 0, fourths, 1), clusters)
        df = np.maximum(carrying - 2, 1)
        df *= 1 + self.df_growth * df
        # Residuals are too small where a few clusters set an arm's mean, beyond what m / (m - 1) mends.
        # A variance from f degrees of freedom lacks about 1 / f of itself, less what equal clusters would.
        shortfall = plain.variance * np.maximum(1 / df - 1 / max(clusters - 2, 1), 0)
        return VarianceFunction(plain.variance, np.maximum(plain.offset, shortfall), plain.slope, df)


Correction = InfluenceCorrection | OutcomeCorrection


def _ratios(powers: Floats) -> Floats:
    """Return Σq³ / Σq² and Σq⁴ / Σq², given Σq², Σq³ and Σq⁴."""
    return powers[1:] / np.where(powers[0] > 0, powers[0], 1)
