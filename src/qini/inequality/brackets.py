"""The Gini from counts of people in income brackets, the highest of which is open.

Brackets do not overlap, so the Gini is that of their means plus a term within each: its share of people
squared, times half its mean absolute difference, over the overall mean. See Gastwirth (1972), "The
estimation of the Lorenz curve and Gini index".
"""

import math
from typing import Any

import numpy as np

from qini.core.arrays import Floats, dot
from qini.core.errors import InputError, Undefined
from qini.core.results import Estimate
from qini.core.tuned import DEFAULT_PARETO_SHAPE, MIN_PARETO_SHAPE, MIN_TOP_MEAN
from qini.data.counts import check_brackets
from qini.data.options import check_amount
from qini.inequality.grouped import Classes, undefined_table
from qini.inequality.report import GroupedReport

_SLICES = 8  # A closed bracket is divided into this many, of equal width.


def from_brackets(
    lower: Any, counts: Any, *, means: Any = None, overall_mean: float | None = None
) -> GroupedReport:
    """Estimate the Gini from a table such as "under 10,000; 10,000 to 20,000; ...; 200,000 and over".

    Args:
        lower: Each bracket's lower limit. A bracket ends where the next begins, and the highest is open.
        counts: The number or share of people in each. If the top is closed, add its upper limit with 0.
        means: Each bracket's true mean. Only these give bounds.
        overall_mean: Everyone's mean, which cuts the error about threefold where `means` are not known.
    """
    limits, shares, known = check_brackets(lower, counts, means)
    if overall_mean is not None:
        overall_mean = check_amount("overall_mean", overall_mean, hint="Give it in the unit of the limits")
    try:
        if known is None:
            return _from_counts(limits, shares, overall_mean)
        return _from_means(limits, shares, known, overall_mean)
    except Undefined as reason:
        return undefined_table(len(limits), reason)


def _from_means(limits: Floats, shares: Floats, means: Floats, overall_mean: float | None) -> GroupedReport:
    """Return the Gini with Gastwirth's (1972) bounds.

    A bracket from a to b with mean m is most unequal with everyone at its ends. Half its mean difference is
    then (m - a)(b - m) / (b - a), or m - a if it is open. The estimate is ours: it takes two thirds of that
    for a closed bracket, which is exact for a uniform one, and a Pareto distribution for the open one.
    """
    mean, classes = dot(shares, means), Classes.of(shares, means)
    if overall_mean is not None and abs(overall_mean / mean - 1) > 0.01:
        raise InputError(
            f"means add up to {mean:,.6g}, but overall_mean is {overall_mean:,.6g}. Give one of them."
        )
    at_ends = (means[:-1] - limits[:-1]) * ((limits[1:] - means[:-1]) / np.diff(limits))
    max_within = dot(shares**2, np.append(at_ends, means[-1] - limits[-1])) / mean
    within = (
        dot(shares**2, np.append(at_ends * 2 / 3, _pareto_half_mean_difference(limits[-1], means[-1]))) / mean
    )
    gini = Estimate(classes.gini + within, None, classes.gini, classes.gini + max_within)
    method = "two thirds of the most that each closed bracket can hide, and a Pareto top"
    return GroupedReport(len(limits), gini, Estimate.bare(classes.gini), method, [], classes.curve)


def _from_counts(limits: Floats, shares: Floats, overall_mean: float | None) -> GroupedReport:
    """Estimate the Gini from a monotone cubic through the cumulative counts, and a Pareto top.

    The top's mean is set to meet any overall mean. See von Hippel, Hunter and Drown (2017), "Better estimates
    from binned income data: interpolated CDFs and mean-matching". The slices are ours: each is taken to be
    uniform, so that half its mean difference is a sixth of its width.
    """
    from scipy.interpolate import PchipInterpolator  # SciPy is slow to import.

    if not shares[:-1].any():
        raise Undefined("everyone is in the open bracket")
    if overall_mean is not None:
        _check_reachable(limits, shares, overall_mean)
    top, top_share = float(limits[-1]), float(shares[-1])
    edges = np.append(np.linspace(limits[:-1], limits[1:], _SLICES, endpoint=False, axis=1), top)
    sizes = np.diff(PchipInterpolator(limits / top, np.append(0, shares[:-1].cumsum()))(edges / top)).clip(0)
    middles = (edges[:-1] + edges[1:]) / 2

    def top_mean(closed_total: float) -> float:
        if overall_mean is None or not top_share:
            return _pareto_mean(limits, shares)
        return max((overall_mean - closed_total) / top_share, MIN_TOP_MEAN * top)

    midpoints = (limits[:-1] + limits[1:]) / 2
    trapezoid = Classes.of(shares, np.append(midpoints, top_mean(dot(shares[:-1], midpoints))))
    sizes, means = np.append(sizes, top_share), np.append(middles, top_mean(dot(sizes, middles)))
    sliced, mean = Classes.of(sizes, means), dot(sizes, means)
    within = dot(sizes**2, np.append(np.diff(edges) / 6, _pareto_half_mean_difference(top, means[-1]))) / mean

    notes = ["No bounds hold without the brackets' own means; the trapezoid value takes their midpoints."]
    if overall_mean is None:
        notes.append(
            "The open bracket's mean is a guess. The overall mean would cut the error about threefold."
        )
    elif means[-1] > 10 * top:
        notes.append(f"The overall mean implies {means[-1]:,.6g} in the open bracket. Check its unit.")
    elif not math.isclose(mean, overall_mean, rel_tol=1e-6):
        notes.append(f"The open bracket alone cannot meet the overall mean: the estimate's is {mean:,.6g}.")
    method = "a smooth curve through the counts, and a Pareto top"
    return GroupedReport(
        len(limits),
        Estimate.bare(sliced.gini + within),
        Estimate.bare(trapezoid.gini),
        method,
        notes,
        trapezoid.curve,
    )


def _check_reachable(limits: Floats, shares: Floats, overall_mean: float) -> None:
    # Published means and counts come with rounding, and often from different edits of the records.
    least, most = dot(shares, limits), math.inf if shares[-1] else dot(shares[:-1], limits[1:])
    if not least / 1.1 <= overall_mean <= most * 1.1:
        side = f"at least {least:,.6g}" if overall_mean < least else f"at most {most:,.6g}"
        raise InputError(f"overall_mean is {overall_mean:,.6g}, but the counts need {side}. Check its unit.")


def _pareto_mean(limits: Floats, shares: Floats) -> float:
    """Return the open bracket's mean as a Pareto distribution's: its limit times shape / (shape - 1).

    The shape is the fall in the log of the share above a limit, over the rise in the log of the limit, across
    the last closed bracket. See von Hippel, Scarpino and Holas (2016), "Robust estimation of inequality from
    binned incomes".
    """
    shape = DEFAULT_PARETO_SHAPE
    if shares[-1] and limits[-2]:
        shape = max(math.log1p(shares[-2] / shares[-1]) / math.log(limits[-1] / limits[-2]), MIN_PARETO_SHAPE)
    return float(limits[-1] * shape / (shape - 1))


def _pareto_half_mean_difference(lower: float, mean: float) -> float:
    """Return the mean times the Gini, which is 1 / (2 shape - 1), or (mean - lower) / (mean + lower)."""
    return mean * ((mean - lower) / (mean + lower))
