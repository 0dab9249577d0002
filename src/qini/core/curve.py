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
    under = 0.0
    for piece in pieces:
        y = height.at(piece)
        under += twice_under(piece.x, y)
    return beyond_chord(under, piece.x[-1], y[-1]), piece.points(slice(-1, None))


def twice_under(x: Array, y: Array) -> float:
    return dot(x[1:] - x[:-1], y[1:] + y[:-1])


def beyond_chord(twice_under: float, last_x: float, last_y: float) -> float:
    return float((twice_under - last_x * last_y) / (2 * last_x**2))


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


def height_gradient(
    tally: Tally, height: Height, ends: tuple[Array, Array], steepness: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The height of each stretch between two shares over the whole weight, and a family of gradients.

    A row also moves the cut-offs, so the result depends on the curve's `steepness` at both `ends`.
    """
    (starts, stops), whole = ends, tally.x[-1]
    before, through = tally.taken(starts), tally.taken(stops)
    stretches = Tally(tally.at(stops).sums - tally.at(starts).sums)
    values = height.at(stretches) / whole
    gradient = height.slopes(stretches)[:, :, None] * (through - before)
    gradient[0] += steepness[1] * (stops - through) - steepness[0] * (starts - before) - values
    return values, gradient / whole


def steepness(tally: Tally, height: Height, shares: Array) -> Array:
    """The curve's slope over a few percent of the weight around each share."""
    reach = np.minimum(0.025, shares / 2 + 1e-9)
    before, after = np.maximum(shares - reach, 0), np.minimum(shares + reach, 1)
    return (height.at(tally.at(after)) - height.at(tally.at(before))) / ((after - before) * tally.x[-1])
