"""All that is needed to predict, as plain arrays: the bins, the trees' nodes, their values and a trend."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qini.core.arrays import Floats, Ints, blocks, in_threads
from qini.data.features import FeatureTable
from qini.trees.binning import Binning, Bins
from qini.trees.compiled import compiled
from qini.trees.trend import look_up

# A row goes to `child` if its bin's bit is set in `left`, and else to the node after that.
# A leaf is its own child, with every bit set, so that a walk needs no branch.
NODE = np.dtype([("feature", "u4"), ("child", "u4"), ("left", "u8")])
Nodes = NDArray[np.void]
ALL_BINS = 2**64 - 1
MAX_DEPTH = 16

_BLOCK = 2048  # The bins and sums of this many rows stay in cache while every tree is walked.


@dataclass(frozen=True)
class Trees:
    """Any number of trees, in one array of nodes."""

    nodes: Nodes
    roots: NDArray[np.uint32]
    depth: int

    @classmethod
    def joined(cls, trees: list[Nodes], depth: int) -> "Trees":
        sizes = [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
        nodes = np.concatenate(trees)
        nodes["child"] += np.repeat(roots, sizes)
        return cls(nodes, roots, depth)

    def mean(self, bins: Bins, values: Floats, threads: int, halves: Bins | None = None) -> Floats:
        """Return each row's mean over the trees of its leaf's `values`, which are (node, column).

        Given `halves`, packed bits as (pair of trees, row), a row uses only that tree of each pair.
        """
        sums = np.zeros((len(bins), values.shape[1]), values.dtype)
        roots = self.roots if halves is None else self.roots.reshape(-1, 2)

        def add(block: slice) -> None:
            if halves is None:
                sides = np.zeros((1, len(sums[block])), np.uint8)
            else:
                sides = np.unpackbits(halves[:, block.start // 8 : (block.stop + 7) // 8], axis=1)
            _add_leaf_values(
                bins[block], self.nodes, roots.reshape(len(roots), -1), sides, self.depth, values, sums[block]
            )

        list(in_threads(add, blocks(len(bins), _BLOCK), threads if len(bins) > _BLOCK else 1))
        sums /= len(roots)
        return sums

    def leaves(self, bins: Bins) -> Ints:
        """Return the node of a single tree at which each row ends."""
        return self.mean(bins, np.arange(len(self.nodes), dtype=float)[:, None], 1)[:, 0].astype(np.intp)


@dataclass(frozen=True)
class Predictor:
    """A prediction is the mean over the trees of a row's leaf's value, plus what the trend gives its bins."""

    binning: Binning
    trees: Trees
    values: Floats  # (node)
    trend: Floats | None = None  # (feature, bin)

    def predict(self, features: object, threads: int = 1) -> Floats:
        return self.of_bins(self.binning.cut(FeatureTable.of(features), threads), threads)

    def of_bins(self, bins: Bins, threads: int) -> Floats:
        scores = self.trees.mean(bins, self.values[:, None], threads)[:, 0]
        if self.trend is not None:
            scores += look_up(self.trend[None], np.zeros(len(bins), np.uint8), bins)
        return scores


@compiled
def _add_leaf_values(
    bins: Bins, nodes: Nodes, roots: NDArray[np.uint32], sides: Bins, depth: int, values: Floats, sums: Floats
) -> None:
    at = np.empty(len(bins), np.uint32)
    for group in range(len(roots)):
        side = sides[group % len(sides)]
        for row in range(len(bins)):
            at[row] = roots[group, side[row]]
        for _ in range(depth):
            for row in range(len(bins)):
                node = nodes[at[row]]
                is_left = (node["left"] >> np.uint64(bins[row, node["feature"]])) & np.uint64(1)
                at[row] = node["child"] + np.uint64(1) - is_left
        for row in range(len(bins)):
            for column in range(values.shape[1]):
                sums[row, column] += values[at[row], column]
