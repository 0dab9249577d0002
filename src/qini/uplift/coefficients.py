"""Every convention's coefficient for a model, with its interval."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import area_gradient
from qini.core.influence import Spread, Statistic, cells_of
from qini.core.intervals import Noise, interval, ratio_interval
from qini.core.results import Estimate
from qini.core.tally import Tally
from qini.data.experiment import Experiment
from qini.uplift.conventions import CONVENTIONS, Undefined
from qini.uplift.heights import QINI


@dataclass(frozen=True)
class _Divisor:
    statistic: Statistic
    noise: Noise


class Coefficients:
    """Holds the divisors, which all models on the same rows share."""

    def __init__(self, experiment: Experiment, totals: Tally, spread: Spread) -> None:
        self._experiment, self._spread = experiment, spread
        self._divisors: dict[str, _Divisor] = {}
        self._undefined: dict[str, Estimate] = {}
        rows = experiment.rows
        arms = rows.arm.astype(np.intp)
        for name, convention in CONVENTIONS.items():
            try:
                if divisor := convention.divisor(totals, rows.is_binary):
                    statistic = Statistic.of(divisor.value, divisor.gradient(), rows, arms)
                    self._divisors[name] = _Divisor(statistic, statistic.noise(spread))
            except Undefined as reason:
                self._undefined[name] = Estimate.undefined(str(reason))

    def of(self, tally: Tally, group: Array) -> tuple[dict[str, Estimate], Statistic, Noise]:
        """Estimates by convention; then the unscaled Qini, on which models are tested, and its noise."""
        rows = self._experiment.rows
        cells = cells_of(rows, group, tally.groups)
        defined = {name: kind.height for name, kind in CONVENTIONS.items() if name not in self._undefined}
        areas = {
            height: Statistic.of(*area_gradient(tally, height), rows, cells) for height in {*defined.values()}
        }
        noises = {height: area.noise(self._spread) for height, area in areas.items()}
        estimates = self._undefined | {
            name: self._estimate(areas[height], noises[height], self._divisors.get(name))
            for name, height in defined.items()
        }
        return estimates, areas[QINI], noises[QINI]

    def _estimate(self, area: Statistic, noise: Noise, divisor: _Divisor | None) -> Estimate:
        if divisor is None:
            return interval(area.value, noise).times(self._experiment.outcome_unit)
        below = divisor.statistic
        return ratio_interval(area.value, noise, below.value, divisor.noise, area.covariance(below))
