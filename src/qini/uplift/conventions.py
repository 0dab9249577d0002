"""What each convention divides an area by. Every divisor follows from the experiment's totals alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import Height, area, area_gradient
from qini.core.errors import Undefined
from qini.core.tally import Tally
from qini.uplift.heights import QINI, UPLIFT

# An overall effect this small beside the terms it is the difference of is rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Divisor:
    """On the scale of `area`. The gradient, by the totals, waits until an interval needs it."""

    value: float
    gradient: Callable[[], Array]


@dataclass(frozen=True)
class Convention:
    height: Height
    definition: str
    needs_binary: bool
    divisor_of: Callable[[Tally], Divisor] | None  # None where the area stands as it is

    def divisor(self, totals: Tally, is_binary: bool) -> Divisor | None:
        if self.needs_binary and not is_binary:
            raise Undefined("the outcome is not 0/1; for amounts use the unscaled Qini")
        return self.divisor_of(totals) if self.divisor_of else None


def _ideal_area(totals: Tally, height: Height, places: list[list[int]]) -> Divisor:
    """The area of a ranking that knows every outcome: `places[outcome][arm]` is a row's tie group."""
    weights, responders = totals.sums[..., 0].tolist()
    sums = np.zeros((2, 2, 4))
    for own in range(2):
        sums[0, own, places[0][own]] = max(weights[own] - responders[own], 0)
        sums[:, own, places[1][own]] = responders[own]
    ideal = Tally.from_groups(sums)
    value = area([ideal], height)[0]
    if value <= _ROUNDING * sum(responders) / sum(weights):
        raise Undefined(
            "even a ranking that knew every outcome would enclose no area"
            if any(responders)
            else "nobody responded"
        )

    def gradient() -> Array:
        group, arm = np.array(places), np.arange(2)
        by_group = area_gradient(ideal, height)[1]
        by_weight = by_group[0, arm, group[0]]
        return np.array([by_weight, by_group[:, arm, group[1]].sum(axis=0) - by_weight])

    return Divisor(value, gradient)


def _optimum(totals: Tally) -> Divisor:
    return _ideal_area(totals, QINI, [[1, 1], [2, 0]])


def _perfect_uplift(totals: Tally) -> Divisor:
    (_, treated), (control_responders, treated_responders) = totals.sums[..., 0]
    controls_first = control_responders - (treated - treated_responders) > _ROUNDING * treated
    return _ideal_area(totals, UPLIFT, [[1, 3], [2, 0]] if controls_first else [[1, 2], [3, 0]])


def _effect(totals: Tally) -> tuple[float, Array]:
    """The Qini curve's last height over the whole weight, and its gradient."""
    height, whole = float(QINI.at(totals)[0]), float(totals.x[0])
    effect = height / whole if abs(height) > _ROUNDING * abs(totals.total[1, 0]) else 0.0
    slopes = QINI.slopes(totals)[..., 0]
    slopes[0] -= effect
    return effect, slopes / whole


def _zero_downlift(totals: Tally) -> Divisor:
    effect, gradient = _effect(totals)
    if not 0 < effect < 1:
        raise Undefined("the overall effect is not positive")
    return Divisor(effect * (1 - effect) / 2, lambda: (0.5 - effect) * gradient)


def _overall_effect(totals: Tally) -> Divisor:
    effect, gradient = _effect(totals)
    if effect == 0:
        raise Undefined("the overall effect is zero")
    return Divisor(abs(effect), lambda: np.sign(effect) * gradient)


NORMALIZATIONS = {
    "optimum": Convention(
        QINI,
        "Qini area over that of a ranking that knows every outcome (scikit-uplift's default)",
        True,
        _optimum,
    ),
    "zero_downlift": Convention(
        QINI, "Qini area over the best if nobody is harmed (Radcliffe and Surry's q0)", True, _zero_downlift
    ),
    "unscaled": Convention(
        QINI, "Qini area over the squared number of rows (Radcliffe and Surry's Q)", False, None
    ),
    "overall_effect": Convention(
        QINI,
        "Qini area over rows times the size of the overall effect (causalml's default)",
        False,
        _overall_effect,
    ),
}
UPLIFT_AUC = Convention(
    UPLIFT, "Uplift curve's area over that of scikit-uplift's perfect ranking", True, _perfect_uplift
)
CONVENTIONS = {**NORMALIZATIONS, "uplift_auc": UPLIFT_AUC}
