"""Bagged uplift trees that need no tuning."""

from dataclasses import replace
from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.data.options import check_number, check_whole
from qini.trees.bagging import bag
from qini.trees.estimator import UpliftModel
from qini.trees.growing import Grower
from qini.trees.options import MOST_DEPTH, thread_count
from qini.trees.predictor import Predictor
from qini.trees.splitting import Rules
from qini.trees.training import Training

_RULES = Rules(depth=6, leaf_rows=20, arm_rows=5, arm_events=0, search_cost=1, lopsided_cost=3)
_BASELINE_PAIRS = 4
_BASELINE_ROUNDS = 4
_ROWS_WORTH_A_THREAD = 4000
_WORTH_ANOTHER_ROUND = 0.8  # of the variance, left by the last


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

    def _learn(self, training: Training, draw: np.random.Generator) -> None:
        pairs = (check_whole("n_estimators", self.n_estimators, 1, 10_000) + 1) // 2
        share = check_number("max_features", self.max_features, most=1, hint="Give a share: 0.5 for half")
        rules = _RULES._replace(
            depth=check_whole("max_depth", self.max_depth, 1, MOST_DEPTH),
            leaf_rows=check_whole("min_samples_leaf", self.min_samples_leaf, 1),
        )
        threads = min(thread_count(self.n_jobs), 1 + len(training) // _ROWS_WORTH_A_THREAD)
        residual = _less_baseline(training, draw, threads)
        scale = float(residual.std()) or 1.0
        residual /= scale
        rules = rules._replace(arm_rows=_fewest_in_arm(training, residual))
        grower = Grower(
            training.binning.features, training.bins, residual, training.weight, training.first_treated, rules
        )
        control, treated = training.arm_means(residual)
        grower = replace(grower, value=training.centred_in_arms(residual))
        del residual
        blend = bag(training, grower, pairs, share, draw, threads)
        values = (blend.values + treated - control) * scale
        self.predictor_ = Predictor(training.binning, blend.trees, values, blend.trend * scale)
        self.feature_importances_ = blend.importances / (blend.importances.sum() or 1)


def _less_baseline(training: Training, draw: np.random.Generator, threads: int) -> Array:
    """Outcomes less what other rows predict of them whatever their arm. The uplift is as it was."""
    # The smaller arm's noise counts for more in an uplift, so the baseline should follow that arm.
    weight = training.weight.copy()
    for arm in training.arms:
        weight[arm] /= weight[arm].sum() ** 2
    weight /= weight.max()
    residual = training.value - training.value.mean()
    for _ in range(_BASELINE_ROUNDS):
        before = training.centred_in_arms(residual)
        grower = Grower(training.binning.features, training.bins, before, weight, None, _RULES)
        residual -= bag(training, grower, _BASELINE_PAIRS, 1.0, draw, threads).left_out
        if training.centred_in_arms(residual).var() >= _WORTH_ANOTHER_ROUND * before.var():
            break
    return residual


def _fewest_in_arm(training: Training, standardized: Array) -> float:
    """More where outcomes are rare or skewed, or one large outcome would pass for a segment."""
    kurtosis = float(np.square(np.square(standardized)).mean())
    smaller_arm = min(training.first_treated, len(training) - training.first_treated)
    return max(_RULES.arm_rows, min(2 * kurtosis, smaller_arm / 20))
