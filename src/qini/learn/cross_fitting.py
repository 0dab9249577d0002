"""Cross-fitting: scores for every row of an experiment, from models that never saw that row.

In ordinary cross-fitting (Chernozhukov and others 2018) two folds each train the model that scores the other,
so one stroke of luck counts twice and tests reject too often. Here a fold is scored by a model of the half of
the other folds that follow it, round a circle. No two folds score each other, and their errors are
uncorrelated. That scheme is ours.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from qini.core.arrays import Array, Floats, Ints, Mask
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.data.columns import Column
from qini.data.features import take_rows
from qini.data.options import check_terms, check_whole
from qini.learn.inputs import NamesArms, by_role, check_with_features, clusters_of, generator
from qini.uplift import Report, evaluate
from qini.uplift.experiment import Experiment

FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """The rows of an experiment in folds that are balanced in arms, and keep clusters whole."""

    of_rows: Ints
    count: int

    @classmethod
    def dealt(cls, is_treated: Mask, cluster: Ints | None, count: int, seed: object) -> "Folds":
        if not check_whole("folds", count, 3, 99) % 2:
            raise InputError(f"folds must be odd, not {count}. Give {count + 1}.")
        fold = shuffled_within_arms(is_treated, cluster, generator("seed", seed)) % count
        unit = np.arange(len(fold)) if cluster is None else cluster
        for arm in (is_treated, ~is_treated):
            _, firsts = np.unique(unit[arm], return_index=True)
            if np.bincount(fold[arm][firsts], minlength=count).min() * (count // 2) < 2:
                raise InputError(
                    f"An arm has only {len(firsts)} {'rows' if cluster is None else 'clusters'}, too few for "
                    f"{count} folds. Give more."
                )
        return cls(fold, count)

    def __iter__(self) -> Iterator[Mask]:
        return (self.of_rows == place for place in range(self.count))

    def cross_fit(self, fit_and_predict: Callable[[Mask, Mask], Floats]) -> Floats:
        """Return each row's score, given a function that learns from some rows and scores some others."""
        scores = np.empty(len(self.of_rows))
        for place, held_out in enumerate(self):
            announce(f"Validating, fold {place + 1} of {self.count}")
            training = (self.of_rows - place - 1) % self.count < self.count // 2
            scores[held_out] = fit_and_predict(training, held_out)
        return scores

    def levelled(self, scores: Floats) -> Floats:
        """Shift each fold's scores to one mean. Otherwise a fold with a high uplift would rank low."""
        centred, means = np.empty(len(scores)), []
        for fold in self:
            in_fold = scores[fold]
            offsets = in_fold - in_fold[0]  # Constant scores thus become exactly zero, and tie.
            centred[fold] = offsets - offsets.mean()
            means.append(in_fold.mean())
        return centred + np.mean(means)


def shuffled_within_arms(is_treated: Mask, cluster: Ints | None, rng: np.random.Generator) -> Ints:
    """Return the place of each row's unit in a shuffle within arms. Any stride through them is balanced."""
    arm = is_treated if cluster is None else np.bincount(cluster, is_treated) / np.bincount(cluster)
    shuffled = rng.permutation(len(arm))
    places = np.empty(len(arm), np.intp)
    places[shuffled[np.argsort(arm[shuffled], kind="stable")]] = np.arange(len(arm))
    return places if cluster is None else places[cluster]


def cross_fit(
    estimator: Any,
    X: Any,
    y: Any,
    treatment: Any,
    *,
    folds: int = FOLDS,
    weight: Any = None,
    propensity: Any = None,
    cluster: Any = None,
    treated: object = None,
    control: object = None,
    seed: Any = 0,
) -> Floats:
    """Return a score for each row, fit for `uplift.evaluate`. It is NaN in other arms and at weight zero.

    Each fold's scores are shifted to one mean: otherwise folds with a high uplift would rank low.

    Args:
        estimator: Anything whose `fit` takes `y` and `treatment` (0/1) and that has `predict`, or a pipeline
            ending in one. It is cloned, and given `sample_weight`, `propensity` and `cluster` if it takes
            them. A classifier or regressor ranks by predicted response. For any other, give a function
            of `(X, y, treatment)` that fits it and returns a function of `X`.
        folds: An odd number. Each model learns from (folds - 1) / 2 of them.
        cluster: The units that were assigned whole. Each stays in one fold.
        seed: The seed of the folds.
    """
    columns = by_role(y, treatment, weight, propensity, cluster)
    experiment, used = check_with_features(columns, X, treated=treated, control=control)
    dealt = Folds.dealt(experiment.is_treated, clusters_of(experiment), folds, seed)
    return _spread(_scores_of(estimator, X, experiment, used, dealt), used, np.nan)


def validated_qini(
    estimator: Any,
    X: Any,
    y: Any,
    treatment: Any,
    *,
    folds: int = FOLDS,
    weight: Any = None,
    propensity: Any = None,
    cluster: Any = None,
    treated: object = None,
    control: object = None,
    seed: Any = 0,
    cost: float | None = None,
    value: float | None = None,
    share: float | None = None,
    audience: float | None = None,
) -> Report:
    """Return `uplift.evaluate` of `cross_fit`'s scores. Give a dict of estimators to compare several."""
    columns = by_role(y, treatment, weight, propensity, cluster)
    experiment, used = check_with_features(columns, X, treated=treated, control=control)
    models = estimator if isinstance(estimator, Mapping) else {"model": estimator}
    if clash := {"outcome", "treatment", "weight", "propensity", "cluster"} & models.keys():
        raise InputError(f"A model is called {clash.pop()!r}, as is a column. Give it another name.")
    terms = check_terms(cost, value, share, audience)
    dealt = Folds.dealt(experiment.is_treated, clusters_of(experiment), folds, seed)
    scores = {name: _scores_of(model, X, experiment, used, dealt) for name, model in models.items()}
    roles = {role: role for role in columns}
    return evaluate_scores(columns, scores, used, **roles, **terms, treated=treated, control=control)


def evaluate_scores(
    columns: Mapping[str, object], scores: Mapping[str, Floats], used: Mask, /, **options: Any
) -> Report:
    """Return the report on scores of the used rows. It sees all the rows, to count those that leave."""
    of_all_rows = {name: _spread(score, used, 0.0) for name, score in scores.items()}
    return evaluate({**columns, **of_all_rows}, scores=list(scores), **options)


def _spread(scores: Floats, used: Mask, elsewhere: float) -> Floats:
    of_all_rows = np.full(len(used), elsewhere)
    of_all_rows[used] = scores
    return of_all_rows


def _scores_of(
    estimator: Any, features: Any, experiment: Experiment[Floats], used: Mask, folds: Folds
) -> Floats:
    """Return the estimator's cross-fitted scores of the used rows."""
    rows, treatment = experiment.rows, experiment.is_treated.astype(int)
    outcome = rows.y.astype(int) if rows.is_binary else rows.y
    design = {
        "sample_weight": rows.weight,
        "propensity": experiment.propensity,
        "cluster": clusters_of(experiment),
    }

    def features_of(part: Mask) -> Any:
        keep = used.copy()
        keep[used] = part
        return take_rows(features, keep)

    def fit_and_predict(training: Mask, held_out: Mask) -> Floats:
        given = {name: column[training] for name, column in design.items() if column is not None}
        predict = _fitted(estimator, features_of(training), outcome[training], treatment[training], given)
        scores = Column.of("The estimator's prediction", predict(features_of(held_out)))
        if len(scores) != np.count_nonzero(held_out) or scores.missing() is not None:
            raise InputError("The estimator's prediction must be one number for each row, with none missing.")
        return scores.numbers().values.astype(float)

    return folds.levelled(folds.cross_fit(fit_and_predict))


def _fitted(
    estimator: Any, features: Any, outcome: Array, treatment: Ints, design: Mapping[str, Array]
) -> Callable[[Any], Any]:
    """Fit a copy of the estimator on whichever columns it takes, and return its function of X."""
    if not hasattr(estimator, "fit"):
        if not callable(estimator):
            raise InputError(f"estimator must have fit and predict, or be a function, not {estimator!r}.")
        return estimator(features, outcome, treatment)
    if isinstance(estimator, type):
        raise InputError(f"estimator is a class. Give an instance: {estimator.__name__}().")
    model = clone(estimator, safe=False)
    for part in [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]:
        if isinstance(part, NamesArms):
            part.set_params(treated=None, control=None)
    given = {**design, "treatment": treatment}
    with config_context(enable_metadata_routing=True):
        routed = get_routing_for_object(model).consumes("fit", given)
    taken = {
        name: column for name, column in given.items() if name in routed or has_fit_parameter(model, name)
    }
    is_ordinary = isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
    if "treatment" not in taken and not is_ordinary:
        raise InputError(
            f"{type(model).__name__}.fit takes no treatment. In a pipeline, call "
            "set_fit_request(treatment=True) on the step that does. Otherwise give a function that fits "
            "it: see help(qini.trees.cross_fit)."
        )
    with config_context(
        enable_metadata_routing=any(not has_fit_parameter(model, name) for name in taken) or None
    ):
        model.fit(features, y=outcome, **taken)
    if "treatment" not in taken and hasattr(model, "predict_proba"):
        return lambda new: model.predict_proba(new)[:, -1]
    return model.predict
