"""One uplift tree, for people to read."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.options import check_number, check_whole
from qini.trees.estimator import UpliftModel
from qini.trees.growing import Grower
from qini.trees.nodes import Trees
from qini.trees.predictor import Predictor
from qini.trees.pruning import Pruner, design_effect
from qini.trees.segments import measure_segments
from qini.trees.splitting import Rules
from qini.trees.training import Training, deal

_MOST_DEPTH = 8
_ARM_ROWS = 25
_ARM_EVENTS = 5


class UpliftTree(UpliftModel):
    """Segments whose uplifts really differ. Print it, or see `segments_`.

    Some rows choose the splits, by Radcliffe and Surry's t squared. The others measure the segments.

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

    def _learn(self, training: Training, draw: np.random.Generator) -> None:
        depth = check_whole("max_depth", self.max_depth, 1, _MOST_DEPTH)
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
        places = deal(training.is_treated, training.cluster, draw)
        is_held_out = np.floor((places + 1) * holdout) > np.floor(places * holdout)
        choosing = np.flatnonzero(~is_held_out)
        if training.is_treated[choosing].all() or not training.is_treated[choosing].any():
            raise InputError("An arm is too small to hold part of it out. Give more rows, or holdout=0.")

        weight = training.weight[choosing]
        leaf_rows = max(1, min_share * weight.sum() ** 2 / np.square(weight).sum())
        # With a search cost of 2, features are in the order of their p-values, adjusted for their own tries.
        # The grower's t squared and counts of events are the true ones times the design effect.
        effect = design_effect(training, choosing)
        events = _ARM_EVENTS * training.is_binary * effect
        rules = Rules(depth, leaf_rows, _ARM_ROWS, events, search_cost=2 * effect, lopsided_cost=0)
        value = training.value if training.is_binary else training.centred_in_arms(training.value)
        features = training.binning.features
        grown = Grower(features, training.bins, value, training.weight, training.first_treated, rules).grow(
            choosing
        )
        pruned = Pruner(training, level, limit).prune(*grown, choosing)

        trees = Trees.joined([pruned.nodes], depth)
        self.segments_, uplifts, numbers = measure_segments(training, trees, pruned, is_held_out)
        self.predictor_ = Predictor(training.binning, trees, uplifts)
        self.numbering_ = Predictor(training.binning, trees, numbers)

    def apply(self, X: Any) -> Array:
        """The number of each row's segment, from 1."""
        check_is_fitted(self)
        return self.numbering_.predict(X).astype(int)

    def plot(self, ax: Any = None) -> Any:
        """Draws the segments' uplifts on matplotlib axes, new ones by default, and returns them."""
        check_is_fitted(self)
        return self.segments_.plot(ax)

    def __str__(self) -> str:
        return str(self.segments_) if hasattr(self, "segments_") else repr(self)
