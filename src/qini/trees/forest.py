"""Bagged uplift trees (Breiman 1996) and a trend, blended as the rows that each left out suggest.

A tree's prediction is the sum of its steps from parent to child. Trusting the steps in several ways gives
several forests from one set of trees, from nearly stumps to the full depth. That, and the blend, are ours.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from qini.core import tuned
from qini.core.arrays import Floats, blocks, in_threads
from qini.data.options import check_number, check_whole
from qini.trees.estimator import UpliftModel, thread_count
from qini.trees.kernels import Grower, NodeStatistics, SplitRules
from qini.trees.predictor import MAX_DEPTH, Nodes, Predictor, Trees
from qini.trees.training import Training
from qini.trees.trend import Trend

_BASELINE_RULES = SplitRules(
    max_depth=tuned.BASELINE_DEPTH,
    min_leaf_rows=tuned.BASELINE_MIN_LEAF_ROWS,
    min_arm_rows=tuned.FOREST_MIN_ARM_ROWS,
    min_arm_events=0,
    search_cost=tuned.FOREST_SEARCH_COST,
    imbalance_cost=tuned.FOREST_IMBALANCE_COST,
)
_ROWS_WORTH_A_THREAD = 4000


class UpliftForest(UpliftModel):
    """Predicts each person's uplift from a randomized experiment.

    Trees split on Radcliffe and Surry's t squared, after the part of the outcome that does not depend on
    treatment is taken out. Out-of-bag rows decide how far deep splits, and a straight-line trend, count.

    Args:
        n_estimators: Trees, each on half the rows. They come in pairs, so an odd number is rounded up.
        max_depth: The most levels of splits.
        min_samples_leaf: The fewest rows in a leaf, of the half that its tree sees.
        max_features: The share of the features tried at each split.
        categorical: Names or positions of columns whose numbers are codes. Text always is.
        treated: The label of the treated arm, where that would otherwise need a guess.
        control: The label of the control arm, where there are more than two.
        random_state: The seed. The result depends neither on the threads nor on the order of the rows.
        n_jobs: Threads; -1 for one on each core.

    Attributes:
        feature_importances_: Each feature's share of the variation in the trees' steps and the trend.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 200,
        max_depth: int = 7,
        min_samples_leaf: int = 50,
        max_features: float = 0.6,
        categorical: Any = None,
        treated: object = None,
        control: object = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.categorical = categorical
        self.treated = treated
        self.control = control
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        pairs = (check_whole("n_estimators", self.n_estimators, 1, 10_000) + 1) // 2
        share = check_number("max_features", self.max_features, most=1, hint="Give a share: 0.5 for half")
        rules = _BASELINE_RULES._replace(
            max_depth=check_whole("max_depth", self.max_depth, 1, MAX_DEPTH),
            min_leaf_rows=check_whole("min_samples_leaf", self.min_samples_leaf, 1),
        )
        threads = min(thread_count(self.n_jobs), 1 + len(training) // _ROWS_WORTH_A_THREAD)
        residual = _residualized(training, rng, threads)
        scale = float(residual.std()) or 1.0
        residual /= scale
        rules = rules._replace(min_arm_rows=_min_arm_rows(training, residual))
        control, treated = training.arm_means(residual)
        residual = training.centred_in_arms(residual)
        grower = Grower(
            training.binning.features, training.bins, residual, training.weight, training.first_treated, rules
        )
        blend = _bag(training, grower, pairs, share, rng, threads)
        values = (blend.values + treated - control) * scale
        self.predictor_ = Predictor(training.binning, blend.trees, values, blend.trend * scale)
        self.feature_importances_ = blend.importances / (blend.importances.sum() or 1)


def _residualized(training: Training, rng: np.random.Generator, threads: int) -> Floats:
    """Return the outcomes less what other rows predict of them, whatever their arm.

    That cuts the noise and leaves the uplift as it was, as in the R-learner (Nie and Wager 2021).
    """
    # The smaller arm's noise counts for more in an uplift, so the baseline should follow that arm.
    weight = training.weight.copy()
    for arm in training.arms:
        weight[arm] /= weight[arm].sum() ** 2
    weight /= weight.max()
    residual = training.y - training.y.mean()
    for _ in range(tuned.BASELINE_MAX_ROUNDS):
        before = training.centred_in_arms(residual)
        grower = Grower(training.binning.features, training.bins, before, weight, None, _BASELINE_RULES)
        residual -= _bag(training, grower, tuned.BASELINE_PAIRS, 1.0, rng, threads).out_of_bag
        if training.centred_in_arms(residual).var() >= tuned.BASELINE_STALLED * before.var():
            break
    return residual


def _min_arm_rows(training: Training, standardized: Floats) -> float:
    """Ask for more where outcomes are rare or skewed, or one large outcome would pass for a segment."""
    kurtosis = float(np.square(np.square(standardized)).mean())
    smaller_arm = min(training.first_treated, len(training) - training.first_treated)
    return max(
        tuned.FOREST_MIN_ARM_ROWS,
        min(tuned.ARM_ROWS_PER_KURTOSIS * kurtosis, smaller_arm / tuned.PARTS_OF_SMALLER_ARM),
    )


@dataclass(frozen=True)
class _Blend:
    """A fit of the effects about their average."""

    trees: Trees
    values: Floats  # (node)
    trend: Floats  # (feature, bin)
    importances: Floats
    out_of_bag: Floats  # This is each training row's prediction by the trees and trends that did not see it.


def _bag(
    training: Training, grower: Grower, pairs: int, share: float, rng: np.random.Generator, threads: int
) -> _Blend:
    """Grow and blend pairs of trees, on opposite halves. The grower's outcomes have mean zero in each arm."""
    halves = np.empty((pairs, (len(training) + 7) // 8), np.uint8)
    rngs = rng.spawn(pairs)

    def grow_pair(pair: int) -> list[tuple[Nodes, NodeStatistics]]:
        coins = np.frombuffer(rngs[pair].bytes(training.units // 8 + 1), np.uint8)
        half = training.by_row(np.unpackbits(coins, count=training.units)).view(bool)
        halves[pair] = np.packbits(half)
        return [grower.grow(np.flatnonzero(rows), rngs[pair], share) for rows in (half, ~half)]

    grown = [tree for pair in in_threads(grow_pair, range(pairs), threads) for tree in pair]
    trees = Trees.joined([nodes for nodes, _ in grown], grower.rules.max_depth)
    statistics = np.concatenate([of_tree for _, of_tree in grown])
    root = np.repeat(trees.roots, [len(nodes) for nodes, _ in grown])
    parent = root + np.maximum(statistics["parent"], 0)
    # A half that lacks an arm has no effect to give, and no split.
    effect, inverse_size = (
        np.nan_to_num(statistics["effect"]),
        np.nan_to_num(statistics["inverse_size"], nan=1.0),
    )
    size = inverse_size[root] / inverse_size
    steps = (effect - effect[parent])[:, None] * _trust(statistics["merit"], size)[parent]
    values = np.zeros_like(steps)
    for depth in range(1, trees.depth + 1):
        level = np.flatnonzero(statistics["depth"] == depth)
        values[level] = values[parent[level]] + steps[level]

    signal, precision = _signal_and_precision(training, grower)
    fold = training.by_row(rng.integers(256, size=training.units, dtype=np.uint8))
    trend = Trend.fit(grower.features, grower.bins, signal, precision, fold, int(rng.integers(2**32)))
    forests = trees.mean(grower.bins, values.astype(np.float32), threads, halves)
    weights = _blend_weights(trend.out_of_fold, forests, signal, precision)

    moved = _blended(steps, weights[1:]) ** 2 * size / len(grown)
    importances = np.bincount(trees.nodes["feature"][parent], moved, len(grower.features))
    return _Blend(
        trees,
        _blended(values, weights[1:]),
        weights[0] * trend.table,
        importances + weights[0] ** 2 * trend.variances,
        weights[0] * trend.out_of_fold + _blended(forests, weights[1:]),
    )


def _trust(merit: Floats, size: Floats) -> Floats:
    """Return four weights for each split: by size, by size and merit, by merit alone, and in full."""
    merit = np.maximum(merit, 0)
    by_both = np.sqrt(size) / (1 + np.exp((tuned.LOGISTIC_MERIT - merit) / tuned.LOGISTIC_WIDTH))
    return np.column_stack([size**2, by_both, merit**3 / (merit**3 + tuned.CUBIC_MERIT**3), size**0])


def _blended(columns: Floats, weights: Floats) -> Floats:
    return np.einsum("rc,c->r", columns, weights)


def _signal_and_precision(training: Training, grower: Grower) -> tuple[Floats, Floats]:
    """Return each row's terms in the R-learner's least squares (Nie and Wager 2021).

    With r the treatment less the propensity, they are w r y and w r². Both are scaled so that the precision
    is the signal's variance, among the units that were assigned.
    """
    signal, precision = grower.weight * grower.y, grower.weight.copy()
    if grower.first_treated is not None:
        propensity = grower.weight[training.arms[1]].sum() / grower.weight.sum()
        for arm, contrast in zip(training.arms, (-propensity, 1 - propensity), strict=True):
            signal[arm] *= contrast
            precision[arm] *= contrast**2
    squares = np.square(signal).sum()
    if training.cluster is not None:
        squares = max(squares, np.square(np.bincount(training.cluster, signal)).sum())
    scale = precision.sum() / squares if squares else 1.0
    signal *= scale
    precision *= scale
    return signal, precision


def _blend_weights(trend: Floats, forests: Floats, signal: Floats, precision: Floats) -> Floats:
    """Stack the out-of-bag predictions by non-negative least squares, drawn towards a normal prior."""
    prior, deviations = np.array(tuned.BLEND_MEANS), np.array(tuned.BLEND_DEVIATIONS)
    products, moments = np.zeros((1 + len(prior),) * 2), np.zeros(1 + len(prior))
    for block in blocks(len(signal)):
        columns = np.array([np.ones(len(trend[block])), trend[block], *forests[block].T])
        products += np.einsum("ar,br->ab", columns * precision[block], columns)
        moments += np.einsum("ar,r->a", columns, signal[block])
    # The constant is fitted freely, and drops out.
    means = products[0, 1:] / products[0, 0]
    products, moments = products[1:, 1:] - np.outer(means, products[0, 1:]), moments[1:] - means * moments[0]
    products += np.diag(deviations**-2)
    least, root = tuned.MIN_BLEND * prior, np.linalg.cholesky(products)
    wanted = np.linalg.solve(root, moments + prior / deviations**2 - products @ least)
    return least + nnls(root.T, wanted)[0]
