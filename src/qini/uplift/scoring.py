"""Everything that is measured of one model, from one sort."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic
from qini.core.intervals import interval
from qini.core.outline import Outline, Summand
from qini.core.results import Estimate
from qini.core.tally import Order
from qini.uplift.balance import is_unbalanced
from qini.uplift.bands import STOPS, Bands
from qini.uplift.coefficients import Coefficients
from qini.uplift.heights import QINI
from qini.uplift.rate import Rate
from qini.uplift.views import Views
from qini.uplift.volumes import Volumes, shares_to_try


@dataclass(frozen=True)
class Measured:
    coefficients: dict[str, Estimate]
    qini_area: Statistic
    rate_qini: Estimate
    autoc: Estimate
    toc: dict[str, float]
    volumes: Volumes
    bands: Bands
    is_unbalanced: bool


class Scorer:
    def __init__(self, views: Views) -> None:
        self._views, self._unit = views, views.experiment.outcome_unit
        self._coefficients = Coefficients(views.curves.is_binary, self._unit)

    def measure(self, score: Array, share: float | None) -> Measured:
        views, order, rate = self._views, Order.of(score), Rate(self._views.effects)
        curves, gains, effects = map(views.sampling, (views.curves, views.gains, views.effects.rows))
        summands: dict[int, dict[str, Summand]] = defaultdict(dict)
        summands[id(curves)] |= self._coefficients.summands()
        summands[id(effects)]["rate"] = rate.summand
        distinct = {id(view): view for view in (curves, gains, effects)}
        exact_at = np.array([share or 1.0])
        outlines = {key: Outline.of(order, view, summands[key], exact_at) for key, view in distinct.items()}

        fine = outlines[id(gains)].tally
        shares = shares_to_try(fine, share)
        merged = outlines[id(gains)].merged_around(np.append(shares, STOPS))
        rate_qini, autoc = (
            interval(own.value, own.noise).times(self._unit) for own in rate.statistics(outlines[id(effects)])
        )
        toc = rate.toc(outlines[id(effects)].tally.at(STOPS)) * self._unit
        return Measured(
            *self._coefficients.of(outlines[id(curves)]),
            rate_qini=rate_qini,
            autoc=autoc,
            toc={f"{stop:g}": float(height) for stop, height in zip(STOPS, toc, strict=True)},
            volumes=Volumes.of(order, merged, fine, shares),
            bands=Bands.of(score, merged, fine),
            is_unbalanced=views.experiment.propensity is None
            and is_unbalanced(merged, len(views.experiment.scores)),
        )

    def qini_area(self, score: Array) -> Statistic:
        sampling = self._views.sampling(self._views.curves)
        outline = Outline.of(Order.of(score), sampling, self._coefficients.summands(), np.ones(1))
        return self._coefficients.areas(outline)[QINI]
