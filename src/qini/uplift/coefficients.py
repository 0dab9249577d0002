"""Every convention's coefficient for one model, with its interval."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import Height, area, area_gradient
from qini.core.errors import Undefined
from qini.core.influence import Squares
from qini.core.intervals import Noise, interval, ratio_interval
from qini.core.outline import Outline
from qini.core.results import Estimate
from qini.core.tally import Tally
from qini.uplift.conventions import CONVENTIONS, Divisor
from qini.uplift.heights import QINI


@dataclass(frozen=True)
class Area:
    value: float
    gradient: Array  # on the outline
    noise: Noise

    @classmethod
    def of(cls, tally: Tally, outline: Outline, height: Height) -> "Area":
        gradient = area_gradient(outline.tally, height)[1]
        return cls(area(tally.blocks(), height)[0], gradient, outline.cells.squares.noise(gradient))


def coefficients(tally: Tally, outline: Outline, unit: float) -> tuple[dict[str, Estimate], Area]:
    """Estimates by convention, and the Qini area on which models are tested."""
    areas = {QINI: Area.of(tally, outline, QINI)}
    estimates = {}
    for name, convention in CONVENTIONS.items():
        try:
            divisor = convention.divisor(tally.points([-1]), outline.cells.rows.is_binary)
        except Undefined as reason:
            estimates[name] = Estimate.undefined(str(reason))
            continue
        if convention.height not in areas:
            areas[convention.height] = Area.of(tally, outline, convention.height)
        top = areas[convention.height]
        if divisor is None:
            estimates[name] = interval(top.value, top.noise).times(unit)
        else:
            estimates[name] = _ratio(top, divisor, outline.cells.squares)
    return estimates, areas[QINI]


def _ratio(top: Area, divisor: Divisor, squares: Squares) -> Estimate:
    gradient = np.broadcast_to(divisor.gradient()[..., None], top.gradient.shape)
    covariance = squares.covariance(top.gradient, gradient)
    return ratio_interval(top.value, top.noise, divisor.value, squares.noise(gradient), covariance)
