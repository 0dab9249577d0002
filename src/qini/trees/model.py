"""A fitted model, as it is saved and applied to new people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qini.core.arrays import Floats, Ints, Mask
from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.features import FeatureTable, is_file, read_features
from qini.data.sample import Sample
from qini.trees.binning import MISSING, OTHER
from qini.trees.estimator import thread_count
from qini.trees.predictor import Predictor
from qini.uplift.assignment import Assignment, Request, apply_decision
from qini.uplift.policy import SCORE, Policy


@dataclass(frozen=True)
class Model:
    """What `load` returns, and the `model` of what `fit` returns."""

    uplift: Predictor
    numbering: Predictor | None  # It gives each row its segment's number.
    rules: list[str]  # Each segment has one.
    policy: Policy | None

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.uplift.binning.features]

    def predict(self, X: Any, *, allow_shift: bool = False) -> Floats:
        """Return each row's uplift. `X` may be a file's path too.

        A feature that lies largely outside the experiment's range, or has collapsed within it, is refused
        unless `allow_shift` is set.
        """
        X, binning = self.read(X)[0], self.uplift.binning
        if not allow_shift:
            table = FeatureTable.of(X)
            for feature, place in zip(binning.features, binning.places_in(table), strict=True):
                feature.refuse_shift(table.column(place))
        return self.uplift.predict(X, thread_count(-1))

    def apply(self, X: Any) -> Ints:
        """Return the number of each row's segment, from 1. Its rule is `rules[number - 1]`."""
        if self.numbering is None:
            raise InputError("This model has no segments. Save a tree, or what `fit` returns.")
        return self.numbering.predict(self.read(X)[0]).astype(int)

    def assign(
        self,
        uplift: Any,
        *,
        id: Any = None,
        seed: int = 0,
        best_plan: bool = False,
        proven_only: bool = False,
        allow_shift: bool = False,
    ) -> Mask:
        """Return whether to treat each row, given its uplift. Options are as for `uplift.assign`."""
        request = Request(seed=seed, best_plan=best_plan, proven_only=proven_only, allow_shift=allow_shift)
        return self.assignment(uplift, id, request).assigned.astype(bool, copy=False)

    def assignment(self, uplift: Any, ids: Any, request: Request) -> Assignment:
        if self.policy is None:
            raise InputError("This model holds no decision. Save what `fit` returns.")
        request = replace(request, id=None if ids is None else "id")
        return apply_decision(self.policy, {SCORE: uplift, "id": ids}, request)

    def read(self, data: Any, id: str | None = None) -> tuple[Any, Column | None]:
        """Return a file's features, each as the kind it was, and its identifiers. A table stays as it is."""
        if not is_file(data):
            return data, None
        kinds = {feature.name: feature.categories is not None for feature in self.uplift.binning.features}
        features, others = read_features(data, kinds, id=id)
        Sample(others).complete(None)
        return features, next(iter(others.values()), None)

    def unfamiliar(self, X: Any) -> dict[str, dict[str, int]]:
        """Count by feature the rows `missing` where none was in training, and of `new` or rare kinds."""
        binning = self.uplift.binning
        bins, counts = binning.cut(FeatureTable.of(self.read(X)[0]), 1), {}
        for feature, of_rows in zip(binning.features, bins.T, strict=True):
            counts[feature.name] = {
                "missing": 0 if feature.rows_missing else int(np.count_nonzero(of_rows == MISSING)),
                "new": 0 if feature.categories is None else int(np.count_nonzero(of_rows == OTHER)),
            }
        return {name: found for name, found in counts.items() if any(found.values())}
