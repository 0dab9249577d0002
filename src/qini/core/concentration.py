"""The curve of a running total against running weight: every Lorenz curve, gains curve and Gini.

Twice its area is the *lead*, Σᵢ Σⱼ wᵢ wⱼ yᵢ sign(keyᵢ - keyⱼ) / W². Over the mean, that is a Gini.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Array, blocks
from qini.core.curve import Height, area, area_gradient, beyond_chord, twice_under
from qini.core.linearized import Linearized
from qini.core.sort import ends_of_ties, sort_rows, sort_values
from qini.core.tally import Rows, Tally, tally_blocks, tally_in_order

TOTAL = Height(lambda tally: tally.total[0], lambda tally: np.array([0.0, 1.0])[:, None, None])


def mean_of(rows: Rows) -> Linearized:
    value = rows.average(rows.value)
    return Linearized(value, (rows.value - value) * rows.shares)


def lead_and_mean(key: Array, rows: Rows) -> tuple[float, float]:
    value, last = area(tally_blocks(key, rows), TOTAL)
    return 2 * value, float(last.total[0, 0] / last.x[0])


def own_lead_and_mean(rows: Rows) -> tuple[float, float]:
    """Of rows ranked by their own values."""
    if rows.weight is not None or rows.is_binary:
        return lead_and_mean(rows.value, rows)
    rising = sort_values(rows.value)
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


def _area_of_steps(steps: Array, width: int = 1, end: int | None = None) -> tuple[float, float]:
    """Beyond the chord of their running sum, and that sum. All are equally wide, but for any last `end`."""
    x, y = np.arange(0.0, (len(steps) + 1) * width, width), np.zeros(len(steps) + 1)
    x[-1] = last = end or len(steps)
    total = float(steps.cumsum(out=y[1:])[-1])
    return beyond_chord(twice_under(x, y), last, total) * last**2, total


@dataclass(frozen=True)
class Lineup:
    """Rows by falling key, with exact influences in that order."""

    rows: Rows
    order: Array  # where each stood before; empty if that was not kept
    ends: Array  # a mask of the last of each tie group
    tally: Tally

    @classmethod
    def of(cls, key: Array, rows: Rows) -> "Lineup":
        order, ends = sort_rows(key)
        rows = rows.take(order)
        return cls(rows, order, ends, tally_in_order(rows, ends))

    @classmethod
    def rising(cls, rows: Rows) -> "Lineup":
        """Unweighted rows by their own rising values."""
        rows = Rows(sort_values(rows.value), None, rows.arm, rows.arms)
        ends = ends_of_ties(rows.value)
        sums = np.empty((2, 1, len(rows) + 1))
        sums[1, 0, 0] = 0
        for block in blocks(len(rows) + 1):
            sums[0, 0, block] = np.arange(block.start, block.stop, dtype=float)
        rows.value.cumsum(out=sums[1, 0, 1:])
        tally = Tally(sums if ends.all() else sums.compress(np.append(True, ends), axis=2))
        return cls(rows, np.empty(0, np.intp), ends, tally)

    @cached_property
    def last_places(self) -> Array:
        return self.ends.nonzero()[0]

    @cached_property
    def mean(self) -> Linearized:
        return mean_of(self.rows)

    def lead_gradient(self) -> tuple[float, Array, Array]:
        """The lead, and its derivatives by each row's weight and by its total."""
        value, gradient = area_gradient(self.tally, TOTAL)
        gradient = gradient[:, 0]
        gradient *= 2
        if self.tally.groups < len(self.rows):
            gradient = np.repeat(gradient, np.diff(self.last_places, prepend=-1), axis=1)
        return 2 * value, gradient[0], gradient[1]

    def lead(self) -> Linearized:
        value, by_weight, by_total = self.lead_gradient()
        influence = by_total * self.rows.value
        influence += by_weight
        if self.rows.weight is not None:
            influence *= self.rows.weight
        return Linearized(value, influence)

    def unsorted(self, statistic: Linearized) -> Linearized:
        """With influences back in the rows' first order."""
        influence = np.empty_like(statistic.influence)
        influence[self.order] = statistic.influence
        return Linearized(statistic.value, influence)
