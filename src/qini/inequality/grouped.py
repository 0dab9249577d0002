"""The Gini from a table of income classes whose totals or means are known."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qini.core.arrays import Floats, dot
from qini.core.curves import CUMULATIVE, area
from qini.core.errors import Undefined
from qini.core.results import Curve, Estimate
from qini.core.tally import rows_of, tally_rising
from qini.data.counts import check_groups
from qini.inequality.lorenz import Lorenz
from qini.inequality.report import GroupedReport

_MAX_POINTS = 40  # to fit: more add time and nothing else
# Parameters are the logs of 1/a, p and q - 1/a. Where a table has too few points to fix all three, a
# faint pull towards a usual shape of incomes does.
_USUAL = np.log([0.4, 1.0, 0.8])
_PULL = 1e-5
_REACH = 4.0


@dataclass(frozen=True)
class Classes:
    """The polygon through a table's points, which takes everyone in a class to be equal."""

    curve: Curve
    gini: float

    @classmethod
    def of(cls, sizes: Floats, means: Floats) -> "Classes":
        rows = rows_of(means[sizes > 0], sizes[sizes > 0])
        tally, rising, ends = tally_rising(rows)
        lorenz = Lorenz(tally, rising.y[ends])
        curve = Curve("lorenz", *lorenz.points(), lorenz.incomes)
        return cls(curve, -2 * area([tally], CUMULATIVE)[0] * tally.x[-1] / lorenz.total)


def undefined_table(rows: int, reason: Undefined) -> GroupedReport:
    undefined = Estimate.undefined(str(reason))
    return GroupedReport(rows, undefined, undefined, "none", [], None)


def from_groups(
    population: Any = None, income: Any = None, *, means: Any = None, as_given: bool = False
) -> GroupedReport:
    """The Gini of people who were sorted by income and cut into groups, such as deciles.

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
    people, held = classes.curve
    notes = []
    if len(sizes) == 1:
        gini, method = Estimate.undefined("one group says nothing of the inequality inside it"), "none"
    elif held[1] < 0:
        notes.append("A group's total is negative, so no upper bound holds and no curve can be fitted.")
        gini, method = Estimate(classes.gini, None, classes.gini, None), "the trapezoid value"
    else:
        # Two groups with one mean are all equal, or they would overlap.
        order = np.argsort(group_means)
        shares = sizes[order] / sizes.sum()
        room = _most_hidden(shares, group_means[order] / dot(shares, group_means[order]))
        room = min(room, 1 - classes.gini)
        hidden = min(_hidden_by_gb2(people, held), room) if room > 0 and len(people) > 2 else 0.0
        gini = Estimate(classes.gini + hidden, None, classes.gini, classes.gini + room)
        method = "the trapezoid value plus what it misses of a fitted GB2 distribution"
    return GroupedReport(len(sizes), gini, Estimate.bare(classes.gini), method, notes, classes.curve)


def _most_hidden(shares: Floats, means: Floats) -> float:
    """The most that inequality inside the groups can add, wherever the cuts between them lie.

    A group whose mean is x above its lower cut and y below its upper adds at most share² xy/(x + y)
    (Gastwirth). That is the least, over t, of share² (t²x + (1 - t)²y): so any choice of t for each
    group gives a true bound, linear in the cuts, and improving the cuts in turn leads to the tightest.
    """
    gaps = np.diff(means)
    above_cut = np.append(means[0], gaps / 2)  # x; the lowest group starts at zero
    for sweep in range(200 if len(means) <= 1000 else 10):  # so many groups hide almost nothing anyway
        below_cut = gaps - above_cut[1:]  # y, for all but the open top
        x, far = above_cut[:-1], np.append(below_cut[1:], 0)
        # Where the two groups at a cut gain equally from moving it.
        lower, upper = shares[:-1] * x, shares[1:] * np.append(far[:-1], 1)
        offset = np.append(lower[:-1] * far[:-1], lower[-1])
        slope = upper + np.append(lower[:-1], 0)
        best = np.divide(upper * (x + gaps) - offset, slope, out=gaps / 2, where=slope > 0)
        above_cut[1 + sweep % 2 :: 2] = best.clip(0, gaps)[sweep % 2 :: 2]
    x, y = above_cut[:-1], gaps - above_cut[1:]
    t = np.append(np.divide(y, x + y, out=np.full(len(x), 0.5), where=x + y > 0), 1)
    t[means == 0] = 1  # nothing varies in a group that has nothing
    by_x, by_y = (shares * t) ** 2, (shares * (1 - t)) ** 2
    return float(by_x[0] * means[0]) + dot(gaps, np.maximum(by_y[:-1], by_x[1:]))


def _hidden_by_gb2(people: Floats, held: Floats) -> float:
    """How much of the fitted distribution's Gini a trapezoid through these fractions of people misses."""
    from scipy.integrate import tanhsinh  # SciPy is slow to import.
    from scipy.optimize import least_squares

    used = np.linspace(1, len(people) - 2, min(len(people) - 2, _MAX_POINTS)).round().astype(int)

    def misfit(parameters: Floats) -> Floats:
        return np.append(_gb2_lorenz(parameters, people[used]) - held[used], _PULL * (parameters - _USUAL))

    fitted = least_squares(misfit, _USUAL, bounds=(_USUAL - _REACH, _USUAL + _REACH), max_nfev=60).x
    sizes = np.diff(people)
    means = np.divide(np.diff(_gb2_lorenz(fitted, people)), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    under = float(tanhsinh(partial(_gb2_lorenz, fitted), 0, 1, atol=1e-9).integral)
    return max(0.0, 1 - 2 * under - Classes.of(sizes, means).gini)


def _gb2_lorenz(parameters: Floats, people: Floats) -> Floats:
    from scipy.special import betainc, betaincinv

    inverse_a, p, spare = np.exp(parameters)
    q = spare + inverse_a
    # From the nearer end, where the beta variable keeps its digits.
    low, high = betaincinv(p, q, people), betaincinv(q, p, 1 - people)
    return np.where(low < high, betainc(p + inverse_a, spare, low), 1 - betainc(spare, p + inverse_a, high))
