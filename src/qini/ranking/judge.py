"""Measures models on the same rows, and keeps their influences for pairing."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, extent
from qini.core.compare import Test, judge_gap
from qini.core.concentration import Lineup, mean_of
from qini.core.design import FEWEST_UNITS, Caution, Part
from qini.core.errors import Undefined
from qini.core.intervals import Noise, Z, interval
from qini.core.linearized import Linearized
from qini.core.results import PICTURE_SHARES, Curve, Estimate
from qini.core.tally import Rows
from qini.ranking.formulas import check_best_lead, greatest_separation, positive_total, rankable, roc_points
from qini.ranking.report import Model

_NOT_EVENTS = Estimate.undefined("the outcome is an amount, not two classes")
_CAUTION = Caution(padding=2.0, drift=0.25)
_NO_NOISE = 1e-24  # a variance this small is rounding error
_ENOUGH_UNITS = 30  # effective ones, for the normal distribution; with fewer, Student's
# The few events seen may all sit at one end of a ranking, as when a rare flag catches none. A Gini's
# variance is at least what this many would add at the other end.
_UNSEEN_EVENTS = 4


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
        self._has_noise = min(self._fewest, self._part.count) > 1
        self._is_delong = self._rows.is_binary and are_plain
        if self._is_delong and self._has_noise:
            # DeLong's variance is the one that takes the two classes for strata.
            self._by_class = self.design.by_class(self._rows.value).part()
        self.effective_units = float(self._fewest) if self._is_delong else self._units_that_differ()

    def model(self, name: str, ranked: Ranked, ratios: Ranked | None) -> Model:
        """`ratios` are loss ratios weighted by premium, and ranked by relativity."""
        ordered_gini, ordered_curve = (None, None) if ratios is None else self._ordered(ratios)
        try:
            lineup = Lineup.of(
                ranked.key, self._rankable if ranked.rows is self._rows else rankable(ranked.rows)
            )
            check_best_lead(self.best_lead.value)
        except Undefined as reason:
            undefined = Estimate.undefined(str(reason))
            return Model(undefined, undefined, undefined, undefined, ordered_gini, None, ordered_curve, None)
        lead = _lead(lineup, ranked.part)
        own = lead / self.best_lead
        self.ginis[name] = self._by_class.summed(own) if self._is_delong and self._has_noise else own
        gini = self._estimate(self.ginis[name], self._is_delong).within(-1, 1)
        tops = lineup.tally.at(np.linspace(0, 1, 801))
        if not self._rows.is_binary:
            raw, total = self._over_mean(lead, self._mean), tops.total[0] + self._mean.value * tops.x
            has_total = raw.reason is None and total[-1] > 0
            gains = Curve.sampled("gains", tops.x / tops.x[-1], total / total[-1]) if has_total else None
            return Model(gini, raw, _NOT_EVENTS, _NOT_EVENTS, ordered_gini, gains, ordered_curve, None)
        raw = self._estimate(own * self._mean.times(-1, plus=1)).within(-1, 1)
        ks = Estimate.bare(greatest_separation(lineup.tally.blocks(), lineup.rows))
        (false_rate, true_rate), rate = roc_points(tops), self._mean.value
        gains = Curve.sampled("gains", rate * true_rate + (1 - rate) * false_rate, true_rate)
        roc = Curve("roc", false_rate, true_rate, np.empty(0))
        return Model(gini, raw, gini.times(0.5, plus=0.5), ks, ordered_gini, gains, ordered_curve, roc)

    def _ordered(self, ratios: Ranked) -> tuple[Estimate, Curve | None]:
        lineup = Lineup.of(ratios.key, ratios.rows)
        gini = self._over_mean(_lead(lineup, ratios.part), ratios.part.summed(mean_of(ratios.rows)))
        above = lineup.tally.at(PICTURE_SHARES).total[0, ::-1]
        if gini.reason or above[0] <= 0:
            return gini, None
        return gini, Curve.sampled("ordered_lorenz", PICTURE_SHARES, 1 - above / above[0])

    def test(self, a: str, b: str) -> Test:
        if not self.ginis:
            return Estimate.undefined("the Gini is undefined"), 1.0
        gap = self.ginis[a] - self.ginis[b]
        if not self._has_noise:
            return Estimate.bare(gap.value), 1.0
        noise = self._noise(gap, self._is_delong)
        if noise.variance < _NO_NOISE and abs(gap.value) > 1e-9:
            # Perfect samples hide their noise. A Gini's variance is at most 1 over its rarer class.
            noise = Noise(0.0, 4 / min(self._fewest, self._part.count), 0.0)
        difference, p = judge_gap(gap.value, noise, variance_of_one=1e-4)
        return (
            (difference, p) if self.effective_units >= FEWEST_UNITS else (difference.without_interval(), 1.0)
        )

    @cached_property
    def _rankable(self) -> Rows:
        return rankable(self._rows)

    @cached_property
    def _mean(self) -> Linearized:
        return self._part.summed(mean_of(self._rows))

    @cached_property
    def best_lead(self) -> Linearized:
        if (outcomes := self._outcomes) is not None:
            return _lead(Lineup.of(outcomes.key, rankable(outcomes.rows)), outcomes.part)
        rate = self._part.summed(mean_of(self._rankable))
        return rate * rate.times(-1, plus=1)

    def _over_mean(self, lead: Linearized, mean: Linearized) -> Estimate:
        try:
            positive_total(mean.value)
        except Undefined as reason:
            return Estimate.undefined(str(reason))
        return self._estimate(lead / mean)

    def _units_that_differ(self) -> float:
        """The effective number that hold the outcomes above the least, or those below the greatest."""
        part, value, shares = self._part, self._rows.value.astype(float, copy=False), self._rows.shares
        return min(part.effective_count(part.totals(np.abs(value - end) * shares)) for end in extent(value))

    def _noise(self, statistic: Linearized, as_delong: bool) -> Noise:
        if as_delong:
            noise = Noise(self._by_class.variance(statistic.influence), 0.0, 0.0)
        else:
            noise = self._part.noise(statistic.influence, _CAUTION)
        is_few = FEWEST_UNITS <= self.effective_units < _ENOUGH_UNITS
        return replace(noise, freedom=self.effective_units - 1 if is_few else math.inf)

    def _estimate(self, statistic: Linearized, as_delong: bool = False) -> Estimate:
        if not self._has_noise:
            return Estimate.bare(statistic.value)
        noise = self._noise(statistic, as_delong)
        if noise.variance < _NO_NOISE and abs(statistic.value) > 1e-9:
            return Estimate.bare(statistic.value, 0.0)  # a perfect sample hides its noise
        if self.effective_units < FEWEST_UNITS:
            return Estimate.bare(statistic.value, math.sqrt(noise.variance))
        estimate = interval(statistic.value, noise)
        if noise.variance < _NO_NOISE:  # all scores are equal
            return estimate
        reach = Z * math.sqrt(_UNSEEN_EVENTS) / self._fewest
        return estimate.covering(statistic.value - reach, statistic.value + reach)


def _lead(lineup: Lineup, part: Part) -> Linearized:
    return part.summed(lineup.unsorted(lineup.lead()))
