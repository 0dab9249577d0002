"""The indexes that are averages over people, and so need no sort."""

import math
from collections.abc import Callable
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
    """A value, and a way to each row's influence: None where the value is at a limit and has none."""

    value: float
    influence: Callable[[], Array] | None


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

    def index_of(self, terms: Array, elasticity: Callable[[float], float]) -> Index:
        """The average of `terms`, given by how much it falls as the mean alone grows by a fraction."""
        value = self.rows.average(terms)

        def influence() -> Array:
            result = self.excess * -elasticity(value)
            result += terms
            result -= value
            result *= self.rows.shares
            return result

        return Index(value, influence if math.isfinite(value) else None)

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
        terms = (incomes.relative * entropy_slopes(incomes, alpha) - incomes.excess) / alpha
    if incomes.least == 0:
        terms[incomes.relative == 0] = 1 / alpha
    return terms


def entropy_slopes(incomes: Incomes, alpha: float) -> Array:
    """The derivatives of `entropy_terms` by relative income."""
    if alpha == 2:
        return incomes.excess
    return incomes.logs if alpha == 1 else np.expm1((alpha - 1) * incomes.logs) / (alpha - 1)


def generalized_entropy(incomes: Incomes, alpha: float) -> Index:
    return incomes.index_of(entropy_terms(incomes, alpha), lambda value: alpha * value)


def atkinson(incomes: Incomes, epsilon: float) -> Index:
    incomes.refuse_negatives()
    if epsilon >= 1 and incomes.least == 0:
        return Index(1.0, None)
    if epsilon == 1:
        log_equivalent = incomes.rows.average(incomes.logs)
        pulls = incomes.logs - log_equivalent
    else:
        # Powers are taken relative to the largest, which a strong aversion would otherwise overflow.
        pulls = (1 - epsilon) * incomes.logs
        peak = float(pulls.max())
        pulls -= peak
        mean_power = incomes.rows.average(np.exp(pulls, out=pulls))
        log_equivalent = (peak + math.log(mean_power)) / (1 - epsilon)
        pulls -= mean_power
        pulls /= mean_power * (1 - epsilon)
    equivalent = math.exp(log_equivalent)
    return Index(
        max(0.0, 1 - equivalent), lambda: (incomes.excess - pulls) * equivalent * incomes.rows.shares
    )


def hoover(incomes: Incomes) -> Index:
    return incomes.index_of(
        np.abs(incomes.excess) / 2, lambda value: value + incomes.rows.average(np.sign(incomes.excess)) / 2
    )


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
