"""What scikit-learn asks of anything that learns from an experiment."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-not-found,import-untyped,unused-ignore]
from sklearn.utils.validation import check_is_fitted

from qini.core.arrays import Floats
from qini.core.errors import InputError
from qini.data.features import FeatureTable
from qini.data.options import check_whole
from qini.learn.inputs import NamesArms, by_role, check_with_features, generator
from qini.trees.predictor import Predictor
from qini.trees.training import Training
from qini.uplift import qini_coefficient

_WANTED = {"treatment": True, "sample_weight": True, "propensity": True}


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and not check_whole("n_jobs", n_jobs, -1024, 1024):
        raise InputError("n_jobs is 0. Give a number of threads, or -1 for one on each core.")
    return int(effective_n_jobs(n_jobs))


class Learner(NamesArms, ABC):
    """An estimator that learns from binned features."""

    # They are asked for by default, so that routing needs no `set_fit_request`.
    __metadata_request__fit: ClassVar = _WANTED | {"cluster": True}

    categorical: Any
    random_state: Any
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any = None,
        *,
        sample_weight: Any = None,
        propensity: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Learn from a randomized experiment.

        Args:
            X: A data frame, dict of columns or array, of what was known before treatment. It may hold
                text, categories and missing values.
            y: Outcomes: 0/1, or amounts.
            treatment: Each row's arm. Rows in neither the `treated` nor the `control` arm are not used.
            sample_weight: Sampling weights. Their scale does not matter.
            propensity: Each row's chance of treatment, where that was not one for all.
            cluster: The units that were assigned whole. They are kept whole.
        """
        table, threads = FeatureTable.of(X), thread_count(self.n_jobs)
        columns = by_role(y, treatment, sample_weight, propensity, cluster)
        experiment, used = check_with_features(columns, table, treated=self.treated, control=self.control)
        training = Training.of(table, experiment, used, self.categorical, threads)
        del experiment
        return self.fit_checked(training)

    def fit_checked(self, training: Training) -> Self:
        """Learn from prepared rows, so that several estimators can share one checking and binning."""
        self._learn(training, generator("random_state", self.random_state))
        names = [feature.name for feature in training.binning.features]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if training.binning.by_name:
            self.feature_names_in_ = np.array(names, object)
        return self

    @abstractmethod
    def _learn(self, training: Training, rng: np.random.Generator) -> None:
        """Set the fitted attributes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        tags.target_tags.required = True
        return tags


class UpliftModel(Learner):
    """A learner that predicts uplift."""

    __metadata_request__score: ClassVar = _WANTED

    predictor_: Predictor

    def predict(self, X: Any) -> Floats:
        """Return each row's uplift, in the outcome's unit. Columns with names are found by name."""
        check_is_fitted(self)
        return self.predictor_.predict(X, thread_count(self.n_jobs))

    def score(
        self, X: Any, y: Any, treatment: Any = None, *, sample_weight: Any = None, propensity: Any = None
    ) -> float:
        """Return the unscaled Qini coefficient of the predictions."""
        options: dict[str, Any] = {"treated": self.treated, "control": self.control}
        check_with_features(by_role(y, treatment, sample_weight, propensity), X, **options)
        options |= {"weight": sample_weight, "propensity": propensity}
        return qini_coefficient(y, self.predict(X), treatment, normalization="unscaled", **options)
