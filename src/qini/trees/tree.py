"""One uplift tree, for people to read: grown, pruned of what chance could have made, and then measured."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtr
from sklearn.utils.validation import check_is_fitted

from qini.core import tuned
from qini.core.arrays import Floats, Ints, Mask
from qini.core.errors import InputError
from qini.data.options import check_number, check_whole
from qini.learn.cross_fitting import shuffled_within_arms
from qini.trees.estimator import UpliftModel
from qini.trees.kernels import Grower, NodeStatistics, SplitRules
from qini.trees.predictor import ALL_BINS, NODE, Nodes, Predictor, Trees
from qini.trees.segments import Pruned, measure_segments
from qini.trees.training import Training, variance_of_sums

_MAX_DEPTH = 8


class UpliftTree(UpliftModel):
    """Segments whose uplifts really differ. Print it, or see `segments_`.

    Some rows choose the splits, by Radcliffe and Surry's t squared. The others measure the segments,
    as in the honest trees of Athey and Imbens (2016).

    Args:
        significance: The chance allowed of splitting a node whose uplift is the same throughout, whatever
            the number of features and cuts tried. None keeps every split.
        max_standard_error: Variance-based pruning: a split is undone if either side's uplift has a larger
            standard error than this, in the outcome's unit, on the rows that chose it.
        max_depth: The most conditions that lead to a segment.
        min_share: The least share of the rows in a segment.
        holdout: The share of the rows kept for measuring. With 0, segments have no intervals.
        categorical: Names or positions of columns whose numbers are codes. Text always is.
        treated: The label of the treated arm, where that would otherwise need a guess.
        control: The label of the control arm, where there are more than two.
        random_state: The seed that divides the rows. The result does not depend on their order.

    Attributes:
        segments_: The segments, highest uplift first, and the splits that made them.
    """

    def __init__(
        self,
        *,
        significance: float | None = 0.05,
        max_standard_error: float | None = None,
        max_depth: int = 4,
        min_share: float = 0.02,
        holdout: float = 0.5,
        categorical: Any = None,
        treated: object = None,
        control: object = None,
        random_state: Any = 0,
    ) -> None:
        self.significance = significance
        self.max_standard_error = max_standard_error
        self.max_depth = max_depth
        self.min_share = min_share
        self.holdout = holdout
        self.categorical = categorical
        self.treated = treated
        self.control = control
        self.random_state = random_state

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        depth = check_whole("max_depth", self.max_depth, 1, _MAX_DEPTH)
        min_share, holdout = (
            check_number(
                name, getattr(self, name), zero_allowed=True, most=most, hint="Give a share of the rows"
            )
            for name, most in (("min_share", 0.5), ("holdout", 0.9))
        )
        level, limit = (
            None
            if (given := getattr(self, name)) is None
            else check_number(name, given, most=most, hint="Or give None")
            for name, most in (("significance", 1), ("max_standard_error", np.inf))
        )
        places = shuffled_within_arms(training.is_treated, training.cluster, rng)
        is_held_out = np.floor((places + 1) * holdout) > np.floor(places * holdout)
        choosing = np.flatnonzero(~is_held_out)
        if training.is_treated[choosing].all() or not training.is_treated[choosing].any():
            raise InputError("An arm is too small to hold part of it out. Give more rows, or holdout=0.")

        pruned = _prune(training, choosing, *_grow(training, choosing, depth, min_share), level, limit)
        trees = Trees.joined([pruned.nodes], depth)
        self.segments_, uplifts, numbers = measure_segments(training, trees, pruned, is_held_out)
        self.predictor_ = Predictor(training.binning, trees, uplifts)
        self.numbering_ = Predictor(training.binning, trees, numbers)

    def apply(self, X: Any) -> Ints:
        """Return the number of each row's segment, from 1."""
        check_is_fitted(self)
        return self.numbering_.predict(X).astype(int)

    def plot(self, ax: Any = None) -> Any:
        """Draw the segments' uplifts on matplotlib axes, new ones by default, and return the axes."""
        check_is_fitted(self)
        return self.segments_.plot(ax)

    def __str__(self) -> str:
        return str(self.segments_) if hasattr(self, "segments_") else repr(self)


def _grow(training: Training, rows: Ints, depth: int, min_share: float) -> tuple[Nodes, NodeStatistics]:
    weight = training.weight[rows]
    # The grower's t squared and counts of events are the true ones times the design effect.
    effect = _design_effect(training, rows)
    rules = SplitRules(
        max_depth=depth,
        min_leaf_rows=max(1, min_share * weight.sum() ** 2 / np.square(weight).sum()),
        min_arm_rows=tuned.TREE_MIN_ARM_ROWS,
        min_arm_events=tuned.TREE_MIN_ARM_EVENTS * training.is_binary * effect,
        # A cost of 2 puts features in the order of their p-values, each adjusted for its tries.
        search_cost=2 * effect,
        imbalance_cost=0,
    )
    y = training.y if training.is_binary else training.centred_in_arms(training.y)
    features = training.binning.features
    return Grower(features, training.bins, y, training.weight, training.first_treated, rules).grow(rows)


def _prune(
    training: Training,
    choosing: Ints,
    nodes: Nodes,
    statistics: NodeStatistics,
    significance: float | None,
    max_standard_error: float | None,
) -> Pruned:
    """Undo the splits that chance could have made, or whose sides are too noisy, from the root down."""
    kept, rows_of, p_values = [0], {0: choosing}, {}
    pruned, statistics = np.zeros(len(nodes), NODE), statistics.copy()
    for place, old in enumerate(kept):  # The list grows meanwhile.
        (feature, child, left), rows = nodes[old].tolist(), rows_of.pop(old)
        pruned[place] = 0, place, ALL_BINS
        if child == old:
            continue
        is_left = (np.uint64(left) >> training.bins[rows, feature]) & np.uint64(1) == 1
        statistics["t_squared"][old] /= _design_effect(training, rows, is_left)
        p_value, standard_error = _test_split(training, rows, is_left, statistics[old])
        if p_value > (significance or 1) or standard_error > (max_standard_error or math.inf):
            continue
        pruned[place], p_values[place] = (feature, len(kept), left), p_value
        kept += [child, child + 1]
        rows_of |= {child: rows[is_left], child + 1: rows[~is_left]}
        statistics["parent"][child : child + 2] = place
    return Pruned(pruned[: len(kept)], statistics[kept], p_values, significance)


def _test_split(training: Training, rows: Ints, is_left: Mask, split: np.void) -> tuple[float, float]:
    """Return the split's p-value, and the larger of the standard errors of its sides' uplifts.

    t squared takes the four cells to be equally noisy, and rows to be independent. So a cluster-robust Wald
    statistic, which assumes neither, must agree. Bonferroni's bound allows for all the splits tried. Taking
    the degrees of freedom and the factor m / (m - 1) from each cell's effective number of units is ours.
    """
    cell = 2 * is_left + (rows >= training.first_treated)
    weight, y = training.weight[rows], training.y[rows]
    share = weight / np.bincount(cell, weight)[cell]
    means = np.bincount(cell, share * y)
    unit = np.arange(len(rows)) if training.cluster is None else training.cluster[rows]
    place = 4 * unit + cell

    def by_unit(terms: Floats) -> Floats:
        return np.bincount(place, terms, 4 * (int(unit.max()) + 1)).astype(float, copy=False).reshape(-1, 4)

    units = 1 / np.square(by_unit(share)).sum(axis=0)  # This is Kish's effective number in each cell.
    if units.min() < 2 - 1e-9:
        return 1.0, math.inf
    influence = by_unit(share * (y - means[cell])) * np.sqrt(units / (units - 1))
    right, left = (influence[:, 1::2] - influence[:, ::2]).T
    variance, *of_sides = variance_of_sums(np.array([right - left, right, left]))
    gap = means[1] - means[0] - means[3] + means[2]
    square = min(split["t_squared"], gap**2 / variance if variance else math.inf)
    tries = split["tries"] * len(training.binning.features)
    p_value = min(1.0, 2 * stdtr(units.min() - 1, -math.sqrt(square)) * tries)
    return float(p_value), math.sqrt(max(of_sides))


def _design_effect(training: Training, rows: Ints, is_left: Mask | bool = False) -> float:
    """Return the variance of these rows' weighted mean, over what Kish's (1965) effective size makes of it.

    Kish's size, on which t squared rests, takes weights to be unrelated to outcomes. Where only a sample
    of non-responders was kept they are not, and the mean is far surer. The linearized variance is
    sum(w² e²) / sum(w)², and Kish's is sum(w e²) / sum(w) times sum(w²) / sum(w)², with e the residual
    within an arm and side. Pooling their ratio over those cells is our choice.
    """
    cell = 2 * is_left + (rows >= training.first_treated)
    weight, y = training.weight[rows], training.y[rows]
    means = np.bincount(cell, weight * y) / np.bincount(cell, weight)
    squares, relative = np.square(y - means[cell]), weight / weight.max()
    linearized, kish = np.average(squares, weights=relative**2), np.average(squares, weights=relative)
    return float(linearized / kish) if linearized else 1.0
