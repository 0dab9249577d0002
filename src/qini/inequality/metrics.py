"""Measures of inequality from bare columns.

Each takes lists, NumPy arrays, or pandas, Polars or Arrow columns, and `weight` for sampling weights.
Zeros are ordinary values. Negative values are never shifted or dropped: a measure that they leave
undefined is NaN, with an `UndefinedWarning`.
"""

import math
from typing import Any, Literal

import numpy as np

from qini.core.arrays import Floats, Numbers, dot
from qini.core.curves import concentration
from qini.core.errors import Undefined, nan_curve_if_undefined, nan_if_undefined
from qini.core.results import Curve
from qini.core.tally import Rows, rows_of, tally_rising
from qini.data.counts import category_counts
from qini.data.options import check_choice, check_epsilon, check_finite, check_number, check_share
from qini.data.sample import Sample
from qini.inequality import indexes
from qini.inequality.indexes import Incomes, check_mean
from qini.inequality.lorenz import RATIOS, Lorenz, check_bottom, sample_correction


@nan_if_undefined
def gini(
    values: Any, *, weight: Any = None, correction: Literal["sample", "jackknife"] | None = None
) -> float:
    """The mean absolute difference over twice the mean.

    A small sample's Gini is too low. "sample" multiplies it by n / (n - 1); "jackknife" removes more
    of the bias, but adds noise.
    """
    check_choice("correction", correction, [None, "sample", "jackknife"])
    rows, (least, most) = _checked(values, weight)
    if correction == "jackknife":
        tally, rows, ends = tally_rising(rows)
        ones = np.ones(len(ends))
        each = ones if rows.weight is None else rows.weight
        return Lorenz(tally, rows.y[ends]).jackknife_gini(ends.cumsum() - ends, each, ones)
    difference, mean = concentration(None, rows)
    value = max(0.0, difference) / check_mean(mean, least) * (least < most)
    if correction is None:
        return value
    weights = rows.weight
    return value * sample_correction(
        1 / rows.size() if weights is None else dot(weights, weights) / weights.sum() ** 2
    )


@nan_curve_if_undefined
def lorenz_curve(values: Any, *, weight: Any = None) -> Curve:
    """The share of the total held by each bottom share of people."""
    lorenz = _lorenz(values, weight, keeps_unit=True)
    value = max(0.0, lorenz.gini()) * (lorenz.tally.groups > 1)
    return Curve("lorenz", *_divided(lorenz, lorenz.total), lorenz.incomes, value)


def generalized_lorenz_curve(values: Any, *, weight: Any = None) -> Curve:
    """The Lorenz curve times the mean."""
    lorenz = _lorenz(values, weight, keeps_unit=True)
    return Curve("generalized_lorenz", *_divided(lorenz, lorenz.tally.x[-1]), lorenz.incomes)


@nan_if_undefined
def theil(values: Any, *, weight: Any = None) -> float:
    """Theil's T: the generalized entropy at alpha 1."""
    return indexes.generalized_entropy(_incomes(values, weight), 1).value


@nan_if_undefined
def mean_log_deviation(values: Any, *, weight: Any = None) -> float:
    """Theil's L: the generalized entropy at alpha 0. Infinite if a value is zero."""
    return indexes.generalized_entropy(_incomes(values, weight), 0).value


@nan_if_undefined
def generalized_entropy(values: Any, *, alpha: float = 2, weight: Any = None) -> float:
    """A higher `alpha` heeds the top more. At 2 it is half the squared coefficient of variation."""
    return indexes.generalized_entropy(_incomes(values, weight), check_finite("alpha", alpha)).value


@nan_if_undefined
def atkinson(values: Any, *, epsilon: float = 0.5, weight: Any = None) -> float:
    """The part of the total worth giving up for equality, at an aversion to inequality of `epsilon`."""
    return indexes.atkinson(_incomes(values, weight), check_epsilon(epsilon)).value


@nan_if_undefined
def hoover(values: Any, *, weight: Any = None) -> float:
    """The part of the total that would have to move to make all equal."""
    return indexes.hoover(_incomes(values, weight)).value


@nan_if_undefined
def palma(values: Any, *, weight: Any = None) -> float:
    """The top 10%'s total over the bottom 40%'s."""
    return _ratio(values, weight, *RATIOS["palma"])


@nan_if_undefined
def s80_s20(values: Any, *, weight: Any = None) -> float:
    """The top fifth's total over the bottom fifth's."""
    return _ratio(values, weight, *RATIOS["s80_s20"])


@nan_if_undefined
def top_share(values: Any, *, share: float = 0.1, weight: Any = None) -> float:
    """The part of the total held by the top `share` of people."""
    lorenz = _lorenz(values, weight)
    return float(1 - lorenz.shares_below(np.array([1 - check_share(share)]))[0])


@nan_if_undefined
def concentration_index(values: Any, rank_by: Any, *, weight: Any = None) -> float:
    """The Gini of `values` with people ordered by `rank_by`. Negative if the low-ranked hold more."""
    sample = Sample.of_arguments(weight, values=values, rank_by=rank_by)
    rows = rows_of(sample.required("values").rescaled()[0], sample.weight)
    difference, mean = concentration(sample.required("rank_by").numbers().values, rows)
    return difference / check_mean(mean, rows.y.min())


@nan_if_undefined
def entropy(
    counts: Any = None,
    *,
    labels: Any = None,
    weight: Any = None,
    normalized: bool = False,
    base: float = math.e,
) -> float:
    """Shannon entropy of the `counts` of categories, or of a column of `labels`, one for each row.

    Text given as `counts` is taken for labels. `normalized` divides by the entropy of as many equal
    categories, empty ones included.
    """
    if check_number("base", base, hint="Give 2 for bits") == 1:
        raise Undefined("there is no logarithm to base 1")
    counted = category_counts(counts, labels, weight)
    return indexes.shannon(counted) / (
        indexes.greatest_entropy(len(counted)) if normalized else math.log(base)
    )


def _checked(values: Any, weight: Any, keeps_unit: bool = False) -> tuple[Rows[Numbers], tuple[float, float]]:
    """Return the rows, and their least and greatest value."""
    sample = Sample.of_arguments(weight, values=values)
    column = sample.required("values").numbers()
    incomes, unit = (column.amounts(), 1.0) if keeps_unit else column.rescaled()
    return rows_of(incomes, sample.weight), (column.extent[0] / unit, column.extent[1] / unit)


def _incomes(values: Any, weight: Any) -> Incomes:
    rows, (least, most) = _checked(values, weight)
    return Incomes.of(rows, least, most, keeps_terms=False)


def _lorenz(values: Any, weight: Any, keeps_unit: bool = False) -> Lorenz:
    given = _checked(values, weight, keeps_unit)[0]
    tally, rows, ends = tally_rising(given)
    incomes = rows.y if tally.groups == len(ends) else rows.y[ends]
    # Values that were in order already may still be the user's own, and a curve must not share those.
    return Lorenz(tally, incomes.copy() if np.may_share_memory(incomes, given.y) else incomes)


def _divided(lorenz: Lorenz, divisor: float) -> tuple[Floats, Floats]:
    """Turn the tally, which is not needed again, into the shares of people and the totals over `divisor`."""
    sums = lorenz.tally.sums[:, 0]
    sums /= np.array([[sums[0, -1]], [divisor]])
    return sums[0], sums[1]


def _ratio(values: Any, weight: Any, top: float, bottom: float) -> float:
    rest, poor = _lorenz(values, weight).shares_below(np.array([1 - top, bottom])).tolist()
    check_bottom(poor, bottom)
    return (1 - rest) / poor
