"""What is read off the rows in rising order: the Gini, and shares of the total."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.concentration import TOTAL, Lineup, own_lead_and_mean
from qini.core.curve import area
from qini.core.errors import Undefined
from qini.core.linearized import Linearized
from qini.core.results import PICTURE_SHARES, Curve
from qini.core.tally import Rows
from qini.inequality.indexes import check_mean

# The top and the bottom share that each ratio compares.
RATIOS = {"palma": (0.1, 0.4), "s80_s20": (0.2, 0.2)}


# With less of the weight or the total than this outside one row, rounding swamps a correction.
_LEAST_REST = 1e-9


class Cut(NamedTuple):
    """Where a bottom fraction of people runs out."""

    share: float  # of the total, that they hold
    rows_below: int
    quantile: float  # the least value that the fraction reaches
    smooth_quantile: float  # climbing to it from the value before, across one row's weight, as in R's convey


@dataclass(frozen=True)
class Lorenz:
    lineup: Lineup

    @classmethod
    def of(cls, rows: Rows) -> "Lorenz":
        return cls(Lineup.of(-rows.value, rows))

    @classmethod
    def of_values(cls, rows: Rows) -> "Lorenz":
        """Quicker, where it does not matter which row is which."""
        return cls(Lineup.rising(rows)) if rows.weight is None else cls.of(rows)

    @cached_property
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
        tally, rows = self.lineup.tally, self.lineup.rows
        lead = own_lead_and_mean(rows)[0] if rows.weight is None else -2 * area(tally.blocks(), TOTAL)[0]
        return max(0.0, lead * float(tally.x[-1]) / self.total) * (tally.groups > 1)

    def shares_below(self, fractions: Array) -> Array:
        """A person who straddles a cut is split."""
        return self.lineup.tally.at(fractions).total[0] / self.total

    def curve(self, unit: float = 1.0, *, generalized: bool = False, is_last_use: bool = False) -> Curve:
        """On its last use, the tally's memory is taken over."""
        tally, values = self.lineup.tally, self.lineup.rows.value
        divisors = np.array([tally.x[-1], tally.x[-1] if generalized else self.total])[:, None]
        people, held = np.divide(tally.sums[:, 0], divisors, out=tally.sums[:, 0] if is_last_use else None)
        thresholds = (values if tally.groups == len(values) else values[self.lineup.last_places]) * unit
        if generalized:
            return Curve("generalized_lorenz", people, held * unit, thresholds)
        return Curve("lorenz", people, held, thresholds)

    def sampled(self) -> Curve | None:
        """For a picture, if there is a total to have shares of."""
        with suppress(Undefined):
            return Curve.sampled("lorenz", PICTURE_SHARES, self.shares_below(PICTURE_SHARES))
        return None

    def cuts(self, fractions: list[float]) -> dict[float, Cut]:
        rows, last_places, wanted = self.lineup.rows, self.lineup.last_places, np.array(fractions)
        group, part = self.lineup.tally.locate(wanted)
        first, stop = np.where(group, last_places[group - 1] + 1, 0), last_places[group] + 1
        tied = (
            stop - first
            if rows.counts is None
            else [rows.count(slice(*own)) for own in zip(first, stop, strict=True)]
        )
        value, before = rows.value[first], rows.value[np.maximum(first - 1, 0)]
        smooth = before + np.minimum(1, part * tied) * (value - before)
        figures = (own.tolist() for own in (self.shares_below(wanted), first, value, smooth))
        return dict(zip(fractions, map(Cut, *figures), strict=True))

    def jackknife_gini(self) -> float:
        """Corrected for bias by leaving out each row in turn, without sorting again."""
        gini, rows = self.gini, self.lineup.rows
        count, alike = rows.count(), 1 if rows.alike is None else rows.alike
        people = rows.shares / alike
        income = people * rows.value / self.lineup.mean.value
        rest = (1 - people) * (1 - income)
        if count < 2 or rest.min() < _LEAST_REST:
            raise Undefined("leaving out one row can leave almost no weight, or no positive total")
        without = (gini.value * (1 - people - income) - gini.influence / alike) / rest
        return gini.value - (count - 1) / count * float((alike * (without - gini.value)).sum())


def sample_correction(rows: Rows) -> float:
    """n / (n - 1), in the form that does not depend on the scale of any weights."""
    alike = (
        1 / len(rows)
        if rows.weight is None
        else dot(rows.shares, rows.shares / (1 if rows.alike is None else rows.alike))
    )
    if alike > 1 - _LEAST_REST:
        raise Undefined("one row holds all the weight or nearly, so there is no sample size to correct for")
    return float(1 / (1 - alike))


def check_bottom(share: float, fraction: float) -> None:
    if share <= 0:
        raise Undefined(f"the bottom {fraction:.0%} have no positive total")
