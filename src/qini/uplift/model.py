"""One model's statistics, and what a report says of them once their variances are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Mask
from qini.core.linearized import Linearized
from qini.core.moments import Moments, Statistics
from qini.core.ranked import Ranked
from qini.core.results import Binned, Curve, Estimate
from qini.uplift.checklist import checklist
from qini.uplift.coefficients import NORMALIZATIONS, QINI, Coefficients, Divisors
from qini.uplift.diagnostics import BALANCE_CUTS, BalanceTest, is_leaking
from qini.uplift.estimators import (
    BAND_STARTS,
    BAND_STOPS,
    DRAWN_AT,
    TOO_THIN,
    Bands,
    CutOffs,
    Forms,
    has_both_arms,
    qini_heights,
    score_percentiles,
    shares_to_try,
)
from qini.uplift.experiment import Experiment
from qini.uplift.rate import Rate
from qini.uplift.report import Band, Check, Model, Plan


@dataclass(frozen=True)
class ModelStatistics:
    tallies: Forms[Ranked]
    coefficients: Coefficients
    rates: Linearized  # RATE Qini and AUTOC
    toc: Floats  # at the end of each band
    cut_offs: CutOffs
    bands: Bands
    qini_heights: Linearized
    balance: BalanceTest
    is_leaking: bool

    @classmethod
    def of(
        cls, experiment: Experiment[Any], tallies: Forms[Ranked], divisors: Divisors, share: float | None
    ) -> "ModelStatistics":
        residuals, curves, rate = tallies.residualized, tallies.curves, Rate(experiment.aipw)
        shares = shares_to_try(residuals.tally, share)
        merged = residuals.merged_around(np.concatenate([shares, DRAWN_AT, BALANCE_CUTS]))
        return cls(
            tallies=tallies,
            coefficients=Coefficients.of(curves, divisors),
            rates=rate.statistics(tallies.scored),
            toc=rate.toc(tallies.scored.tally.at(BAND_STOPS)),
            cut_offs=CutOffs.of(merged, residuals, shares),
            bands=Bands.of(merged, residuals),
            qini_heights=qini_heights(
                merged if curves is residuals else curves.merged_around(DRAWN_AT), curves.tally
            ),
            balance=BalanceTest.of(experiment, merged, tallies.scored),
            is_leaking=is_leaking(curves),
        )

    def declare(self, statistics: Statistics) -> None:
        self.coefficients.declare(statistics)
        statistics.alone.append(self.rates)
        statistics.joint.append(self.cut_offs.gains)
        for family in (self.cut_offs.gains, self.qini_heights, self.balance.residuals):
            statistics.coarse += [gradient.cells for gradient in family.terms]

    def model(self, moments: Moments, plans: tuple[Plan, list[Plan]], more_checks: dict[str, Check]) -> Model:
        coefficients, p_value = self.coefficients.estimates(moments)
        rate_qini, autoc = moments.variance_function(self.rates, tuned.UPLIFT).intervals(self.rates.values)
        usable, fine = has_both_arms(self.bands.uplifts, 1.0, moments), self.tallies.residualized
        assert fine.groups is not None
        curve, band = self._qini_picture(moments, int(fine.groups.row_counts[-1]))
        return Model(
            qini={normalization: coefficients[normalization] for normalization in NORMALIZATIONS},
            uplift_auc=coefficients["uplift_auc"],
            rate_qini=rate_qini,
            autoc=autoc,
            toc={
                f"{stop:g}": height
                for stop, height in zip(BAND_STOPS.tolist(), self.toc.tolist(), strict=True)
            },
            p_value=p_value,
            best_plan=plans[0],
            plans=plans[1],
            bands=self._listed_bands(moments, usable),
            checks=checklist(self.bands, usable, moments) | more_checks,
            distinct_scores=fine.groups.distinct,
            score_percentiles=score_percentiles(fine),
            qini_curve=curve,
            qini_band=band,
        )

    def binned(self, unscaled_qini: Estimate) -> Binned | None:
        """Return how far an engine's bins can move the unscaled Qini, if it made any."""
        curves = self.tallies.curves
        if curves.bins is None:
            return None
        arms = curves.tally.by_arm("n")[:, -1]
        steps = (arms[1] / arms / arms.sum()) ** 2 @ curves.cells.sums("y", "y")
        return Binned.of(len(curves.bins.shares), curves.bins.order_error(steps), unscaled_qini)

    def _listed_bands(self, moments: Moments, usable: Mask) -> list[Band]:
        bands = self.bands
        uplifts = moments.variance_function(bands.uplifts, tuned.UPLIFT).intervals(bands.uplifts.values)
        figures = np.column_stack([BAND_STARTS, BAND_STOPS, bands.mean_scores, bands.treated_shares]).tolist()
        return [
            Band(start, stop, score, treated, uplift if is_usable else Estimate.undefined(TOO_THIN))
            for (start, stop, score, treated), uplift, is_usable in zip(figures, uplifts, usable, strict=True)
        ]

    def _qini_picture(self, moments: Moments, rows: int) -> tuple[Curve, Floats]:
        """Return the curve and its band, in extra outcomes among the experiment's treated rows."""
        tally, heights = self.tallies.curves.tally, self.qini_heights.values
        function = moments.variance_function(self.qini_heights, tuned.UPLIFT)
        ends = rows * (heights - function.below()), rows * (heights + function.above())
        curve = Curve.sampled("qini", tally.x / tally.x[-1], QINI.height(tally) / tally.x[-1] * rows)
        return curve, np.hstack([np.zeros((3, 1)), [DRAWN_AT, *ends]])
