"""The indexes that are averages over people, and so need no sort: see Cowell (2011)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from qini.core.arrays import BLOCK, Floats, Numbers, blocks, dot, in_threads, threads_for
from qini.core.errors import Undefined
from qini.core.tally import Rows

_STRETCH = 4 * BLOCK
# A mean this small beside the largest debt is what rounding leaves of zero.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Index:
    """The influence function at an income is `term - centre - elasticity * (income / mean - 1)`."""

    value: float
    terms: Floats | None = None  # None where the value is at a limit, or is all that is wanted
    centre: float = 0.0
    elasticity: float = 0.0  # how much the value falls as the mean alone grows by a fraction


def check_mean(mean: float, least: float) -> float:
    if mean <= _ROUNDING * max(-least, 0):
        if least > 0:
            raise Undefined("the total is too small for a floating-point number")
        raise Undefined("all values are zero" if least == 0 else "negative values leave no positive total")
    return mean


@dataclass(frozen=True)
class Incomes:
    rows: Rows[Numbers]
    mean: float
    least: float
    keeps_terms: bool = True

    @classmethod
    def of(cls, rows: Rows[Numbers], least: float, most: float, *, keeps_terms: bool = True) -> "Incomes":
        mean = check_mean(least if least == most else rows.average(rows.y), least)
        return cls(rows, mean, least, keeps_terms)

    def average(self, terms_of: Callable[["Incomes"], Floats]) -> tuple[float, Floats | None]:
        """Return the terms' mean, and the terms if they are kept. If not, they are made in stretches."""
        rows = self.rows
        if self.keeps_terms:
            terms = terms_of(self)
            return rows.average(terms), terms

        def part(stretch: slice) -> float:
            some = rows.take(stretch)
            terms = terms_of(Incomes(some, self.mean, self.least))
            return float(terms.sum()) if some.weight is None else dot(terms, some.weight)

        weight = rows.size() if rows.weight is None else float(rows.weight.sum())
        return sum(in_threads(part, blocks(rows.size(), _STRETCH), threads_for(rows.size()))) / weight, None

    @cached_property
    def relative(self) -> Floats:
        return self.rows.y / self.mean

    @cached_property
    def excess(self) -> Floats:
        return self.relative - 1

    @cached_property
    def logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.relative)

    def refuse_negatives(self) -> None:
        if self.least < 0:
            raise Undefined("some values are negative")


def entropy_terms(incomes: Incomes, alpha: float) -> Floats:
    """Return each income's part in the generalized entropy (Shorrocks 1980).

    With r the income over the mean, that is (r^alpha - 1 - alpha (r - 1)) / (alpha (alpha - 1)), which
    is never below zero.
    """
    if alpha == 2:
        return incomes.excess**2 / 2
    incomes.refuse_negatives()
    if alpha == 0:
        return incomes.excess - incomes.logs
    # Two forms of one function, each free of cancellation near its incomes limit. Zero has a log of -inf.
    with np.errstate(over="ignore", invalid="ignore"):
        if alpha < 0.5:
            return (np.expm1(alpha * incomes.logs) / alpha - incomes.excess) / (alpha - 1)
        terms = incomes.relative * entropy_slopes(incomes, alpha)
        terms -= incomes.excess
        terms /= alpha
    if incomes.least == 0:
        terms[incomes.relative == 0] = 1 / alpha
    return terms


def entropy_slopes(incomes: Incomes, alpha: float) -> Floats:
    """The derivatives of `entropy_terms` by relative income."""
    if alpha == 2:
        return incomes.excess
    return incomes.logs if alpha == 1 else np.expm1((alpha - 1) * incomes.logs) / (alpha - 1)


def generalized_entropy(incomes: Incomes, alpha: float) -> Index:
    value, terms = incomes.average(partial(entropy_terms, alpha=alpha))
    return Index(value, terms, value, alpha * value)


def atkinson(incomes: Incomes, epsilon: float) -> Index:
    """One less the equally distributed equivalent income over the mean (Atkinson 1970)."""
    incomes.refuse_negatives()
    if epsilon >= 1 and incomes.least == 0:
        return Index(1.0)
    # A strong aversion would overflow the powers of any value below 1.
    pivot = incomes.least if epsilon > 1 else 1.0

    def utility(incomes: Incomes) -> Floats:
        if epsilon == 1:
            return incomes.logs
        return (incomes.rows.y if epsilon < 1 else pivot / incomes.rows.y) ** abs(1 - epsilon)

    centre, terms = incomes.average(utility)
    if epsilon == 1:
        equivalent = math.exp(centre)
        scale = -equivalent
    else:
        equivalent = math.exp(math.log(centre) / (1 - epsilon) + math.log(pivot) - math.log(incomes.mean))
        scale = equivalent / (centre * (epsilon - 1))
    return Index(
        max(0.0, 1 - equivalent), None if terms is None else terms * scale, centre * scale, -equivalent
    )


def hoover(incomes: Incomes) -> Index:
    """The mean excess over the mean income, as a part of that mean (Hoover 1936)."""
    value, terms = incomes.average(lambda incomes: np.maximum(incomes.excess, 0))
    if terms is None:
        return Index(value)
    # Those at the mean, but for rounding, sit on a corner and count half.
    sides = (incomes.excess > _ROUNDING).view(np.int8) + (incomes.excess >= -_ROUNDING)
    return Index(value, terms, value, value + incomes.rows.average(sides) / 2)


def shannon(counts: Floats) -> float:
    """Return the entropy -Σ p log p in nats (Shannon 1948)."""
    if not (total := counts.sum()):
        raise Undefined("all counts are zero")

    def part(stretch: slice) -> float:
        shares = counts[stretch] / total
        return dot(shares, log_of_shares(shares))

    return 0 - sum(in_threads(part, blocks(len(counts), _STRETCH), threads_for(len(counts))))


def log_of_shares(shares: Floats) -> Floats:
    """Finite for an empty category too, so that it adds nothing."""
    return np.log(shares + 1e-300)


def greatest_entropy(categories: int) -> float:
    if categories < 2:
        raise Undefined("there is only one category")
    return math.log(categories)
