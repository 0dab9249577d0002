"""Measures of inequality from bare columns.

Each takes lists, NumPy arrays, or pandas, Polars or Arrow columns, and `weight` for sampling weights.
Zeros are ordinary values. Negative values are never shifted or dropped: a measure that they leave
undefined is NaN, with an `UndefinedWarning`.
"""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from qini.core.concentration import lead_and_mean, own_lead_and_mean
from qini.core.errors import Undefined, nan_curve_if_undefined, nan_if_undefined, within_floats
from qini.core.results import Curve
from qini.core.tally import Rows
from qini.data.counts import category_counts
from qini.data.options import check_choice, check_epsilon, check_finite, check_number, check_share
from qini.data.records import Records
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
    records = Records.of_arguments(weight, values=values)
    rows, unit = records.amounts("values")
    if correction == "jackknife":
        return Lorenz.of_values(rows).jackknife_gini()
    least, most = records.numbers("values").extent
    lead, mean = own_lead_and_mean(rows)
    value = max(0.0, lead) / check_mean(mean, least / unit) * (least < most)
    return value * sample_correction(rows) if correction else value


@nan_curve_if_undefined
def lorenz_curve(values: Any, *, weight: Any = None) -> Curve:
    """The share of the total held by each bottom share of people."""
    rows, unit = _amounts(values, weight)
    lorenz = Lorenz.of_values(rows)
    value = lorenz.gini_value()
    return replace(lorenz.curve(unit, is_last_use=True), gini=value)


@within_floats
def generalized_lorenz_curve(values: Any, *, weight: Any = None) -> Curve:
    """The Lorenz curve times the mean."""
    rows, unit = _amounts(values, weight)
    return Lorenz.of_values(rows).curve(unit, generalized=True, is_last_use=True)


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
    lorenz = Lorenz.of_values(_amounts(values, weight)[0])
    return float(1 - lorenz.shares_below(np.array([1 - check_share(share)]))[0])


@nan_if_undefined
def concentration_index(values: Any, rank_by: Any, *, weight: Any = None) -> float:
    """The Gini of `values` with people ordered by `rank_by`. Negative if the low-ranked hold more."""
    records = Records.of_arguments(weight, values=values, rank_by=rank_by)
    rows = records.amounts("values")[0]
    lead, mean = lead_and_mean(records.numbers("rank_by").values, rows)
    return lead / check_mean(mean, rows.value.min())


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


def _amounts(values: Any, weight: Any) -> tuple[Rows, float]:
    return Records.of_arguments(weight, values=values).amounts("values")


def _incomes(values: Any, weight: Any) -> Incomes:
    records = Records.of_arguments(weight, values=values)
    (rows, unit), (least, most) = records.amounts("values"), records.numbers("values").extent
    return Incomes.of(rows, least / unit, most / unit, keeps_terms=False)


def _ratio(values: Any, weight: Any, top: float, bottom: float) -> float:
    rest, poor = (
        Lorenz.of_values(_amounts(values, weight)[0]).shares_below(np.array([1 - top, bottom])).tolist()
    )
    check_bottom(poor, bottom)
    return (1 - rest) / poor
