"""Bagged trees and a trend, blended by what the rows that each left out show.

A tree's prediction is the sum of its steps from parent to child. Trusting the steps in several ways gives
several forests from one set of trees, from nearly stumps to the full depth.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from qini.core.arrays import Array, blocks, in_threads
from qini.trees.growing import Grower
from qini.trees.nodes import Trees
from qini.trees.training import Training
from qini.trees.trend import Trend

# Weights of the trend and of each way in `_trust`, before the rows are heard; then how far they may move.
_USUAL = np.array([0.4, 0.55, 0.1, 0.05, 0.0])
_LEEWAY = np.array([0.6, 0.6, 0.7, 2.0, 0.25])
_LEAST = 0.05  # of the usual weights stays, so that a signal too faint to show can still rank


def _trust(findings: Array, size: Array) -> Array:
    """In each node's split: by the node's size, by size and merit, by merit alone, and in full."""
    merit = np.maximum(findings["merit"], 0)
    return np.column_stack(
        [size**2, np.sqrt(size) / (1 + np.exp((8 - merit) / 3)), merit**3 / (merit**3 + 16**3), size**0]
    )


@dataclass(frozen=True)
class Blend:
    """Of effects about their average."""

    trees: Trees
    values: Array  # by node
    trend: Array  # (feature, bin)
    importances: Array
    left_out: Array  # each training row's prediction, from trees and trends that did not see it


def bag(
    training: Training, grower: Grower, pairs: int, share: float, draw: np.random.Generator, threads: int
) -> Blend:
    """The grower's values have mean zero in each arm. The trees of a pair have opposite halves."""
    halves = np.empty((pairs, (len(training) + 7) // 8), np.uint8)
    draws = draw.spawn(pairs)

    def grow_pair(pair: int) -> list[tuple[Array, Array]]:
        coins = np.frombuffer(draws[pair].bytes(training.units // 8 + 1), np.uint8)
        half = training.by_row(np.unpackbits(coins, count=training.units)).view(bool)
        halves[pair] = np.packbits(half)
        return [grower.grow(np.flatnonzero(rows), draws[pair], share) for rows in (half, ~half)]

    grown = [tree for pair in in_threads(grow_pair, range(pairs), threads) for tree in pair]
    trees = Trees.joined([nodes for nodes, _ in grown], grower.rules.depth)
    findings = np.concatenate([own for _, own in grown])
    root = np.repeat(trees.roots, [len(own) for _, own in grown])
    parent = root + np.maximum(findings["parent"], 0)
    # A half that lacks an arm has no effect to give, and no split.
    effect, spread = np.nan_to_num(findings["effect"]), np.nan_to_num(findings["spread"], nan=1.0)
    size = spread[root] / spread
    steps = (effect - effect[parent])[:, None] * _trust(findings, size)[parent]
    values = np.zeros_like(steps)
    for depth in range(1, trees.depth + 1):
        level = np.flatnonzero(findings["depth"] == depth)
        values[level] = values[parent[level]] + steps[level]

    signal, precision = _evidence(training, grower)
    fold = training.by_row(draw.integers(256, size=training.units, dtype=np.uint8))
    trend = Trend.fit(grower.features, grower.bins, signal, precision, fold, int(draw.integers(2**32)))
    forests = trees.mean(grower.bins, values.astype(np.float32), threads, halves)
    weights = _weights(trend.left_out, forests, signal, precision)

    moved = _blended(steps, weights[1:]) ** 2 * size / len(grown)
    importances = np.bincount(trees.nodes["feature"][parent], moved, len(grower.features))
    return Blend(
        trees,
        _blended(values, weights[1:]),
        weights[0] * trend.table,
        importances + weights[0] ** 2 * trend.variances,
        weights[0] * trend.left_out + _blended(forests, weights[1:]),
    )


def _blended(columns: Array, weights: Array) -> Array:
    return np.einsum("rc,c->r", columns, weights)


def _evidence(training: Training, grower: Grower) -> tuple[Array, Array]:
    """Each row's signal and precision, scaled to the noise of the units that were assigned."""
    signal, precision = grower.weight * grower.value, grower.weight.copy()
    if grower.first_treated is not None:
        chance = grower.weight[training.arms[1]].sum() / grower.weight.sum()
        for arm, contrast in zip(training.arms, (-chance, 1 - chance), strict=True):
            signal[arm] *= contrast
            precision[arm] *= contrast**2
    squares = np.square(signal).sum()
    if training.cluster is not None:
        squares = max(squares, np.square(np.bincount(training.cluster, signal)).sum())
    scale = precision.sum() / squares if squares else 1.0
    signal *= scale
    precision *= scale
    return signal, precision


def _weights(trend: Array, forests: Array, signal: Array, precision: Array) -> Array:
    """Least squares, drawn towards the usual weights, with none negative."""
    products, moments = np.zeros((1 + len(_USUAL),) * 2), np.zeros(1 + len(_USUAL))
    for block in blocks(len(signal)):
        columns = np.array([np.ones(len(trend[block])), trend[block], *forests[block].T])
        products += np.einsum("ar,br->ab", columns * precision[block], columns)
        moments += np.einsum("ar,r->a", columns, signal[block])
    # The constant is fitted freely, and drops out.
    means = products[0, 1:] / products[0, 0]
    products, moments = products[1:, 1:] - np.outer(means, products[0, 1:]), moments[1:] - means * moments[0]
    products += np.diag(_LEEWAY**-2)
    least, root = _LEAST * _USUAL, np.linalg.cholesky(products)
    wanted = np.linalg.solve(root, moments + _USUAL / _LEEWAY**2 - products @ least)
    return least + nnls(root.T, wanted)[0]
