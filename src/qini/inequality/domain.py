"""One column in one set of rows: its measures, each with its totals by sampling unit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from qini.core.arrays import Array
from qini.core.concentration import Lineup, mean_of
from qini.core.design import FEWEST_UNITS, Caution, Design
from qini.core.errors import Undefined
from qini.core.intervals import Z, interval
from qini.core.linearized import Linearized
from qini.core.results import Estimate
from qini.core.sort import number_values
from qini.core.tally import Rows
from qini.inequality import indexes
from qini.inequality.indexes import Incomes, Index, check_mean
from qini.inequality.lorenz import RATIOS, Cut, Lorenz, check_bottom

CAUTION = Caution(padding=2.0, drift=1.25)
_FEWEST_ROWS = 10  # for any interval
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

    @cached_property
    def categories(self) -> int:
        return 0 if self.category is None else int(self.category.max()) + 1

    @cached_property
    def fractions(self) -> list[float]:
        """Of people, from the bottom, at which a share is read."""
        ratios = [cut for top, bottom in RATIOS.values() for cut in (1 - top, bottom)]
        return sorted({*DECILES, *ratios, *(1 - top for top in self.top)})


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
        value = self.lineup.rows.value
        return Incomes.of(self.lineup.rows, float(value[0]), float(value[-1]))

    @cached_property
    def effective_units(self) -> tuple[float, float]:
        """How many equal units the weight is worth, and how many the total is."""
        people, excess = self._people_and_income
        held = people * self._mean.value
        held += excess
        count = self.part.effective_count(people)
        return count, self.part.effective_count(np.abs(held, out=held)) or count

    @cached_property
    def has_intervals(self) -> bool:
        return min(self.effective_units) >= FEWEST_UNITS and self.lineup.rows.count() >= _FEWEST_ROWS

    @cached_property
    def has_sure_mean(self) -> bool:
        """Where debts could cancel the total, a share of it could be anything."""
        return bool(self.lineup.rows.value[0] >= 0 or (self._interval(self._mean).low or 0) > 0)

    def measures(self, wanted: Wanted) -> Iterator[tuple[str, Measured]]:
        """One at a time, so that only one's totals need be in memory."""
        cuts = cache(partial(self.lorenz.cuts, wanted.fractions))

        def below(fraction: float, *, smooth: bool = False) -> Linearized:
            return self._share_below(fraction, cuts()[fraction], smooth)

        def top_share(top: float) -> Linearized:
            return below(1 - top).times(-1, plus=1)

        def ratio(top: float, bottom: float) -> Linearized:
            check_bottom(cuts()[bottom].share, bottom)
            return top_share(top) / below(bottom)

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
        makers |= {name: partial(ratio, *fractions) for name, fractions in RATIOS.items()}
        makers |= {f"top {top:g}": partial(top_share, top) for top in wanted.top}
        makers |= {f"bottom {cut:g}": partial(below, cut, smooth=True) for cut in DECILES}
        if wanted.rank_by is not None:
            makers["concentration_index"] = partial((self._ranked or self)._concentration, wanted.rank_by)
        if (category := wanted.category) is not None:
            makers["entropy"] = entropy = cache(partial(self._entropy, category))
            makers["normalized_entropy"] = lambda: entropy().times(
                1 / indexes.greatest_entropy(wanted.categories)
            )
        return ((name, attempt(make)) for name, make in makers.items())

    def estimate(
        self, measured: Measured, *, is_relative: bool = True, twin: "Domain | None" = None
    ) -> Estimate:
        """`is_relative` if it rests on a share of the total. Its totals may be by the units of a `twin`."""
        if isinstance(measured, Estimate):
            return measured
        estimate = (twin or self)._interval(measured)
        # Both are worked out, so that an engine is asked everything at once.
        is_sure = (self.has_sure_mean or not is_relative) & self.has_intervals
        return estimate if is_sure else estimate.without_interval()

    def _interval(self, measured: Linearized) -> Estimate:
        if self.part.count < 2:
            return Estimate.bare(measured.value)
        with np.errstate(all="ignore"):
            noise = self.part.noise(measured.influence, CAUTION)
        return interval(measured.value, noise) if noise.is_moderate else Estimate.bare(measured.value)

    def summed(self, index: Index) -> Measured:
        if math.isinf(index.value):
            cause = "some values are zero" if self.incomes.least == 0 else "its powers overflow"
            raise Undefined(f"it is infinite, because {cause}")
        if index.terms is None:
            return Estimate.bare(index.value)
        totals = self.part.totals(index.terms * self.lineup.rows.shares)
        totals -= np.array([index.centre, index.elasticity / self._mean.value]) @ self._people_and_income
        return Linearized(index.value, totals)

    @cached_property
    def _mean(self) -> Linearized:
        return self.part.summed(mean_of(self.lineup.rows))

    @cached_property
    def _people_and_income(self) -> Array:
        return np.array([self.part.totals(self.lineup.rows.shares), self._mean.influence])

    def _share_below(self, cut: float, found: Cut, smooth: bool) -> Linearized:
        share, below = found.share, found.rows_below
        quantile = found.smooth_quantile if smooth else found.quantile
        rows, mean = self.lineup.rows, self._mean
        # A row's derivative is (min(x - q, 0) + cut q - share x) / total. The shorter side of the
        # quantile q gives the first term, since the two sides add up to x - q.
        side = slice(below) if cut <= 0.5 else slice(below, None)
        gaps = rows.value[side] - quantile if cut <= 0.5 else quantile - rows.value[side]
        gaps *= rows.shares[side]
        totals = self.part.totals(gaps, side)
        by_people, by_income = cut * quantile - share * mean.value, -share
        if cut > 0.5:
            by_people, by_income = by_people + mean.value - quantile, by_income + 1
        totals += np.array([by_people, by_income]) @ self._people_and_income
        totals /= mean.value
        return Linearized(share, totals)

    def gini(self) -> Linearized:
        return self._over_mean(self.lorenz.half_mean_difference)

    def _over_mean(self, lead: Linearized) -> Linearized:
        check_mean(self._mean.value, self.lineup.rows.value[0])
        return self.part.summed(lead) / self._mean

    def _concentration(self, rank_by: Array) -> Linearized:
        ranked = Lineup.of(rank_by.take(self.members), self.lineup.rows)
        return self._over_mean(ranked.unsorted(ranked.lead()))

    def _entropy(self, category: Array) -> Estimate:
        own, shares = number_values(category.take(self.members))[1], self.lineup.rows.shares
        counts = np.bincount(own, shares)
        value = indexes.shannon(counts)
        influence = (-indexes.log_of_shares(counts).take(own) - value) * shares
        entropy = self._interval(Linearized(value, self.part.totals(influence)))
        people = self.effective_units[0]
        if entropy.high is None or people < FEWEST_UNITS or self.lineup.rows.count() < _FEWEST_ROWS:
            return entropy.without_interval()
        # A sample's entropy falls short by a chi-square over 2n, which no derivative shows.
        freedom = len(counts) - 1
        return replace(entropy, high=entropy.high + (freedom + Z * math.sqrt(2 * freedom) + 2) / people / 2)


def attempt(make: Callable[[], Measured]) -> Measured:
    try:
        return make()
    except Undefined as reason:
        return Estimate.undefined(str(reason))
    except ArithmeticError:
        return Estimate.bare(math.inf)
