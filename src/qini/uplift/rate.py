"""Rank-weighted average treatment effects (RATE), as in R's grf: see Yadlowsky and others (2025).

With M the running sum of AIPW scores and x the running weight, the TOC curve is M/x less its last value.
`autoc` is its mean over the rows. `rate_qini` weights it by the share, which makes it the area between M and
its chord.
"""

from typing import Any

import numpy as np

from qini.core.arrays import Floats, Ints, dot
from qini.core.curves import CurveFormula, area_gradient
from qini.core.linearized import Linearized
from qini.core.ranked import Ranked
from qini.core.tally import Tally
from qini.uplift.experiment import AipwScores

DEFINITIONS = {
    "rate_qini": "Mean of the TOC curve times the share (grf's QINI)",
    "autoc": "Mean of the TOC curve: each top share's uplift less the average uplift (grf's AUTOC)",
}


class Rate:
    def __init__(self, scores: AipwScores[Any]) -> None:
        self._coefficients, self._by_propensity = scores.coefficients, scores.by_propensity
        names = (
            ["n", "y"] if scores.rows.arm is None else ["n_control", "n_treated", "y_control", "y_treated"]
        )
        derivatives = dict(zip(names, scores.coefficients.ravel().tolist(), strict=True))
        self._formula = CurveFormula(self._running_scores, lambda _: derivatives)

    def integral(self, piece: Tally, row_counts: Ints) -> Floats:
        """Return this piece's part of twice the area under M, and of the rows' sum of weight times M/x."""
        x, scores = piece.x, self._running_scores(piece)
        widths = x[1:] - x[:-1]
        means = dot(widths, scores[1:] / x[1:])
        if row_counts[-1] - row_counts[0] > piece.groups:
            means += _within_ties(x, scores, np.diff(row_counts))
        return np.array([dot(widths, scores[1:] + scores[:-1]), means])

    def values(self, integral: Floats, last: Tally) -> list[float]:
        """Return `rate_qini` and `autoc`, given the last block of the tally."""
        total = self._running_scores(last.points([-1]))[0]
        return [
            self._formula.area_above_diagonal(integral[0], last),
            float((integral[1] - total) / last.x[-1]),
        ]

    def statistics(self, scored: Ranked) -> Linearized:
        tally = Tally(("n", "y"), scored.tally.sums[:2])
        gradients = np.array([area_gradient(tally, self._formula)[1], self._autoc_gradient(tally)])
        if self._by_propensity is not None:
            # Each row also moves the treated share, by which all the scores are divided.
            kernels, weight = gradients[:, 1, 1] / self._coefficients[1, 1], tally.x[-1]
            slopes = kernels @ np.einsum("ca,cag->g", self._by_propensity, np.diff(tally.sums))
            gradients[:, 0] += (
                np.outer(slopes, np.arange(2) - tally["n_treated"][-1] / weight)[..., None] / weight
            )
        values = self.values(np.asarray(scored.integrals["rate"]), tally)
        return Linearized.of(scored, np.array(values), gradients, tally.columns)

    def toc(self, tops: Tally) -> Floats:
        """Return the curve's heights at these points, the last of which is everyone."""
        means = self._running_scores(tops) / tops.x
        return means - means[-1]

    def _running_scores(self, tally: Tally) -> Floats:
        return self._coefficients.ravel() @ tally.sums[:2].reshape(self._coefficients.size, -1)

    def _autoc_gradient(self, tally: Tally) -> Floats:
        """AUTOC is the mean of a row's score times -ln(share) - 1, where the share moves with the weights."""
        whole = tally.x[-1]
        share, effects = tally.x / whole, self._running_scores(tally) / whole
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


def _within_ties(x: Floats, effects: Floats, sizes: Ints) -> float:
    """Return what the rows inside tie groups add, beyond counting each group at its last row.

    A group's rows are taken to be equally heavy, so that their order cannot matter.
    """
    tied = np.flatnonzero((sizes > 1) & (x[1:] > x[:-1]))
    start, end, size = x[tied], x[tied + 1], sizes[tied]
    width = end - start
    # Within a group M/x is its mean effect plus offset/x, and the sum of 1/x is a harmonic one.
    offset = effects[tied] - (effects[tied + 1] - effects[tied]) / width * start
    before = start / width * size
    return dot(offset, _digamma(before + size + 1) - _digamma(before + 1) - width / end)


def _digamma(x: Floats) -> Floats:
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
