"""Whether who was treated departs, along a ranking, from what assignment by lot would give."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from qini.core.arrays import Array, blocks, power_sums
from qini.core.cells import Cells, unit_powers
from qini.core.outline import Outline
from qini.core.tally import Rows
from qini.uplift.bands import BANDS, STARTS, STOPS

_FALSE_ALARM = 1 / 2000  # the chance of refusing an experiment that was properly randomized
# A score made from outcome and arm puts one arm's responders at an end, too few to show in a tenth.
_ENDS = np.array([0.01, 0.02, 0.05, 0.95, 0.98])
CUTS = np.append(STOPS, _ENDS)


def departures(weight: Any, arm: Any, chance: Any) -> tuple[Any, Any]:
    """Each row's excess of treated weight, and its variance."""
    excess, variance = arm - chance, chance * (1 - chance)
    return (excess, variance) if weight is None else (excess * weight, variance * weight * weight)


@dataclass(frozen=True)
class Lot:
    """The assignment that is claimed: by these chances, or else by one for all."""

    rows: Rows
    chances: Array | None
    scores: int  # how many rankings are checked in all

    def is_contradicted(self, merged: Outline) -> bool:
        """By the excess of treated weight in each band or end, or its trend. `merged` is cut at `CUTS`."""
        tally = merged.tally
        sizes = np.diff(tally.x) / tally.x[-1]
        in_band = tally.taken(STOPS) - tally.taken(STARTS)
        trend = sizes.cumsum() - sizes / 2 - 0.5
        contrasts = np.column_stack([in_band - 1 / BANDS, tally.taken(_ENDS) - _ENDS, trend])
        if self.chances is None:
            weight = np.diff(tally.weight)
            share = weight[1].sum() / tally.x[-1]
            excess = (weight[1] - share * weight.sum(axis=0)) @ contrasts
            second, fourth = unit_powers(merged.cells, np.array([contrasts, contrasts]))
            variance, lump = share * (1 - share) * second, abs(1 - 2 * share) * _grain(second, fourth)
        else:  # which also claim how many were treated in all
            contrasts = np.column_stack([contrasts, np.ones(len(sizes))])
            excess, variance, lump = self._against_chances(merged.cells, np.vstack([contrasts] * 2))
        # Bernstein's term: where one arm is unlikely, its count has a long tail.
        noise = np.sqrt(variance + lump * np.abs(excess) / 3)
        z = NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / len(excess) / self.scores)
        return bool((np.abs(excess) > z * noise + 1e-12 * tally.x[-1]).any())

    def _against_chances(self, cells: Cells, contrasts: Array) -> tuple[Array, Array, Array]:
        excess, variance = self._departures(cells)
        if cells.clusters is None:
            lump = _grain(*self._weight_powers()) * np.abs(contrasts).max(0)
            return excess @ contrasts, variance @ contrasts**2, lump
        squares = (self._swings(cells) @ contrasts) ** 2
        second = squares.sum(axis=0)
        return excess @ contrasts, second, 2 * _grain(second, (squares**2).sum(axis=0))

    def _departures(self, cells: Cells) -> tuple[Array, Array]:
        """Summed by cell."""
        assert self.chances is not None
        sums = np.zeros(cells.size, complex)
        for block in blocks(len(self.rows)):
            rows = self.rows[block]
            terms = np.empty(len(rows), complex)
            terms.real, terms.imag = departures(rows.weight, rows.arm, self.chances[block])
            np.add.at(sums, cells.index[block].astype(np.intp), terms)
        return sums.real, sums.imag

    def _weight_powers(self) -> tuple[float, float]:
        """In proportion to the sums of the second and of the fourth."""
        second, _, fourth = np.ones(3) if self.rows.weight is None else power_sums(self.rows.weight)
        return second, fourth

    def _swings(self, cells: Cells) -> Array:
        """The departures' standard deviations, summed as (pooled cluster, cell)."""
        assert cells.clusters is not None
        swings = np.sqrt(departures(self.rows.weight, self.rows.arm, self.chances)[1])
        return cells.clusters.tally(replace(self.rows, weight=swings), 0, cells.index, cells.size)[:, ::2]


def _grain(second: Any, fourth: Any) -> Array:
    """The size of the units that make up most of a sum of squares."""
    return np.sqrt(fourth / np.where(second > 0, second, 1))
