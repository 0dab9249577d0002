"""Measures models on the same rows, and keeps their influences for pairing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array
from qini.core.compare import Test, judge_gap
from qini.core.concentration import Lineup, mean_of
from qini.core.design import Caution, Part
from qini.core.errors import Undefined
from qini.core.intervals import Noise, interval
from qini.core.linearized import Linearized
from qini.core.results import Curve, Estimate
from qini.core.tally import Rows
from qini.ranking.formulas import greatest_separation, positive_total, rankable, roc_points
from qini.ranking.report import Model

_NOT_EVENTS = Estimate.undefined("the outcome is an amount, not two classes")
_CAUTION = Caution(padding=2.0, drift=0.25)
_NO_NOISE = 1e-24  # a variance this small is rounding error


@dataclass(frozen=True)
class Ranked:
    """Rows with a key, and the part of the design that their influences are summed in."""

    key: Array
    rows: Rows
    part: Part


class Judge:
    def __init__(
        self, any_order: Ranked, outcomes: Ranked | None, rows: int, responses: int, are_plain: bool
    ) -> None:
        """`outcomes` is ranked by amounts, if it has them. Plain rows have neither weights nor clusters."""
        self.ginis: dict[str, Linearized] = {}
        self._rows, self._part, self._outcomes = any_order.rows, any_order.part, outcomes
        self.design = self._part.design
        self._fewest = min(responses, rows - responses * self._rows.is_binary)
        self._has_noise = self._fewest > 1
        self._is_delong = self._rows.is_binary and are_plain
        if self._is_delong and self._has_noise:
            # DeLong's variance is the one that takes the two classes for strata.
            self._by_class = self.design.by_class(self._rows.value).part()

    def model(self, name: str, ranked: Ranked, ordered_gini: Estimate | None) -> Model:
        try:
            lineup = Lineup.of(
                ranked.key, self._rankable if ranked.rows is self._rows else rankable(ranked.rows)
            )
        except Undefined as reason:
            undefined = Estimate.undefined(str(reason))
            return Model(undefined, undefined, undefined, undefined, ordered_gini, None, None)
        lead = _lead(lineup, ranked.part)
        self.ginis[name] = own = lead / self.best_lead
        gini = self._estimate(own, self._is_delong).within(-1, 1)
        tops = lineup.tally.at(np.linspace(0, 1, 801))
        if not self._rows.is_binary:
            raw, total = self._over_mean(lead, self._mean), tops.total[0]
            gains = None if raw.reason else Curve.sampled("gains", tops.x / tops.x[-1], total / total[-1])
            return Model(gini, raw, _NOT_EVENTS, _NOT_EVENTS, ordered_gini, gains, None)
        raw = self._estimate(own * self._mean.times(-1, plus=1)).within(-1, 1)
        ks = Estimate(greatest_separation(lineup.tally), None, None, None)
        (false_rate, true_rate), rate = roc_points(tops), self._mean.value
        gains = Curve.sampled("gains", rate * true_rate + (1 - rate) * false_rate, true_rate)
        roc = Curve("roc", false_rate, true_rate, np.empty(0))
        return Model(gini, raw, gini.times(0.5, plus=0.5), ks, ordered_gini, gains, roc)

    def ordered_gini(self, ratios: Ranked) -> Estimate:
        """Of loss ratios weighted by premium, and ranked by relativity."""
        lead = _lead(Lineup.of(ratios.key, ratios.rows), ratios.part)
        return self._over_mean(lead, ratios.part.summed(mean_of(ratios.rows)))

    def test(self, a: str, b: str) -> Test:
        if not self.ginis:
            return Estimate.undefined("the Gini is undefined"), 1.0
        gap = self.ginis[a] - self.ginis[b]
        if not self._has_noise:
            return Estimate(gap.value, None, None, None), 1.0
        noise = self._noise(gap, self._is_delong)
        if noise.variance < _NO_NOISE and abs(gap.value) > 1e-9:
            # Perfect samples hide their noise. A Gini's variance is at most 1 over its rarer class.
            noise = Noise(0.0, 4 / min(self._fewest, self._part.count), 0.0)
        return judge_gap(gap.value, noise, variance_of_one=1e-4)

    @cached_property
    def _rankable(self) -> Rows:
        return rankable(self._rows)

    @cached_property
    def _mean(self) -> Linearized:
        return self._part.summed(mean_of(self._rows))

    @cached_property
    def best_lead(self) -> Linearized:
        if (outcomes := self._outcomes) is not None:
            return _lead(Lineup.of(outcomes.key, outcomes.rows), outcomes.part)
        rate = self._part.summed(mean_of(self._rankable))
        return rate * rate.times(-1, plus=1)

    def _over_mean(self, lead: Linearized, mean: Linearized) -> Estimate:
        try:
            positive_total(mean.value)
        except Undefined as reason:
            return Estimate.undefined(str(reason))
        return self._estimate(lead / mean)

    def _noise(self, statistic: Linearized, as_delong: bool) -> Noise:
        if as_delong:
            return Noise(self._by_class.variance(self._by_class.totals(statistic.influence)), 0.0, 0.0)
        return self._part.noise(statistic.influence, _CAUTION)

    def _estimate(self, statistic: Linearized, as_delong: bool = False) -> Estimate:
        if not self._has_noise:
            return Estimate(statistic.value, None, None, None)
        noise = self._noise(statistic, as_delong)
        if noise.variance < _NO_NOISE and abs(statistic.value) > 1e-9:
            return Estimate(statistic.value, 0.0, None, None)  # a perfect sample hides its noise
        return interval(statistic.value, noise)


def _lead(lineup: Lineup, part: Part) -> Linearized:
    return part.summed(lineup.unsorted(lineup.lead()))
