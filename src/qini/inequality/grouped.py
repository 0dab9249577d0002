"""The Gini from a table of income classes whose totals or means are known."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qini.core.arrays import Floats, dot
from qini.core.errors import Undefined
from qini.core.results import Curve, Estimate
from qini.core.tally import rows_of, tally_rising
from qini.core.tuned import GB2_MAX_LOG_SHIFT, GB2_RIDGE, GB2_USUAL_SHAPE
from qini.data.counts import check_groups
from qini.inequality.lorenz import Lorenz
from qini.inequality.report import GroupedReport

_MAX_POINTS = 40  # Fitting more would add time and nothing else.


@dataclass(frozen=True)
class Classes:
    """The Lorenz polygon through a table's points, which takes everyone in a class to be equal.

    Its Gini is twice its area below the diagonal, by the trapezoid rule.
    """

    curve: Curve
    gini: float

    @classmethod
    def of(cls, sizes: Floats, means: Floats) -> "Classes":
        rows = rows_of(means[sizes > 0], sizes[sizes > 0])
        tally, rising, ends = tally_rising(rows)
        lorenz = Lorenz(tally, rising.y[ends])
        curve = Curve("lorenz", *lorenz.points(), lorenz.incomes)
        return cls(curve, lorenz.gini())


def undefined_table(rows: int, reason: Undefined) -> GroupedReport:
    undefined = Estimate.undefined(str(reason))
    return GroupedReport(rows, undefined, undefined, "none", [], None)


def from_groups(
    population: Any = None, income: Any = None, *, means: Any = None, as_given: bool = False
) -> GroupedReport:
    """Estimate the Gini of people who were sorted by income and cut into groups, such as deciles.

    Args:
        population: Each group's size, or its share of the people. If not given, they are equally large.
        income: Each group's total, or its share of the total.
        means: Each group's mean, in place of `income`. For midpoints, use `from_brackets`.
        as_given: Measure a table even if it looks like running shares, or like groups that overlap.

    The trapezoid value leaves out the inequality inside groups, so it is a lower bound. The upper
    bound holds if groups do not overlap and nobody's income is negative.
    """
    sizes, group_means = check_groups(population, income, means, as_given)
    try:
        classes = Classes.of(sizes, group_means)
    except Undefined as reason:
        return undefined_table(len(sizes), reason)
    people, income_shares = classes.curve
    notes = []
    if len(sizes) == 1:
        gini, method = Estimate.undefined("one group says nothing of the inequality inside it"), "none"
    elif income_shares[1] < 0:
        notes.append("A group's total is negative, so no upper bound holds and no curve can be fitted.")
        gini, method = Estimate(classes.gini, None, classes.gini, None), "the trapezoid value"
    else:
        # Two groups with one mean are all equal, or they would overlap.
        order = np.argsort(group_means)
        shares = sizes[order] / sizes.sum()
        max_within = _max_within(shares, group_means[order] / dot(shares, group_means[order]))
        max_within = min(max_within, 1 - classes.gini)
        within = (
            min(_gb2_within(people, income_shares), max_within) if max_within > 0 and len(people) > 2 else 0.0
        )
        gini = Estimate(classes.gini + within, None, classes.gini, classes.gini + max_within)
        method = "the trapezoid value plus what it misses of a fitted GB2 distribution"
    return GroupedReport(len(sizes), gini, Estimate.bare(classes.gini), method, notes, classes.curve)


def _max_within(shares: Floats, means: Floats) -> float:
    """Return the most that inequality within the groups can add, wherever the limits between them lie.

    A group whose mean is x above its lower limit and y below its upper adds at most share² xy/(x + y). See
    Gastwirth (1972), "The estimation of the Lorenz curve and Gini index".

    The search over unknown limits is ours. That term is the least, over t, of share² (t²x + (1 - t)²y). So
    any t for each group gives a true bound, linear in the limits, and improving them in turn tightens it.
    """
    gaps = np.diff(means)
    above_limit = np.append(means[0], gaps / 2)  # This is x. The lowest group starts at zero.
    for sweep in range(200 if len(means) <= 1000 else 10):  # So many groups hide almost nothing.
        below_limit = gaps - above_limit[1:]  # This is y, for all but the open top.
        x, far = above_limit[:-1], np.append(below_limit[1:], 0)
        # A limit is best where its two groups gain equally from moving it.
        lower, upper = shares[:-1] * x, shares[1:] * np.append(far[:-1], 1)
        offset = np.append(lower[:-1] * far[:-1], lower[-1])
        slope = upper + np.append(lower[:-1], 0)
        best = np.divide(upper * (x + gaps) - offset, slope, out=gaps / 2, where=slope > 0)
        above_limit[1 + sweep % 2 :: 2] = best.clip(0, gaps)[sweep % 2 :: 2]
    x, y = above_limit[:-1], gaps - above_limit[1:]
    t = np.append(np.divide(y, x + y, out=np.full(len(x), 0.5), where=x + y > 0), 1)
    t[means == 0] = 1  # Nothing varies in a group that has nothing.
    by_x, by_y = (shares * t) ** 2, (shares * (1 - t)) ** 2
    return float(by_x[0] * means[0]) + dot(gaps, np.maximum(by_y[:-1], by_x[1:]))


def _gb2_within(people: Floats, income_shares: Floats) -> float:
    """Fit a GB2 Lorenz curve by least squares, and return what a polygon at these points misses of its Gini.

    Adding only that to the table's trapezoid value, in place of quoting the fitted Gini, is ours.
    """
    from scipy.integrate import tanhsinh  # SciPy is slow to import.
    from scipy.optimize import least_squares

    usual = np.log(GB2_USUAL_SHAPE)
    bounds = usual - GB2_MAX_LOG_SHIFT, usual + GB2_MAX_LOG_SHIFT
    used = np.linspace(1, len(people) - 2, min(len(people) - 2, _MAX_POINTS)).round().astype(int)

    def residuals(parameters: Floats) -> Floats:
        return np.append(
            _gb2_lorenz(parameters, people[used]) - income_shares[used], GB2_RIDGE * (parameters - usual)
        )

    fitted = least_squares(residuals, usual, bounds=bounds, max_nfev=60).x
    sizes = np.diff(people)
    means = np.divide(np.diff(_gb2_lorenz(fitted, people)), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    under = float(tanhsinh(partial(_gb2_lorenz, fitted), 0, 1, atol=1e-9).integral)
    return max(0.0, 1 - 2 * under - Classes.of(sizes, means).gini)


def _gb2_lorenz(parameters: Floats, people: Floats) -> Floats:
    """Return the Lorenz curve of the generalized beta distribution of the second kind (GB2).

    It is I(z; p + 1/a, q - 1/a), where I is the regularized incomplete beta function and I(z; p, q) is the
    fraction of people. The parameters are the logs of 1/a, p and q - 1/a, which keeps the mean finite. See
    McDonald (1984), "Some generalized functions for the size distribution of income".
    """
    from scipy.special import betainc, betaincinv

    inverse_a, p, q_less = np.exp(parameters)
    q = q_less + inverse_a
    # Work from the nearer end, where the beta variable keeps its digits.
    low, high = betaincinv(p, q, people), betaincinv(q, p, 1 - people)
    return np.where(low < high, betainc(p + inverse_a, q_less, low), 1 - betainc(q_less, p + inverse_a, high))
