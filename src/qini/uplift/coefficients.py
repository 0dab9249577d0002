"""Every convention's coefficient for a model, with its interval."""

from dataclasses import replace
from functools import partial

from qini.core.arrays import Array
from qini.core.cells import Statistic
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

    def __init__(self, is_binary: bool, unit: float) -> None:
        self._is_binary, self._unit = is_binary, unit
        self._heights = {"qini": QINI} | ({"uplift": UPLIFT} if is_binary else {})
        self._divisors: dict[str, Statistic | Estimate] = {}

    def summands(self) -> dict[str, Summand]:
        return {name: partial(_twice_under, height) for name, height in self._heights.items()}

    def areas(self, outline: Outline) -> dict[Height, Statistic]:
        last, each = outline.tally.points([-1]), []
        for name, height in self._heights.items():
            value = beyond_chord(outline.sums[name], last.x[0], height.at(last)[0])
            each.append((value, area_gradient(outline.tally, height)[1]))
        areas = dict(zip(self._heights.values(), Statistic.several(each, outline.cells), strict=True))
        return areas | {QINI: replace(areas[QINI], is_steady=True)}

    def of(self, outline: Outline) -> tuple[dict[str, Estimate], Statistic]:
        """Estimates by convention, and the Qini area on which models are tested."""
        self._divisors = self._divisors or _divisors(outline, self._is_binary)
        areas, estimates = self.areas(outline), {}
        for name, convention in CONVENTIONS.items():
            bottom = self._divisors.get(name)
            if isinstance(bottom, Estimate):
                estimates[name] = bottom
            elif bottom is None:
                estimates[name] = interval(areas[QINI].value, areas[QINI].noise).times(self._unit)
            else:
                top = areas[convention.height]
                estimates[name] = ratio_interval(
                    top.value, top.noise, bottom.value, bottom.noise, top.covariance(bottom)
                )
        return estimates, areas[QINI]


def _divisors(outline: Outline, is_binary: bool) -> dict[str, Statistic | Estimate]:
    """Each that a convention has, or why it is undefined."""
    undefined: dict[str, Statistic | Estimate] = {}
    defined = {}
    for name, convention in CONVENTIONS.items():
        try:
            if divisor := convention.divisor(outline.tally.points([-1]), is_binary):
                defined[name] = divisor.value, divisor.gradient()[..., None]
        except Undefined as reason:
            undefined[name] = Estimate.undefined(str(reason))
    statistics = Statistic.several(list(defined.values()), outline.cells.arms()) if defined else []
    return undefined | dict(zip(defined, statistics, strict=True))


def _twice_under(height: Height, piece: Tally, _: Array) -> float:
    return twice_under(piece.x, height.at(piece))
