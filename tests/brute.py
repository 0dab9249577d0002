"""The definitions, written the slow and obvious way; those of uplift in exact fractions."""

from fractions import Fraction
from itertools import pairwise

import numpy as np


def exact(column):
    return [
        Fraction(*x.as_integer_ratio()) if isinstance(x, np.floating) else Fraction(int(x))
        for x in np.asarray(column)
    ]


def rows_of(y, score, t, w=None):
    return list(zip(exact(y), exact(score), exact(t), [1] * len(y) if w is None else exact(w), strict=True))


def arm_sums(rows):
    """Weight and outcome of the treated, then of the controls."""
    return [sum(w * y**power for y, _, t, w in rows if t == arm) for arm in (1, 0) for power in (0, 1)]


def mean(total, weight):
    return total / weight if weight else 0


def curve(rows, kind="qini"):
    points = [(0, 0)]
    for level in sorted({s for _, s, _, w in rows if w}, reverse=True):
        nt, yt, nc, yc = arm_sums([row for row in rows if row[1] >= level])
        height = yt - mean(yc, nc) * nt if kind == "qini" else (nt + nc) * (mean(yt, nt) - mean(yc, nc))
        points.append((nt + nc, height))
    return points


def area(points):
    under = sum((x1 - x0) * (y0 + y1) for (x0, y0), (x1, y1) in pairwise(points))
    return Fraction(under - points[-1][0] * points[-1][1]) / 2


def coefficient(rows, name):
    """None where it is undefined."""
    n, e = curve(rows)[-1]
    if name not in ("unscaled", "overall_effect") and any(y not in (0, 1) for y, _, _, w in rows if w):
        return None
    top = area(curve(rows, "uplift" if name == "uplift_auc" else "qini"))
    if name == "uplift_auc":
        nt, yt, _, yc = arm_sums(rows)
        bottom = area(
            curve([(y, 2 * (y == t) + (y if yc > nt - yt else t), t, w) for y, _, t, w in rows], "uplift")
        )
    elif name == "optimum":
        bottom = area(curve([(y, y * (2 * t - 1), t, w) for y, _, t, w in rows]))
    else:
        bottom = {"zero_downlift": e * (n - e) / 2, "unscaled": n * n, "overall_effect": n * abs(e)}[name]
    return top / bottom if bottom > 0 else None


def uplift_at(rows, share):
    """None where the top lacks an arm."""
    room, top = share * sum(w for *_, w in rows), []
    for level in sorted({s for _, s, _, w in rows if w}, reverse=True):
        group = [row for row in rows if row[1] == level]
        size = sum(w for *_, w in group)
        part = min(Fraction(room) / size, 1)
        top += [(y, s, t, w * part) for y, s, t, w in group]
        room -= size * part
    nt, yt, nc, yc = arm_sums(top)
    return yt / nt - yc / nc if nt and nc else None


def influences(measure, weight):
    """Each row's weight times the derivative by it, by central differences."""
    steps = 1e-5 * np.diag(weight)
    return np.array([measure(weight + step) - measure(weight - step) for step in steps]) / 2e-5


def lead(y, key, w):
    """Twice the area between a concentration curve and its chord, from all pairs."""
    return np.sum(np.outer(w * y, w) * np.sign(np.subtract.outer(key, key))) / w.sum() ** 2


def design_se(influence, cluster, strata):
    variance = 0
    for stratum in set(strata):
        totals = [
            influence[(strata == stratum) & (cluster == c)].sum() for c in set(cluster[strata == stratum])
        ]
        variance += len(totals) * np.var(totals, ddof=1)
    return variance**0.5
