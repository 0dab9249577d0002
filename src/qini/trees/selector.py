"""Choosing features, one at a time, by their pessimistic Qini on rows that did not order their bins."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from qini.core.arrays import Array, Floats, Ints, Mask
from qini.core.errors import InputError, Undefined
from qini.core.tally import Tally
from qini.data.features import FeatureTable, take_columns
from qini.data.options import check_whole
from qini.learn.pessimistic import bootstrap, check_resampling, coefficient, low_quantile, times_drawn
from qini.trees.binning import MISSING, Bins, Feature
from qini.trees.compiled import compiled
from qini.trees.estimator import Learner
from qini.trees.training import Training

_GROUPS = 5  # A feature's numbers fall into this many groups, besides that of the missing ones.


class PessimisticSelector(TransformerMixin, Learner):  # type: ignore[misc]
    """Keeps the features that rank by uplift on their own, even in unlucky resamples.

    Each bootstrap sample orders a feature's groups by uplift, and the rows it left out measure that
    order. It misses features that matter only together. If none passes, the best one is kept, with a warning.

    Args:
        max_features: The most to keep; None for all that pass.
        quantile: Of the unscaled Qini over the resamples. A feature passes if that is above zero.
        resamples: Of the rows, or of whole clusters.
        categorical, treated, control, random_state: As for `UpliftForest`.

    Attributes:
        scores_: Each feature's pessimistic Qini.
    """

    def __init__(
        self,
        *,
        max_features: int | None = None,
        quantile: float = 0.1,
        resamples: int = 50,
        categorical: Any = None,
        treated: object = None,
        control: object = None,
        random_state: Any = 0,
    ) -> None:
        self.max_features = max_features
        self.quantile = quantile
        self.resamples = resamples
        self.categorical = categorical
        self.treated = treated
        self.control = control
        self.random_state = random_state

    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        quantile, resamples = check_resampling(self.quantile, self.resamples)
        most = None if self.max_features is None else check_whole("max_features", self.max_features, 1)
        groups = list(map(_groups, training.binning.features, training.bins.T))
        arm = training.is_treated.astype(np.uint8)
        cells = [(count, arm * np.uint8(count) + group) for count, group in groups]

        def resampled(drawn: Ints) -> list[float | Undefined]:
            times = times_drawn(drawn, training.cluster)
            return [
                _left_out_qini(*_drawn_and_left_out(cell, count, times, training.weight, training.y))
                for count, cell in cells
            ]

        found = zip(*bootstrap(resampled, training.units, resamples, rng), strict=True)
        try:
            self.scores_ = np.array([low_quantile(of_feature, quantile) for of_feature in found])
        except Undefined as reason:
            raise InputError(f"Features cannot be judged: {reason}. Give more rows of each arm.") from None
        passed = int(np.count_nonzero(self.scores_ > 0))
        if not passed:
            warnings.warn("No feature ranks by uplift on its own. The best one is kept.", stacklevel=3)
        best_first = np.argsort(-self.scores_, kind="stable")
        self.support_ = np.isin(np.arange(len(groups)), best_first[: max(passed, 1)][:most])
        self.binning_ = training.binning

    def fit_transform(self, X: Any, y: Any, treatment: Any = None, **options: Any) -> Any:
        """Call `fit`, with the same arguments, and then `transform`."""
        return self.fit(X, y, treatment, **options).transform(X)

    def get_support(self, indices: bool = False) -> Mask | Ints:
        """Return a mask of the features kept, or their positions."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        kept = self.get_support()
        names = (
            [feature.name for feature in self.binning_.features] if input_features is None else input_features
        )
        return np.array(names, object)[kept]

    def transform(self, X: Any) -> Any:
        """Return the columns kept, in the kind of table that was given."""
        kept = self.get_support()
        return take_columns(X, np.array(self.binning_.places_in(FeatureTable.of(X)))[kept].tolist())


def _groups(feature: Feature, bins: Bins) -> tuple[int, Bins]:
    """Return the number of groups, and each row's group."""
    if feature.categories is not None or feature.bins <= _GROUPS + 1:
        return feature.bins, bins
    counts = np.bincount(bins, minlength=feature.bins)[1:]
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    groups = np.append(MISSING, 1 + np.minimum(middles * _GROUPS, _GROUPS - 1)).astype(np.uint8)
    return _GROUPS + 1, groups.take(bins)


@compiled
def _drawn_and_left_out(cell: Bins, groups: int, times: Bins, weight: Floats, y: Floats) -> Floats:
    """Return the sums of the rows drawn and of those left out, each as ("n" or "y", arm, group).

    A cell is its arm times `groups`, plus its group.
    """
    sums = np.zeros((2, 2, 2 * groups))
    for row in range(len(cell)):
        is_left_out, w = int(times[row] == 0), weight[row] * max(times[row], 1)
        sums[is_left_out, 0, cell[row]] += w
        sums[is_left_out, 1, cell[row]] += w * y[row]
    return sums.reshape(2, 2, 2, groups)


def _left_out_qini(drawn: Floats, left_out: Floats) -> float | Undefined:
    """Return the Qini of the rows left out, with groups in the order of their uplift among the rows drawn.

    An arm that a group lacks is taken to be average. This way of choosing features is ours.
    """
    if not left_out[0].any():
        return Undefined("an arm has no row")
    weight, total = drawn
    average = total.sum(axis=1, keepdims=True) / np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
    control, treated = np.divide(total, weight, out=average + 0 * total, where=weight > 0)
    tally = Tally.from_groups(("n", "y"), left_out[..., np.argsort(control - treated, kind="stable")])
    return coefficient([tally], "unscaled", is_binary=False)
