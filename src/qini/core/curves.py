"""Heights and areas of the curve that a formula makes of a tally, and their gradients."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from qini.core.arrays import Floats, Ints, Numbers, blocks, dot
from qini.core.linearized import Linearized
from qini.core.ranked import Ranked
from qini.core.sort import sort_values
from qini.core.tally import Rows, Tally, tally_blocks

_SLOPE_REACH = 0.025  # A curve's slope is read over this share of the weight on either side.


@dataclass(frozen=True)
class CurveFormula:
    """How running sums become a curve's height. Doubling every weight must double it."""

    height: Callable[[Tally], Floats]
    derivatives: Callable[[Tally], Mapping[str, Floats | float]]  # by each column that the height uses

    def twice_area_under(self, tally: Tally, _: Ints | None = None) -> float:
        return _twice_trapezoids(tally.x, self.height(tally))

    def area_above_diagonal(self, twice_area_under: float, tally: Tally) -> float:
        """Return the area between the curve and its chord, over the squared weight, given the last block."""
        last = tally.points(slice(-1, None))
        return _above_diagonal(twice_area_under, last.x[0], self.height(last)[0])


def running_total(column: str) -> CurveFormula:
    return CurveFormula(lambda tally: tally[column], lambda _: {column: 1.0})


CUMULATIVE = running_total("y")  # This makes every Lorenz curve and gains curve.


def area(pieces: Iterable[Tally], formula: CurveFormula) -> tuple[float, Tally]:
    """Return the trapezoid area above the diagonal, over the squared weight, and the last point."""
    under = 0.0
    for piece in pieces:
        heights = formula.height(piece)
        under += _twice_trapezoids(piece.x, heights)
    return _above_diagonal(under, piece.x[-1], heights[-1]), piece.points(slice(-1, None))


def area_gradient(tally: Tally, formula: CurveFormula) -> tuple[float, Floats]:
    """Return that area, and its derivatives by each cell's own sums, as (column, arm, group)."""
    value, last = area(tally.blocks(), formula)
    weight, gradient = last.x[0], np.empty((*tally.sums.shape[:2], tally.groups))
    later = last.laid_out({"n": -2 * value / weight})[..., 0]  # More weight anywhere enlarges the divisor.
    for block in reversed(list(blocks(tally.groups))):
        around = tally.points(slice(block.start, block.stop + 2))
        x, y = around.x, formula.height(around)
        if block.stop == tally.groups:
            x, y = np.append(x, 0), np.append(y, 0)  # The chord leads back to the origin.
        # By the shoelace formula, a point moves the area as its two neighbours' gap does.
        points = tally.points(slice(block.start + 1, block.stop + 1))
        by_point = points.laid_out(formula.derivatives(points))
        by_point *= (x[2:] - x[:-2]) / (2 * weight**2)
        by_point[0] += (y[:-2] - y[2:]) / (2 * weight**2)
        # A group's sums are part of every later point, so their derivative is a reverse cumulative sum.
        by_point[..., -1] += later
        np.cumsum(by_point[..., ::-1], axis=2, out=gradient[..., block][..., ::-1])
        later = gradient[..., block.start]
    return value, gradient


def half_mean_difference(ranked: Ranked) -> Linearized:
    """Return Σᵢ Σⱼ wᵢ wⱼ yᵢ sign(keyᵢ - keyⱼ) / W², which is twice the area of the `CUMULATIVE` curve.

    Ranked by the outcome itself it is half of Gini's mean difference. Over the mean it is a Gini or a
    concentration index: see Lerman and Yitzhaki (1984).
    """
    value, table = area_gradient(ranked.tally, CUMULATIVE)
    if ranked.cells.points is None and (by_row := ranked.cells.placement.by_row(table)):
        return Linearized.of(replace(ranked, cells=by_row[0]), value, by_row[1], ("n",)) * 2
    return Linearized.of(ranked, value, table) * 2


def binning_error(ranked: Ranked) -> float:
    """Return how far the order of rows within an engine's bins can move `half_mean_difference`."""
    assert ranked.bins is not None
    weights, totals = (np.diff(ranked.tally[column]) for column in ("n", "y"))
    # A row's step is its weight times its outcome's distance from the mean in its bin.
    nn, ny, yy = (ranked.cells.sums(*pair)[0] for pair in ("nn", "ny", "yy"))
    means = totals / np.where(weights > 0, weights, 1)
    return 2 * ranked.bins.order_error(
        (yy - 2 * means * ny + means**2 * nn).clip(0) / ranked.tally.x[-1] ** 2
    )


def increments(
    coarse: Ranked, fine: Tally, formula: CurveFormula, starts: Floats, stops: Floats
) -> Linearized:
    """Return the height of each stretch between two shares, taken by itself, over the whole weight.

    `coarse` has been merged around those shares. A row's weight also moves the cut-offs, and so displaces
    others at the curve's slope there. The height must be a total, and not a rate: for a rate, divide the
    increments of two totals.
    """
    tally, weight, points = coarse.tally, coarse.tally.x[-1], coarse.cells.points
    assert points is None or (np.diff(points)[tally.locate(stops)[0]] == 1).all(), "Merge around the shares."
    before, through = tally.taken(starts), tally.taken(stops)
    stretches = Tally(tally.columns, tally.at(stops).sums - tally.at(starts).sums)
    values = formula.height(stretches) / weight
    derivatives = stretches.laid_out(formula.derivatives(stretches)).transpose(2, 0, 1)
    gradient = derivatives[..., None] * (through - before)[:, None, None]
    displaced = slope(fine, formula, stops)[:, None] * (stops[:, None] - through)
    displaced -= slope(fine, formula, starts)[:, None] * (starts[:, None] - before)
    gradient[:, 0] += (displaced - values[:, None])[:, None]
    return Linearized.of(coarse, values, gradient / weight)


def slope(tally: Tally, formula: CurveFormula, shares: Floats) -> Floats:
    """Return the curve's slope over a few percent of the weight around each share."""
    reach = np.minimum(_SLOPE_REACH, shares / 2 + 1e-9)
    before, after = np.maximum(shares - reach, 0), np.minimum(shares + reach, 1)
    rise = formula.height(tally.at(after)) - formula.height(tally.at(before))
    return rise / ((after - before) * tally.x[-1])


def concentration(key: Numbers | None, rows: Rows[Numbers]) -> tuple[float, float]:
    """Return the value of `half_mean_difference` and the mean. Without a key, rank by the outcome."""
    if key is not None or rows.weight is not None or rows.is_binary:
        value, last = area(tally_blocks(rows.y if key is None else key, rows), CUMULATIVE)
        return 2 * value, float(last["y"][0] / last.x[0])
    rising = sort_values(rows.y)
    if len(rising) < 4096:
        whole, total = _area_of_steps(rising)
    else:
        # Cut into stretches, the curve's area is that through their ends plus each stretch's own. Equally
        # long stretches can be summed first, place by place, so no long running sum is needed.
        length = math.isqrt(len(rising))
        stretches, rest = rising[: length**2].reshape(length, length), rising[length**2 :]
        totals = np.concatenate([np.einsum("ij->i", stretches), [rest.sum()]])
        whole, total = _area_of_steps(totals, length, len(rising))
        whole += _area_of_steps(stretches.sum(axis=0))[0] + (_area_of_steps(rest)[0] if len(rest) else 0)
    return -2 * whole / len(rising) ** 2, total / len(rising)


def _area_of_steps(steps: Floats, width: int = 1, end: int | None = None) -> tuple[float, float]:
    """Return their running sum's area above the diagonal, and that sum. The last may be cut at `end`."""
    x, y = np.arange(0.0, (len(steps) + 1) * width, width), np.zeros(len(steps) + 1)
    x[-1] = last = end or len(steps)
    total = float(steps.cumsum(out=y[1:])[-1])
    return _above_diagonal(_twice_trapezoids(x, y), last, total) * last**2, total


def _twice_trapezoids(x: Floats, y: Floats) -> float:
    return dot(x[1:] - x[:-1], y[1:] + y[:-1])


def _above_diagonal(twice_area_under: float, last_x: float, last_y: float) -> float:
    return float((twice_area_under - last_x * last_y) / (2 * last_x**2))
