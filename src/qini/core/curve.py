"""Heights and areas of a tally's curve, and their gradients.

A gradient has the shape (weight or total, arm, group): the derivative by each group's own sums.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array, blocks, dot
from qini.core.tally import Tally


@dataclass(frozen=True)
class Height:
    """How running sums become a curve's height. Doubling every weight must double it."""

    at: Callable[[Tally], Array]
    slopes: Callable[[Tally], Array]  # derivatives by the running sums, in or broadcast to their shape


def area(pieces: Iterable[Tally], height: Height) -> tuple[float, Tally]:
    """The trapezoid area between the curve and its chord over the squared weight, and the last point."""
    twice_under = 0.0
    for piece in pieces:
        x, y = piece.x, height.at(piece)
        twice_under += dot(x[1:] - x[:-1], y[1:] + y[:-1])
    return float((twice_under - x[-1] * y[-1]) / (2 * x[-1] ** 2)), piece.points(slice(-1, None))


def area_gradient(tally: Tally, height: Height) -> tuple[float, Array]:
    """The value of `area`, and its gradient."""
    value, last = area(tally.blocks(), height)
    whole = last.x[0]
    # As the halves of one complex number, both derivatives are summed in the time of either.
    pairs = np.empty((len(tally.weight), tally.groups), complex)
    later = -2 * value / whole  # more weight anywhere enlarges the divisor
    for block in reversed(list(blocks(tally.groups))):
        around = tally.points(slice(block.start, block.stop + 2))
        x, y = around.x, height.at(around)
        if block.stop == tally.groups:
            x, y = np.append(x, 0), np.append(y, 0)  # the chord leads back to the origin
        slopes = height.slopes(tally.points(slice(block.start + 1, block.stop + 1)))
        by_point, widths = pairs[:, block], (x[2:] - x[:-2]) / (2 * whole**2)
        by_point.real = slopes[0] * widths + (y[:-2] - y[2:]) / (2 * whole**2)
        by_point.imag = slopes[1] * widths
        # A group's sums are part of every later point.
        by_point[:, -1] += later
        np.cumsum(by_point[:, ::-1], axis=1, out=by_point[:, ::-1])
        later = by_point[:, 0]
    return value, pairs[..., None].view(float).transpose(2, 0, 1)


def height_gradient(tally: Tally, height: Height, shares: Array, steepness: Array) -> tuple[Array, Array]:
    """The height over the whole weight at each share, and gradients with a last axis for the share.

    A row also moves the cut-off, so the result depends on the curve's `steepness` there.
    """
    whole = tally.x[-1]
    cuts = tally.at(shares)
    values = height.at(cuts) / whole
    group, part = tally.locate(shares)
    taken = np.clip(group - np.arange(tally.groups)[:, None] + part, 0, 1)
    gradient = height.slopes(cuts)[:, :, None] * taken
    gradient[0] += steepness * (shares - taken) - values
    return values, gradient / whole


def steepness(tally: Tally, height: Height, shares: Array) -> Array:
    """The curve's slope over a few percent of the weight around each share."""
    reach = np.minimum(0.025, shares / 2)
    before, after = shares - reach, np.minimum(shares + reach, 1)
    return (height.at(tally.at(after)) - height.at(tally.at(before))) / ((after - before) * tally.x[-1])
