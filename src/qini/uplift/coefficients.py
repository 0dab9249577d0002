"""Every convention's coefficient for a model, with its interval."""

from functools import partial

from qini.core.arrays import Array
from qini.core.cells import Cells, Statistic
from qini.core.curve import Height, area_gradient, beyond_chord, twice_under
from qini.core.errors import Undefined
from qini.core.intervals import interval, ratio_interval
from qini.core.outline import Outline, Summand
from qini.core.results import Estimate
from qini.core.tally import Tally
from qini.uplift.conventions import CONVENTIONS
from qini.uplift.heights import QINI, UPLIFT


class Coefficients:
    """Keeps the divisors, which all models on the same rows share."""

    def __init__(self, arms: Cells, unit: float) -> None:
        self._arms, self._unit = arms, unit
        self._heights = {"qini": QINI} | ({"uplift": UPLIFT} if arms.rows.is_binary else {})
        self._divisors: dict[str, Statistic | None] = {}

    def summands(self) -> dict[str, Summand]:
        return {name: partial(_twice_under, height) for name, height in self._heights.items()}

    def of(self, outline: Outline) -> tuple[dict[str, Estimate], Statistic]:
        """Estimates by convention, and the Qini area on which models are tested."""
        areas = {height: _area(outline, name, height) for name, height in self._heights.items()}
        estimates = {}
        for name, convention in CONVENTIONS.items():
            try:
                bottom = self._divisor(name, outline.tally.points([-1]))
            except Undefined as reason:
                estimates[name] = Estimate.undefined(str(reason))
                continue
            top = areas[convention.height]
            if bottom is None:
                estimates[name] = interval(top.value, top.noise).times(self._unit)
            else:
                estimates[name] = ratio_interval(
                    top.value, top.noise, bottom.value, bottom.noise, top.covariance(bottom)
                )
        return estimates, areas[QINI]

    def qini_area(self, outline: Outline) -> Statistic:
        return _area(outline, "qini", QINI)

    def _divisor(self, name: str, totals: Tally) -> Statistic | None:
        if name not in self._divisors:
            divisor = CONVENTIONS[name].divisor(totals, self._arms.rows.is_binary)
            self._divisors[name] = divisor and Statistic(
                divisor.value, divisor.gradient()[..., None], self._arms
            )
        return self._divisors[name]


def _twice_under(height: Height, piece: Tally, _: Array) -> float:
    return twice_under(piece.x, height.at(piece))


def _area(outline: Outline, name: str, height: Height) -> Statistic:
    last = outline.tally.points([-1])
    value = beyond_chord(outline.sums[name], last.x[0], height.at(last)[0])
    return Statistic(value, area_gradient(outline.tally, height)[1], outline.cells)
