"""A ranking's Gini and its relatives, as functions of a tally.

The raw Gini is twice the area between the gains curve and the diagonal. The normalized one divides that by a
perfect ranking's, and for two classes it is 2 AUC - 1 (Hand and Till 2001).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qini.core.arrays import Floats, Vector
from qini.core.curves import binning_error, half_mean_difference
from qini.core.errors import Undefined, attempt
from qini.core.linearized import Linearized, mean, total
from qini.core.ranked import Ranked
from qini.core.results import PICTURE_SHARES, Curve
from qini.core.tally import Rows, Tally

SAME_RELATIVITY = 2e-15  # Relativities this close were made unequal by rounding in the division, and tie.

_LIGHT = 1e-4  # A class with less of the weight than this would lose digits in a running sum.
_PICTURE_POINTS = np.linspace(0, 1, 801)


@dataclass(frozen=True)
class Outcomes:
    """What all models on the same rows share."""

    mean: Linearized
    perfect: Linearized | Undefined  # A perfect ranking's half mean difference.
    # The weight; then the outcomes' totals above their least value, and below their greatest.
    sizes: Linearized

    @classmethod
    def of_events(cls, ranked: Ranked, class_factors: tuple[float, float], are_alike: bool) -> "Outcomes":
        """`class_factors` are what the weights of the non-events and of the events were multiplied by."""
        weight, events = total(ranked, "n"), total(ranked, "y")
        rate, others = mean(ranked), weight - events

        def perfect() -> Linearized:
            check_outcomes_differ(0, not are_alike, is_binary=True)
            check_perfect_ranking(rate.value * (1 - rate.value))
            return rate * (1 - rate)

        true_events = events * (1 / class_factors[1])
        true_rate = true_events / (true_events + others * (1 / class_factors[0]))
        return cls(true_rate, attempt(perfect), Linearized.stack([weight, events, others]))

    @classmethod
    def of_amounts(cls, by_outcome: Ranked, centre: float, least: float, most: float) -> "Outcomes":
        """The tally is of the amounts less `centre`, which is their mean."""
        weight, excess = total(by_outcome, "n"), total(by_outcome, "y")

        def perfect() -> Linearized:
            check_outcomes_differ(least, most, is_binary=False)
            difference = half_mean_difference(by_outcome)
            check_perfect_ranking(difference.value)
            return difference

        spans = [excess - weight * (least - centre), weight * (most - centre) - excess]
        return cls(mean(by_outcome).chained(centre, 1), attempt(perfect), Linearized.stack([weight, *spans]))


@dataclass(frozen=True)
class ModelStatistics:
    gini: Linearized
    raw_gini: Linearized | Undefined
    ks: float | None
    gains_curve: Curve | None
    roc_curve: Curve | None
    binning: tuple[int, float] | None  # An engine's number of bins, and how far they can move the Gini.

    @cached_property
    def ginis(self) -> Linearized:
        """The Gini, and the raw one if it is defined. As one family they share a walk over the rows."""
        return (
            self.gini
            if isinstance(self.raw_gini, Undefined)
            else Linearized.stack([self.gini, self.raw_gini])
        )

    @classmethod
    def of(cls, ranked: Ranked, outcomes: Outcomes) -> "ModelStatistics":
        if isinstance(outcomes.perfect, Undefined):
            raise outcomes.perfect
        tally, difference, average = ranked.tally, half_mean_difference(ranked), outcomes.mean
        gini, tops = difference / outcomes.perfect, tally.at(_PICTURE_POINTS)
        bins = ranked.bins
        binning = None if bins is None else (len(bins.shares), binning_error(ranked) / outcomes.perfect.value)
        if ranked.cells.placement.rows.is_binary:
            false_rate, true_rate = roc_points(tops)
            people = average.value * true_rate + (1 - average.value) * false_rate
            ks = greatest_separation(tally.blocks(), tally.x[-1] - tally["y"][-1], tally["y"][-1])
            roc = Curve("roc", false_rate, true_rate, np.empty(0))
            return cls(
                gini, gini * (1 - average), ks, Curve.sampled("gains", people, true_rate), roc, binning
            )
        raw, held = attempt(lambda: over_mean(difference, average)), tops["y"] + average.value * tops.x
        has_total = isinstance(raw, Linearized) and held[-1] > 0
        gains = Curve.sampled("gains", tops.x / tops.x[-1], held / held[-1]) if has_total else None
        return cls(gini, raw, None, gains, None, binning)


def ordered_gini(by_relativity: Ranked) -> tuple[Linearized | Undefined, Curve | None]:
    """Return the ordered Gini and Lorenz curve (Frees, Meyers and Cummings 2011) of rows `per_premium`."""
    gini = attempt(lambda: over_mean(half_mean_difference(by_relativity), mean(by_relativity)))
    above = by_relativity.tally.at(PICTURE_SHARES)["y"][::-1]
    if isinstance(gini, Undefined) or above[0] <= 0:
        return gini, None
    return gini, Curve.sampled("ordered_lorenz", PICTURE_SHARES, 1 - above / above[0])


def per_premium(losses: Rows[Vector], premium: Vector) -> Rows[Vector]:
    """Return loss ratios weighted by premium. Against relativities, their Gini is the ordered one."""
    return Rows({"y": losses.y / premium}, premium if losses.weight is None else premium * losses.weight)


def with_classes_balanced(
    rows: Rows[Vector], others: float, events: float
) -> tuple[Rows[Vector], tuple[float, float]]:
    """Make a very light class as heavy as the other, given both weights, and return the factors too.

    No measure that is relative to a perfect ranking depends on a class's total weight.
    """
    if rows.weight is None or not 0 < min(others, events) <= _LIGHT * (others + events):
        return rows, (1.0, 1.0)
    factor = (1 - rows.y) / others + rows.y / events
    return replace(rows, weight=rows.weight * factor), (1 / others, 1 / events)


def roc_points(tally: Tally) -> tuple[Floats, Floats]:
    """Return the shares of the non-events and of the events above each cut."""
    hits = tally["y"]
    misses = np.maximum.accumulate(tally.x - hits)  # Rounding must not turn the curve back.
    return misses / misses[-1], hits / hits[-1]


def greatest_separation(pieces: Iterable[Tally], others: float, events: float) -> float:
    """Return the Kolmogorov-Smirnov statistic between two classes of these weights."""
    gaps = (piece["y"] / events - (piece.x - piece["y"]) / others for piece in pieces)
    return min(max(float(np.abs(gap).max()) for gap in gaps), 1.0)


def over_mean(difference: Linearized, average: Linearized) -> Linearized:
    check_total(average.value)
    return difference / average


def check_outcomes_differ(least: float, most: float, is_binary: bool) -> None:
    if least == most:
        raise Undefined("the outcome has only one class" if is_binary else "all outcomes are equal")


def check_perfect_ranking(difference: float) -> float:
    if difference <= 0:
        raise Undefined("all the weight, but for rounding, is on equal outcomes")
    return difference


def check_total(amount: float) -> float:
    if amount <= 0:
        raise Undefined("the outcomes have no positive total")
    return amount
