"""What is read off the rows in rising order: the Gini, and shares of the total."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.concentration import TOTAL, Lineup
from qini.core.curve import area
from qini.core.errors import Undefined
from qini.core.linearized import Linearized
from qini.core.results import Curve
from qini.core.tally import Rows
from qini.inequality.indexes import check_mean

# The top and the bottom share that each ratio compares.
RATIOS = {"palma": (0.1, 0.4), "s80_s20": (0.2, 0.2)}


@dataclass(frozen=True)
class Lorenz:
    lineup: Lineup

    @classmethod
    def of(cls, rows: Rows) -> "Lorenz":
        return cls(Lineup.of(-rows.value, rows))

    @property
    def total(self) -> float:
        """Raises `Undefined` unless it is positive: there are no shares of anything else."""
        tally = self.lineup.tally
        check_mean(tally.total[0, -1] / tally.x[-1], self.lineup.rows.value[0])
        return float(tally.total[0, -1])

    @cached_property
    def half_mean_difference(self) -> Linearized:
        return self.lineup.lead().times(-1)

    @cached_property
    def gini(self) -> Linearized:
        check_mean(self.lineup.mean.value, self.lineup.rows.value[0])
        return self.half_mean_difference / self.lineup.mean

    def gini_value(self) -> float:
        """Without the work of its influences."""
        tally = self.lineup.tally
        return max(0.0, -2 * area(tally.blocks(), TOTAL)[0] * float(tally.x[-1]) / self.total)

    def shares_below(self, fractions: Array) -> Array:
        """A person who straddles a cut is split."""
        return self.lineup.tally.at(fractions).total[0] / self.total

    def curve(self, name: str, divisor: float, unit: float) -> Curve:
        tally, values = self.lineup.tally, self.lineup.rows.value[self.lineup.last_places]
        return Curve(name, tally.x / tally.x[-1], tally.total[0] / divisor, values * unit)

    def sampled(self) -> Curve:
        shares = np.linspace(0, 1, 201)
        return Curve.sampled("lorenz", shares, self.shares_below(shares))

    def quantile(self, fraction: float, *, smooth: bool) -> tuple[float, int]:
        """The least value that the fraction reaches, and how many rows lie below it.

        `smooth` climbs to that value from the one before, across one row's weight, as R's convey does.
        """
        values, last_places = self.lineup.rows.value, self.lineup.last_places
        (group,), (part,) = self.lineup.tally.locate(np.array([fraction]))
        first = last_places[group - 1] + 1 if group else 0
        if not smooth or not group:
            return float(values[first]), first
        climbed = min(1, part * self.lineup.rows.count(slice(first, last_places[group] + 1)))
        return float(values[first - 1] + climbed * (values[first] - values[first - 1])), first

    def jackknife_gini(self) -> float:
        """Corrected for bias by leaving out each row in turn, without sorting again."""
        gini, rows = self.gini, self.lineup.rows
        count, alike = rows.count(), 1 if rows.alike is None else rows.alike
        people = rows.shares / alike
        income = people * rows.value / self.lineup.mean.value
        if count < 2 or people.max() >= 1 or income.max() >= 1 - 1e-13:
            raise Undefined("leaving out one row can leave no positive total")
        without = (gini.value * (1 - people - income) - gini.influence / alike) / (
            (1 - people) * (1 - income)
        )
        return gini.value - (count - 1) / count * float((alike * (without - gini.value)).sum())


def sample_correction(rows: Rows) -> float:
    """n / (n - 1), in the form that does not depend on the scale of any weights."""
    alike = (
        1 / len(rows)
        if rows.weight is None
        else dot(rows.shares, rows.shares / (1 if rows.alike is None else rows.alike))
    )
    if alike >= 1:
        raise Undefined("a single row cannot be corrected for the size of the sample")
    return float(1 / (1 - alike))


def check_bottom(share: float, fraction: float) -> None:
    if share <= 0:
        raise Undefined(f"the bottom {fraction:.0%} have no positive total")
