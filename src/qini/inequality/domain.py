"""One column in one set of rows: its measures, each with its totals by sampling unit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from qini.core.arrays import Array
from qini.core.concentration import Lineup, mean_of
from qini.core.design import Caution, Design
from qini.core.errors import Undefined
from qini.core.intervals import Z, interval
from qini.core.linearized import Linearized
from qini.core.results import Estimate
from qini.core.tally import Rows
from qini.inequality import indexes
from qini.inequality.indexes import Incomes, Index, check_mean
from qini.inequality.lorenz import RATIOS, Lorenz, check_bottom

CAUTION = Caution(padding=2.0, drift=1.25)
DECILES = [round(tenth / 10, 1) for tenth in range(1, 10)]

# A measure either has influences, or stands as it is.
Measured = Linearized | Estimate


@dataclass(frozen=True)
class Wanted:
    alpha: float
    epsilon: float
    top: list[float]
    rank_by: Array | None
    category: Array | None


class Domain:
    def __init__(
        self, rows: Rows, design: Design, members: Array | None = None, ranked: "Domain | None" = None
    ) -> None:
        """`ranked` holds the same people for the concentration index, if these rows cannot."""
        self.lorenz = Lorenz.of(rows if members is None else rows.take(members))
        self.lineup = self.lorenz.lineup
        # Every influence below is in rising order of value.
        self.members = self.lineup.order if members is None else members.take(self.lineup.order)
        self.part, self._ranked = design.part(self.members), ranked

    def holding(self, measure: str) -> "Domain":
        """The domain whose units the measure's totals are of."""
        return self._ranked if self._ranked and measure == "concentration_index" else self

    @cached_property
    def incomes(self) -> Incomes:
        return Incomes.of(self.lineup.rows)

    @cached_property
    def has_sure_mean(self) -> bool:
        """Where debts could cancel the total, a share of it could be anything."""
        return bool(self.lineup.rows.value[0] >= 0 or (self.estimate(self._mean).low or 0) > 0)

    def measures(self, wanted: Wanted) -> Iterator[tuple[str, Measured]]:
        """One at a time, so that only one's totals need be in memory."""
        makers: dict[str, Callable[[], Measured]] = {
            "mean": lambda: self._mean,
            "gini": self.gini,
            "theil": lambda: self.summed(indexes.generalized_entropy(self.incomes, 1)),
            "mean_log_deviation": lambda: self.summed(indexes.generalized_entropy(self.incomes, 0)),
            "generalized_entropy": lambda: self.summed(
                indexes.generalized_entropy(self.incomes, wanted.alpha)
            ),
            "atkinson": lambda: self.summed(indexes.atkinson(self.incomes, wanted.epsilon)),
            "hoover": lambda: self.summed(indexes.hoover(self.incomes)),
        }
        makers |= {name: partial(self._ratio, *cuts) for name, cuts in RATIOS.items()}
        makers |= {f"top {top:g}": partial(self._top_share, top) for top in wanted.top}
        makers |= {f"bottom {cut:g}": partial(self._share_below, cut, smooth=True) for cut in DECILES}
        if wanted.rank_by is not None:
            makers["concentration_index"] = partial((self._ranked or self)._concentration, wanted.rank_by)
        if wanted.category is not None:
            makers["entropy"] = partial(self._entropy, wanted.category, normalized=False)
            makers["normalized_entropy"] = partial(self._entropy, wanted.category, normalized=True)
        return ((name, attempt(make)) for name, make in makers.items())

    def estimate(self, measured: Measured) -> Estimate:
        if isinstance(measured, Estimate):
            return measured
        if self.part.count < 2:
            return Estimate(measured.value, None, None, None)
        with np.errstate(all="ignore"):
            estimate = interval(measured.value, self.part.noise(measured.influence, CAUTION))
        return estimate if math.isfinite(estimate.high or 0) else Estimate(measured.value, None, None, None)

    def summed(self, index: Index) -> Measured:
        if math.isinf(index.value):
            cause = "some values are zero" if self.incomes.least == 0 else "its powers overflow"
            raise Undefined(f"it is infinite, because {cause}")
        if index.terms is None:
            return Estimate(index.value, None, None, None)
        totals = self.part.totals(index.terms * self.lineup.rows.shares)
        totals -= np.array([index.centre, index.elasticity / self._mean.value]) @ self._people_and_income
        return Linearized(index.value, totals)

    @cached_property
    def _mean(self) -> Linearized:
        return self.part.summed(mean_of(self.lineup.rows))

    @cached_property
    def _people_and_income(self) -> Array:
        return np.array([self.part.totals(self.lineup.rows.shares), self._mean.influence])

    def _share_below(self, cut: float, *, smooth: bool = False) -> Linearized:
        share = float(self.lorenz.shares_below(np.array([cut]))[0])
        quantile, below = self.lorenz.quantile(cut, smooth=smooth)
        rows, mean = self.lineup.rows, self._mean
        # A row's derivative is (min(x - q, 0) + cut q - share x) / total. The shorter side of the
        # quantile q gives the first term, since the two sides add up to x - q.
        side = slice(below) if cut <= 0.5 else slice(below, None)
        gaps = (rows.value[side] - quantile) * rows.shares[side]
        totals = self.part.totals(gaps, side)
        by_people, by_income = cut * quantile - share * mean.value, -share
        if cut > 0.5:
            totals *= -1
            by_people, by_income = by_people + mean.value - quantile, by_income + 1
        totals += np.array([by_people, by_income]) @ self._people_and_income
        totals /= mean.value
        return Linearized(share, totals)

    def gini(self) -> Linearized:
        return self._over_mean(self.lineup.lead()).times(-1)  # the rows rise

    def _over_mean(self, lead: Linearized) -> Linearized:
        check_mean(self._mean.value, self.lineup.rows.value[0])
        return self.part.summed(lead) / self._mean

    def _top_share(self, top: float) -> Linearized:
        return self._share_below(1 - top).times(-1, plus=1)

    def _ratio(self, top: float, bottom: float) -> Linearized:
        poor = self._share_below(bottom)
        check_bottom(poor.value, bottom)
        return self._top_share(top) / poor

    def _concentration(self, rank_by: Array) -> Linearized:
        ranked = Lineup.of(rank_by.take(self.members), self.lineup.rows)
        return self._over_mean(ranked.unsorted(ranked.lead()))

    def _entropy(self, category: Array, *, normalized: bool) -> Estimate:
        own, shares = category.take(self.members), self.lineup.rows.shares
        counts = np.bincount(own, shares)
        value, surprise = indexes.shannon(counts)
        entropy = self.estimate(Linearized(value, self.part.totals((surprise.take(own) - value) * shares)))
        if entropy.low is not None and entropy.high is not None:
            # A sample's entropy falls short by a chi-square over 2n, which no derivative shows.
            freedom, people = np.count_nonzero(counts) - 1, self._people_and_income[0]
            shortfall = (freedom + Z * math.sqrt(2 * freedom) + 2) * self.part.powers(people)[0] / 2
            entropy = replace(entropy, high=entropy.high + float(shortfall))
        return entropy.times(1 / indexes.greatest_entropy(int(category.max()) + 1)) if normalized else entropy


def attempt(make: Callable[[], Measured]) -> Measured:
    try:
        return make()
    except Undefined as reason:
        return Estimate.undefined(str(reason))
