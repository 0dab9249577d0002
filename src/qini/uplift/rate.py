"""Rank-weighted average treatment effects, as R's grf defines them.

With M the running sum of effect scores and x the running weight, the TOC curve is M/x less its last
value. `autoc` is its mean over the rows. `rate_qini` weights it by the share, which makes it the area
between M and its chord.
"""

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.cells import Statistic
from qini.core.curve import Height, area_gradient, beyond_chord, twice_under
from qini.core.outline import Outline
from qini.core.tally import Tally
from qini.uplift.views import Effects

DEFINITIONS = {
    "rate_qini": "Mean of the TOC curve times the share (grf's QINI)",
    "autoc": "Mean of the TOC curve: each top share's uplift less the average uplift (grf's AUTOC)",
}


class Rate:
    def __init__(self, effects: Effects) -> None:
        self._coefficients, self._by_chance = effects.coefficients, effects.by_chance
        self._height = Height(self._running_effects, lambda tally: effects.coefficients[..., None])

    def summand(self, piece: Tally, ends: Array) -> Array:
        """This piece's part of twice the area under M, and of the sum of weight times M/x over its rows."""
        x, effects = piece.x, self._running_effects(piece)
        widths = x[1:] - x[:-1]
        means = dot(widths, effects[1:] / x[1:])
        if ends[-1] - ends[0] > piece.groups:
            means += _within_ties(x, effects, np.diff(ends))
        return np.array([twice_under(x, effects), means])

    def values(self, sums: Array, last: Tally) -> tuple[float, float]:
        """`rate_qini` and `autoc`."""
        whole, effects = last.x[-1], self._running_effects(last)[-1]
        return beyond_chord(sums[0], whole, effects), float((sums[1] - effects) / whole)

    def statistics(self, outline: Outline) -> list[Statistic]:
        gradients = area_gradient(outline.tally, self._height)[1], self._autoc_gradient(outline.tally)
        for gradient in gradients:
            self._allow_for_estimated_chance(gradient, outline.tally)
        values = self.values(outline.sums["rate"], outline.tally)
        return Statistic.several(list(zip(values, gradients, strict=True)), outline.cells)

    def toc(self, tops: Tally) -> Array:
        """At each of these points, the last of which is everyone."""
        means = self._running_effects(tops) / tops.x
        return means - means[-1]

    def _running_effects(self, tally: Tally) -> Array:
        return self._coefficients.ravel() @ tally.sums.reshape(self._coefficients.size, -1)

    def _allow_for_estimated_chance(self, gradient: Array, tally: Tally) -> None:
        """Each row also moves the treated share, by which all effect scores are divided."""
        if self._by_chance is not None:
            kernel = gradient[1, 1] / self._coefficients[1, 1]
            slope = np.einsum("ka,kag,g", self._by_chance, np.diff(tally.sums), kernel)
            whole = tally.x[-1]
            gradient[0] += slope * (np.arange(2) - tally.weight[1, -1] / whole)[:, None] / whole

    def _autoc_gradient(self, tally: Tally) -> Array:
        """Of the mean of effect score times -ln(share) - 1, where the share moves with the weights."""
        whole = tally.x[-1]
        share, effects = tally.x / whole, self._running_effects(tally) / whole
        widths, rises = np.diff(share), np.diff(effects)
        # ln(end / start) for each group. The first starts at zero, where it is only ever multiplied by zero.
        logs = np.append(0, np.log1p(widths[1:] / share[1:-1]))
        widths = np.where(widths > 0, widths, np.inf)  # a group can be so light that rounding loses it
        within = np.isfinite(widths) - share[:-1] * logs / widths  # a group's mean of ln(end / share)
        kernel = within - np.log(share[1:]) - 1
        pulls = rises / widths * logs
        later = np.append(np.cumsum(pulls[:0:-1])[::-1], 0)
        gradient = self._coefficients[..., None] * kernel
        gradient[0] += effects[-1] - dot(rises, kernel) - later - rises / widths * within
        return gradient / whole


def _within_ties(x: Array, effects: Array, sizes: Array) -> float:
    """What the rows inside tie groups add, beyond counting each group at its last row.

    A group's rows are taken to be equally heavy, so that their order cannot matter.
    """
    tied = np.flatnonzero((sizes > 1) & (x[1:] > x[:-1]))
    start, end, size = x[tied], x[tied + 1], sizes[tied]
    width = end - start
    # Within a group M/x is its mean effect plus offset/x, and the sum of 1/x is a harmonic one.
    offset = effects[tied] - (effects[tied + 1] - effects[tied]) / width * start
    before = start / width * size
    return dot(offset, _digamma(before + size + 1) - _digamma(before + 1) - width / end)


def _digamma(x: Array) -> Array:
    """SciPy has one, but importing it would add a third to a command's time."""
    small = x < 30
    shifted = np.where(small, x + 30, x)
    inverse_square = shifted**-2.0
    value = (
        np.log(shifted)
        - 0.5 / shifted
        - inverse_square * (1 / 12 - inverse_square * (1 / 120 - inverse_square / 252))
    )
    value[small] -= (1 / (x[small, None] + np.arange(30))).sum(axis=1)
    return value
