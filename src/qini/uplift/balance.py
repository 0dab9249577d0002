"""Whether who was treated departs, along a ranking, from what assignment by lot would give."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks, power_sums
from qini.core.cells import Cells, Sampling, unit_powers
from qini.core.outline import Outline
from qini.core.tally import Order, Rows
from qini.uplift.bands import BANDS, STARTS, STOPS

_FALSE_ALARM = 1 / 2000  # the chance of refusing an experiment that was properly randomized


class Lot:
    """The assignment that is claimed: by these chances, or else by one for all."""

    def __init__(self, rows: Rows, chances: Array | None, scores: int) -> None:
        """`scores` is how many rankings are checked in all."""
        self._rows, self._chances = rows, chances
        self._z = NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / (BANDS + 2) / scores)

    def is_contradicted(self, merged: Outline) -> bool:
        """By the excess of treated weight in each band, or its trend. `merged` is cut at the bands."""
        tally = merged.tally
        sizes = np.diff(tally.x) / tally.x[-1]
        in_band = tally.taken(STOPS) - tally.taken(STARTS)
        contrasts = np.column_stack([in_band - 1 / BANDS, sizes.cumsum() - sizes / 2 - 0.5])
        if self._chances is None:
            weight = np.diff(tally.weight)
            share = weight[1].sum() / tally.x[-1]
            excess = (weight[1] - share * weight.sum(axis=0)) @ contrasts
            second, fourth = unit_powers(merged.cells, np.array([contrasts, contrasts]))
            variance, lump = share * (1 - share) * second, abs(1 - 2 * share) * _grain(second, fourth)
        else:  # which also claim how many were treated in all
            contrasts = np.column_stack([contrasts, np.ones(len(sizes))])
            excess, variance, lump = self._against_chances(
                merged.cells, np.vstack([contrasts] * 2), self._chances
            )
        # Bernstein's term: where one arm is unlikely, its count has a long tail.
        noise = np.sqrt(variance + lump * np.abs(excess) / 3)
        return bool((np.abs(excess) > self._z * noise + 1e-12 * tally.x[-1]).any())

    def is_contradicted_by(self, score: Array, sampling: Sampling) -> bool:
        return self.is_contradicted(Outline.of(Order.of(score), sampling, {}, STOPS).merged_around(STOPS))

    def _against_chances(self, cells: Cells, contrasts: Array, chances: Array) -> tuple[Array, Array, Array]:
        rows, sums = self._rows, np.zeros(len(contrasts), complex)
        for block in blocks(len(rows)):
            chance, weight = chances[block], 1.0 if rows.weight is None else rows.weight[block]
            terms = np.empty(len(chance), complex)
            terms.real, terms.imag = weight * (rows.arm[block] - chance), weight**2 * chance * (1 - chance)
            np.add.at(sums, cells.index[block].astype(np.intp), terms)
        if cells.clusters is None:
            second, _, fourth = np.ones(3) if rows.weight is None else power_sums(rows.weight)
            return (
                sums.real @ contrasts,
                sums.imag @ contrasts**2,
                _grain(second, fourth) * np.abs(contrasts).max(0),
            )
        swings = np.sqrt(chances * (1 - chances)) * (1 if rows.weight is None else rows.weight)
        by_cluster = cells.clusters.tally(replace(rows, weight=swings), 0, cells.index, len(contrasts))
        squares = (by_cluster[:, ::2] @ contrasts) ** 2
        second = squares.sum(axis=0)
        return sums.real @ contrasts, second, 2 * _grain(second, (squares**2).sum(axis=0))


def _grain(second: Any, fourth: Any) -> Array:
    """The size of the units that make up most of a sum of squares."""
    return np.sqrt(fourth / np.where(second > 0, second, 1))
