"""The two curves of an experiment, and the Qini coefficient under each convention.

Every coefficient divides the area between a curve and its chord (Radcliffe 2007; Radcliffe and Surry 2011).
Every divisor follows from the experiment's totals alone. A mean over an arm with no rows yet counts as zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.curves import CurveFormula, area, area_gradient
from qini.core.errors import Undefined
from qini.core.inference import fieller_interval
from qini.core.linearized import Linearized
from qini.core.moments import Moments, Statistics
from qini.core.ranked import Integral, Ranked
from qini.core.results import Estimate
from qini.core.tally import Tally

# An overall effect this small beside the terms it is the difference of is rounding error.
_ROUNDING = 1e-13


def _per(amount: Floats, weight: Floats) -> Floats:
    has_rows = weight > 0
    if np.count_nonzero(has_rows) == len(weight):
        return amount / weight
    return np.divide(amount, weight, out=np.zeros(len(weight)), where=has_rows)


def _qini(tally: Tally) -> Floats:
    return tally["y_treated"] - tally["y_control"] * _per(tally["n_treated"], tally["n_control"])


def _qini_derivatives(tally: Tally) -> dict[str, Floats | float]:
    control_mean, ratio = (_per(tally[column], tally["n_control"]) for column in ("y_control", "n_treated"))
    return {
        "n_control": control_mean * ratio,
        "n_treated": -control_mean,
        "y_control": -ratio,
        "y_treated": 1.0,
    }


def mean_uplift(tally: Tally) -> Floats:
    return _per(tally["y_treated"], tally["n_treated"]) - _per(tally["y_control"], tally["n_control"])


def _uplift_derivatives(tally: Tally) -> dict[str, Floats | float]:
    per_control, per_treated = _per(tally.x, tally["n_control"]), _per(tally.x, tally["n_treated"])
    control_mean, treated_mean = (
        _per(tally[f"y_{arm}"], tally[f"n_{arm}"]) for arm in ("control", "treated")
    )
    return {
        "n_control": treated_mean - control_mean + per_control * control_mean,
        "n_treated": treated_mean - control_mean - per_treated * treated_mean,
        "y_control": -per_control,
        "y_treated": per_treated,
    }


# The extra outcomes among the treated rows so far.
QINI = CurveFormula(_qini, _qini_derivatives)
# The extra outcomes if all rows so far were treated: their number times their difference in means. Money is
# read off this one.
UPLIFT = CurveFormula(lambda tally: tally.x * mean_uplift(tally), _uplift_derivatives)


@dataclass(frozen=True)
class Divisor:
    """It is on the scale of `area`. Its gradient, by the totals, waits until an interval needs it."""

    value: float
    gradient: Callable[[], Floats]


@dataclass(frozen=True)
class Convention:
    formula: CurveFormula
    definition: str
    needs_binary: bool
    divisor_of: Callable[[Tally], Divisor] | None  # None where the area stands as it is.

    def divisor(self, totals: Tally, is_binary: bool) -> Divisor | None:
        if self.needs_binary and not is_binary:
            raise Undefined("the outcome is not 0/1; for amounts use the unscaled Qini")
        return self.divisor_of(totals) if self.divisor_of else None


def _ideal_area(totals: Tally, formula: CurveFormula, places: list[list[int]]) -> Divisor:
    """Return the area of a ranking that knows every outcome. `places[outcome][arm]` is a row's tie group."""
    weights, responders = totals.sums[..., 0].tolist()
    sums = np.zeros((2, 2, 4))
    for arm in range(2):
        sums[0, arm, places[0][arm]] = max(weights[arm] - responders[arm], 0)
        sums[:, arm, places[1][arm]] = responders[arm]
    ideal = Tally.from_groups(totals.columns, sums)
    value = area([ideal], formula)[0]
    if value <= _ROUNDING * sum(responders) / sum(weights):
        raise Undefined(
            "even a ranking that knew every outcome would enclose no area"
            if any(responders)
            else "nobody responded"
        )

    def gradient() -> Floats:
        group, arms = np.array(places), np.arange(2)
        by_group = area_gradient(ideal, formula)[1]
        by_weight = by_group[0, arms, group[0]]
        return np.array([by_weight, by_group[:, arms, group[1]].sum(axis=0) - by_weight])[..., None]

    return Divisor(value, gradient)


def _optimum(totals: Tally) -> Divisor:
    return _ideal_area(totals, QINI, [[1, 1], [2, 0]])


def _perfect_uplift(totals: Tally) -> Divisor:
    treated = totals["n_treated"][0]
    controls_first = totals["y_control"][0] - (treated - totals["y_treated"][0]) > _ROUNDING * treated
    return _ideal_area(totals, UPLIFT, [[1, 3], [2, 0]] if controls_first else [[1, 2], [3, 0]])


def _effect(totals: Tally) -> Divisor:
    """Return the Qini curve's last height over the whole weight."""
    height, weight = float(QINI.height(totals)[0]), float(totals.x[0])
    effect = height / weight if abs(height) > _ROUNDING * abs(totals["y_treated"][0]) else 0.0
    return Divisor(effect, lambda: totals.laid_out({"n": -effect, **QINI.derivatives(totals)}) / weight)


def _zero_downlift(totals: Tally) -> Divisor:
    effect = _effect(totals)
    if not 0 < effect.value < 1:
        raise Undefined("the overall effect is not positive")
    return Divisor(effect.value * (1 - effect.value) / 2, lambda: (0.5 - effect.value) * effect.gradient())


def _overall_effect(totals: Tally) -> Divisor:
    effect = _effect(totals)
    if effect.value == 0:
        raise Undefined("the overall effect is zero")
    return Divisor(abs(effect.value), lambda: np.sign(effect.value) * effect.gradient())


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


def area_integrals(is_binary: bool) -> dict[str, Integral]:
    """Return what a coarsened tally must sum exactly, for `Coefficients`."""
    return {"qini": QINI.twice_area_under} | ({"uplift": UPLIFT.twice_area_under} if is_binary else {})


@dataclass(frozen=True)
class Divisors:
    """Those that all models on the same rows share."""

    defined: list[str]  # The conventions that have one, in the order of the family.
    family: Linearized | None
    undefined: dict[str, Estimate]

    @classmethod
    def of(cls, curves: Ranked) -> "Divisors":
        totals, defined, undefined = curves.tally.points([-1]), {}, {}
        for name, convention in CONVENTIONS.items():
            try:
                if divisor := convention.divisor(totals, curves.cells.placement.rows.is_binary):
                    defined[name] = divisor
            except Undefined as reason:
                undefined[name] = Estimate.undefined(str(reason))
        values = np.array([divisor.value for divisor in defined.values()])
        gradients = np.array([divisor.gradient() for divisor in defined.values()])
        return cls(
            list(defined), Linearized.of(curves.totals, values, gradients) if defined else None, undefined
        )


@dataclass(frozen=True)
class Coefficients:
    areas: dict[CurveFormula, Linearized]
    divisors: Divisors
    # Each area plus its divisor. Its variance, less theirs, is twice the covariance that Fieller needs.
    sums: Linearized | None

    @classmethod
    def of(cls, curves: Ranked, divisors: Divisors) -> "Coefficients":
        areas = {
            formula: area_of(curves, name, formula)
            for name, formula in (("qini", QINI), ("uplift", UPLIFT))
            if name in curves.integrals
        }
        tops = [areas[CONVENTIONS[name].formula] for name in divisors.defined]
        return cls(
            areas, divisors, None if divisors.family is None else Linearized.stack(tops) + divisors.family
        )

    def declare(self, statistics: Statistics) -> None:
        statistics.alone += self.areas.values()
        if self.sums is not None and self.divisors.family is not None:
            statistics.alone.append(self.divisors.family)
            statistics.plain.append(self.sums)

    def estimates(self, moments: Moments) -> tuple[dict[str, Estimate], float]:
        """Return each convention's coefficient, and the p-value of the Qini area against a random ranking."""
        of_areas = {
            formula: moments.variance_function(
                statistic, tuned.QINI_AREA if formula is QINI else tuned.UPLIFT
            )
            for formula, statistic in self.areas.items()
        }
        qini, bottoms = self.areas[QINI].values, self.divisors.family
        estimates = self.divisors.undefined | {"unscaled": of_areas[QINI].intervals(qini)[0]}
        if bottoms is not None and self.sums is not None:
            of_bottoms, of_sums = (
                moments.variance_function(bottoms, tuned.UPLIFT),
                moments.variance(self.sums),
            )
            for place, name in enumerate(self.divisors.defined):
                formula, of_bottom = CONVENTIONS[name].formula, of_bottoms[place : place + 1]
                covariance = float(of_sums[place] - of_areas[formula].variance[0] - of_bottom.variance[0]) / 2
                top, bottom = self.areas[formula].value, float(bottoms.values[place])
                estimates[name] = fieller_interval(top, of_areas[formula], bottom, of_bottom, covariance)
        return estimates, of_areas[QINI].p_values(qini)[0]


def area_of(curves: Ranked, integral: str = "qini", formula: CurveFormula = QINI) -> Linearized:
    """Return the exact area, with the gradient of the coarsened tally."""
    value = formula.area_above_diagonal(float(curves.integrals[integral]), curves.tally)
    return Linearized.of(curves, value, area_gradient(curves.tally, formula)[1])
