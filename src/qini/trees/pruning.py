"""Undoing the splits that chance could have made, or whose sides are too noisy."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from qini.core.arrays import Array
from qini.trees.nodes import ALL_BINS, NODE
from qini.trees.training import Training


@dataclass(frozen=True)
class Pruned:
    nodes: Array
    findings: Array  # from growing, with parents numbered anew
    p_values: dict[int, float]  # of the nodes that stay split, allowing for the search
    significance: float | None


@dataclass(frozen=True)
class Pruner:
    training: Training
    significance: float | None
    max_standard_error: float | None

    def prune(self, nodes: Array, findings: Array, choosing: Array) -> Pruned:
        """From the root down, on the rows that grew the tree."""
        kept, rows_of, p_values = [0], {0: choosing}, {}
        pruned, findings = np.zeros(len(nodes), NODE), findings.copy()
        for place, old in enumerate(kept):  # which grows meanwhile
            (feature, child, left), rows = nodes[old].tolist(), rows_of.pop(old)
            pruned[place] = 0, place, ALL_BINS
            if child == old:
                continue
            is_left = (np.uint64(left) >> self.training.bins[rows, feature]) & np.uint64(1) == 1
            findings["t_squared"][old] /= design_effect(self.training, rows, is_left)
            p_value, standard_error = self._judge(rows, is_left, findings[old])
            if p_value > (self.significance or 1) or standard_error > (self.max_standard_error or math.inf):
                continue
            pruned[place], p_values[place] = (feature, len(kept), left), p_value
            kept += [child, child + 1]
            rows_of |= {child: rows[is_left], child + 1: rows[~is_left]}
            findings["parent"][child : child + 2] = place
        return Pruned(pruned[: len(kept)], findings[kept], p_values, self.significance)

    def _judge(self, rows: Array, is_left: Array, finding: np.void) -> tuple[float, float]:
        """The split's p-value, and the larger of its sides' standard errors.

        t squared takes the four cells to be equally noisy, and rows to be independent. So a statistic
        that assumes neither must agree.
        """
        training = self.training
        cell = 2 * is_left + (rows >= training.first_treated)
        weight, value = training.weight[rows], training.value[rows]
        share = weight / np.bincount(cell, weight)[cell]
        means = np.bincount(cell, share * value)
        unit = np.arange(len(rows)) if training.cluster is None else training.cluster[rows]
        place = 4 * unit + cell

        def by_unit(terms: Array) -> Array:
            return np.bincount(place, terms, 4 * (int(unit.max()) + 1)).reshape(-1, 4)

        units = 1 / np.square(by_unit(share)).sum(axis=0)  # the effective number in each cell
        if units.min() < 2 - 1e-9:
            return 1.0, math.inf
        influence = by_unit(share * (value - means[cell])) * np.sqrt(units / (units - 1))
        sides = influence[:, 1::2] - influence[:, ::2]
        gap = means[1] - means[0] - means[3] + means[2]
        variance = np.square(sides[:, 0] - sides[:, 1]).sum()
        square = min(finding["t_squared"], gap**2 / variance if variance else math.inf)
        tries = finding["tries"] * len(training.binning.features)
        p_value = min(1.0, 2 * stdtr(units.min() - 1, -math.sqrt(square)) * tries)
        return float(p_value), math.sqrt(np.square(sides).sum(axis=0).max())


def design_effect(training: Training, rows: Array, is_left: Array | bool = False) -> float:
    """The variance of a weighted mean of these rows, over what Kish's effective size makes of it.

    Kish's size, on which t squared rests, takes weights to be unrelated to outcomes. Where only a sample
    of non-responders was kept they are not, and the mean is far surer. The linearized variance is
    sum(w² e²) / sum(w)², and Kish's is sum(w e²) / sum(w) times sum(w²) / sum(w)², with e the residual
    within an arm and side. Pooling their ratio over those cells is our own choice.
    """
    cell = 2 * is_left + (rows >= training.first_treated)
    weight, value = training.weight[rows], training.value[rows]
    means = np.bincount(cell, weight * value) / np.bincount(cell, weight)
    squares, relative = np.square(value - means[cell]), weight / weight.max()
    linearized, kish = np.average(squares, weights=relative**2), np.average(squares, weights=relative)
    return float(linearized / kish) if linearized else 1.0
