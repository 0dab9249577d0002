"""Intervals and tests that survive few responses and skewed amounts. docs/statistics.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core.results import Estimate

ALPHA = 0.05
Z = 1.959963984540054  # the standard normal's 1 - ALPHA/2 quantile


@dataclass(frozen=True)
class Noise:
    """Sampling noise of one statistic, or of several as arrays.

    As in a score test, a candidate for the truth is judged by the variance it would imply:
    `variance + padding + drift * (candidate - estimate)`. The drift may widen but never narrow.
    """

    variance: Any
    padding: Any
    drift: Any
    freedom: Any = math.inf  # degrees of it, where few clusters make the variance itself uncertain

    def __getitem__(self, which: Any) -> "Noise":
        freedom = self.freedom[which] if np.ndim(self.freedom) else self.freedom
        return Noise(self.variance[which], self.padding[which], self.drift[which], freedom)

    @classmethod
    def joined(cls, families: Sequence["Noise"]) -> "Noise":
        return cls(*np.column_stack([np.broadcast_arrays(*vars(noise).values()) for noise in families]))

    @property
    def is_moderate(self) -> bool:
        """Of one statistic: whether its interval can be worked out without overflow."""
        return bool(self.variance + self.padding < 1e300 and abs(self.drift) < 1e150)

    def as_t(self, z: Any) -> Any:
        """Student's quantile for a normal one, by Wallace's approximation, which errs on the wide side."""
        if self.freedom is math.inf or np.all(self.freedom == math.inf):
            return z
        return np.sqrt(self.freedom * np.expm1(z**2 / (self.freedom - 0.5)))

    def below(self, z: Any = Z) -> Any:
        """How far under the estimate the truth may lie."""
        return self._reach(z, -self.drift)

    def above(self, z: Any = Z) -> Any:
        return self._reach(z, self.drift)

    def _reach(self, z: Any, drift: Any) -> Any:
        z = self.as_t(z)
        shift = z**2 * (drift + abs(drift)) / 4
        return shift + (z**2 * (self.variance + self.padding) + shift**2) ** 0.5


def interval(value: float, noise: Noise, z_below: float = Z, z_above: float = Z) -> Estimate:
    low, high = value - noise.below(z_below), value + noise.above(z_above)
    return Estimate(float(value), math.sqrt(noise.variance), float(low), float(high))


def ratio_interval(
    top: float, top_noise: Noise, bottom: float, bottom_noise: Noise, covariance: float
) -> Estimate:
    """Fieller's interval: the ratios r for which `top - r * bottom` could be zero. `bottom` is positive."""
    ratio = float(top / bottom)
    # Variances in terms of d = r - ratio, for the statistic `top - ratio * bottom`.
    variance = max(top_noise.variance - 2 * ratio * covariance + ratio**2 * bottom_noise.variance, 0.0)
    se = float(math.sqrt(variance) / bottom)
    padded_bottom = bottom_noise.variance + bottom_noise.padding
    z = top_noise.as_t(Z)
    curvature = bottom**2 - z**2 * padded_bottom
    if curvature <= 0:
        return Estimate(ratio, se, None, None)
    at_estimate = variance + top_noise.padding + ratio**2 * bottom_noise.padding

    def reach(side: int) -> float:
        growth = 2 * side * (ratio * padded_bottom - covariance) + max(side * top_noise.drift, 0) * bottom
        shift = z**2 * growth / (2 * curvature)
        return float(shift + math.sqrt(shift**2 + z**2 * at_estimate / curvature))

    return Estimate(ratio, se, ratio - reach(-1), ratio + reach(1))


def p_value(value: float, noise: Noise) -> float:
    """Two-sided, against zero. It is under ALPHA exactly where `interval` leaves zero out."""
    variance = noise.variance + noise.padding + max(-noise.drift * value, 0)
    if variance <= 0:
        return 1.0
    square = value**2 / variance
    if noise.freedom < math.inf:
        square = (noise.freedom - 0.5) * math.log1p(square / noise.freedom)
    return math.erfc(math.sqrt(square / 2))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false finding among them is held."""
    adjusted = [1.0] * len(p_values)
    largest = 0.0
    for passed, test in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - passed) * p_values[test])
        adjusted[test] = min(largest, 1.0)
    return adjusted
