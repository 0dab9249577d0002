"""Everything that is measured of one model, from one sort."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic
from qini.core.cuts import rises
from qini.core.intervals import interval
from qini.core.outline import Outline, Summand
from qini.core.results import Curve, Estimate
from qini.uplift.balance import CUTS
from qini.uplift.bands import STOPS, Bands
from qini.uplift.coefficients import Coefficients
from qini.uplift.heights import QINI
from qini.uplift.leaks import is_leaking
from qini.uplift.rate import Rate
from qini.uplift.views import Views
from qini.uplift.volumes import Volumes, score_percentiles, shares_to_try

_DRAWN_AT = np.arange(1, 21) / 20  # the bands' ends among them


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
    is_leaking: bool
    distinct_scores: int
    score_percentiles: list[float]
    qini_curve: Curve
    qini_band: Array


class Scorer:
    def __init__(self, views: Views) -> None:
        self._views, self._unit = views, views.unit
        self._coefficients = Coefficients(views.is_binary, self._unit)

    def measure(self, place: int, share: float | None) -> Measured:
        ranking, rate = self._views.ranking(place), Rate(self._views.effects)
        order, curves, gains, effects = ranking.order, ranking.curves, ranking.gains, ranking.effects
        summands: dict[int, dict[str, Summand]] = defaultdict(dict)
        summands[id(curves)] |= self._coefficients.summands()
        summands[id(effects)]["rate"] = rate.summand
        distinct = {id(view): view for view in (curves, gains, effects)}
        exact_at = np.array([share or 1.0])
        outlines = {key: Outline.of(order, view, summands[key], exact_at) for key, view in distinct.items()}

        fine = outlines[id(gains)].tally
        shares = shares_to_try(fine, share)
        merged = outlines[id(gains)].merged_around(np.concatenate([shares, _DRAWN_AT, CUTS]))
        qini_curve, qini_band = self._qini_picture(outlines[id(curves)], merged if curves is gains else None)
        rate_qini, autoc = (
            interval(own.value, own.noise).times(self._unit) for own in rate.statistics(outlines[id(effects)])
        )
        toc = rate.toc(outlines[id(effects)].tally.at(STOPS)) * self._unit
        return Measured(
            *self._coefficients.of(outlines[id(curves)]),
            rate_qini=rate_qini,
            autoc=autoc,
            toc={f"{stop:g}": float(height) for stop, height in zip(STOPS, toc, strict=True)},
            volumes=Volumes.of(order, ranking.widths, merged, fine, shares),
            distinct_scores=order.groups,
            score_percentiles=score_percentiles(order, outlines[id(gains)]),
            qini_curve=qini_curve,
            qini_band=qini_band,
            bands=Bands.of(ranking.score, merged, fine),
            is_unbalanced=ranking.lot.is_contradicted(merged),
            is_leaking=self._views.is_binary and is_leaking(outlines[id(curves)]),
        )

    def _qini_picture(self, outline: Outline, merged: Outline | None) -> tuple[Curve, Array]:
        """In extra outcomes among the experiment's treated rows."""
        tally, scale = outline.tally, outline.cells.rows.count() * self._unit
        heights = rises(merged or outline.merged_around(_DRAWN_AT), tally, QINI, 0 * _DRAWN_AT, _DRAWN_AT)
        with np.errstate(over="ignore", invalid="ignore"):
            ends = (
                scale * (heights.value - heights.noise.below()),
                scale * (heights.value + heights.noise.above()),
            )
            curve = Curve.sampled("qini", tally.x / tally.x[-1], QINI.at(tally) / tally.x[-1] * scale)
        return curve, np.pad([_DRAWN_AT, *ends], [(0, 0), (1, 0)])

    def qini_area(self, place: int) -> Statistic:
        ranking = self._views.ranking(place)
        outline = Outline.of(ranking.order, ranking.curves, self._coefficients.summands(), np.ones(1))
        return self._coefficients.areas(outline)[QINI]
