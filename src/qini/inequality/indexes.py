"""The indexes that are averages over people, and so need no sort."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.errors import Undefined
from qini.core.tally import Rows

# A mean this small beside the largest debt is what rounding leaves of zero.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Index:
    """A row's influence is its share of the weight times `term - centre - elasticity * excess`."""

    value: float
    terms: Array | None = None  # None where the value is at a limit
    centre: float = 0.0
    elasticity: float = 0.0  # how much the value falls as the mean alone grows by a fraction


def check_mean(mean: float, least: float) -> float:
    if mean <= _ROUNDING * max(-least, 0):
        raise Undefined("all values are zero" if least == 0 else "negative values leave no positive total")
    return mean


@dataclass(frozen=True)
class Incomes:
    rows: Rows
    relative: Array  # to the mean
    least: float

    @classmethod
    def of(cls, rows: Rows) -> "Incomes":
        least, most = float(rows.value.min()), float(rows.value.max())
        mean = check_mean(least if least == most else rows.average(rows.value), least)
        return cls(rows, rows.value / mean, least / mean)

    @cached_property
    def excess(self) -> Array:
        return self.relative - 1

    @cached_property
    def logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.relative)

    def refuse_negatives(self) -> None:
        if self.least < 0:
            raise Undefined("some values are negative")


def entropy_terms(incomes: Incomes, alpha: float) -> Array:
    """Each row's part in the generalized entropy, in the form that is zero at the mean and never below."""
    if alpha == 2:
        return incomes.excess**2 / 2
    incomes.refuse_negatives()
    if alpha == 0:
        return incomes.excess - incomes.logs
    # Two forms of one function, each free of cancellation near its own limit. Zero has a log of -inf.
    with np.errstate(over="ignore", invalid="ignore"):
        if alpha < 0.5:
            return (np.expm1(alpha * incomes.logs) / alpha - incomes.excess) / (alpha - 1)
        terms = incomes.relative * entropy_slopes(incomes, alpha)
        terms -= incomes.excess
        terms /= alpha
    if incomes.least == 0:
        terms[incomes.relative == 0] = 1 / alpha
    return terms


def entropy_slopes(incomes: Incomes, alpha: float) -> Array:
    """The derivatives of `entropy_terms` by relative income."""
    if alpha == 2:
        return incomes.excess
    return incomes.logs if alpha == 1 else np.expm1((alpha - 1) * incomes.logs) / (alpha - 1)


def generalized_entropy(incomes: Incomes, alpha: float) -> Index:
    terms = entropy_terms(incomes, alpha)
    value = incomes.rows.average(terms)
    return Index(value, terms, value, alpha * value)


def atkinson(incomes: Incomes, epsilon: float) -> Index:
    incomes.refuse_negatives()
    if epsilon >= 1 and incomes.least == 0:
        return Index(1.0)
    if epsilon == 1:
        terms = incomes.logs
        centre = incomes.rows.average(terms)
        equivalent = math.exp(centre)
        scale = -equivalent
    else:
        # Powers are taken relative to the largest, which a strong aversion would otherwise overflow.
        terms = (1 - epsilon) * incomes.logs
        peak = float(terms.max())
        terms -= peak
        centre = incomes.rows.average(np.exp(terms, out=terms))
        equivalent = math.exp((peak + math.log(centre)) / (1 - epsilon))
        scale = equivalent / (centre * (epsilon - 1))
    return Index(max(0.0, 1 - equivalent), terms * scale, centre * scale, -equivalent)


def hoover(incomes: Incomes) -> Index:
    terms = np.maximum(incomes.excess, 0)
    value = incomes.rows.average(terms)
    # Those at the mean, but for rounding, sit on a corner and count half.
    sides = (incomes.excess > _ROUNDING).view(np.int8) + (incomes.excess >= -_ROUNDING)
    above = incomes.rows.average(sides) / 2
    return Index(value, terms, value, value + above)


def shannon(counts: Array) -> tuple[float, Array]:
    """The entropy in nats, and each category's surprise: minus the log of its share, or 0 if it is empty."""
    if not counts.any():
        raise Undefined("all counts are zero")
    shares = counts / counts.sum()
    surprise = 0 - np.log(np.where(shares > 0, shares, 1))
    return dot(shares, surprise), surprise


def greatest_entropy(categories: int) -> float:
    if categories < 2:
        raise Undefined("there is only one category")
    return math.log(categories)
