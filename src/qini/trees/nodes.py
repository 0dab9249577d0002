"""Trees as one array of nodes, and sending rows down them."""

from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array, blocks, in_threads
from qini.trees.compiled import compiled

# A row goes to `child` if its bin's bit is set in `left`, and else to the node after that.
# A leaf is its own child, with every bit set, so that a walk needs no branch.
NODE = np.dtype([("feature", "u4"), ("child", "u4"), ("left", "u8")])
ALL_BINS = 2**64 - 1

_BLOCK = 2048  # rows whose bins and sums stay in cache while every tree is walked


@dataclass(frozen=True)
class Trees:
    nodes: Array
    roots: Array
    depth: int

    @classmethod
    def joined(cls, trees: list[Array], depth: int) -> "Trees":
        sizes = [len(tree) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
        nodes = np.concatenate(trees)
        nodes["child"] += np.repeat(roots, sizes)
        return cls(nodes, roots, depth)

    def mean(self, bins: Array, values: Array, threads: int, halves: Array | None = None) -> Array:
        """Each row's mean over the trees of its leaf's `values`, which are (node, column).

        Given `halves`, packed bits as (pair of trees, row), a row uses only that tree of each pair.
        """
        sums = np.zeros((len(bins), values.shape[1]), values.dtype)
        roots = self.roots if halves is None else self.roots.reshape(-1, 2)

        def add(block: slice) -> None:
            if halves is None:
                sides = np.zeros((1, len(sums[block])), np.uint8)
            else:
                sides = np.unpackbits(halves[:, block.start // 8 : (block.stop + 7) // 8], axis=1)
            _add(
                bins[block], self.nodes, roots.reshape(len(roots), -1), sides, self.depth, values, sums[block]
            )

        list(in_threads(add, blocks(len(bins), _BLOCK), threads if len(bins) > _BLOCK else 1))
        sums /= len(roots)
        return sums

    def leaves(self, bins: Array) -> Array:
        """Of a single tree: the node at which each row ends."""
        return self.mean(bins, np.arange(len(self.nodes), dtype=float)[:, None], 1)[:, 0].astype(np.intp)


@compiled
def _add(
    bins: Array, nodes: Array, roots: Array, sides: Array, depth: int, values: Array, sums: Array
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
