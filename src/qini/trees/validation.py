"""Scores for every row of an experiment, from models that never saw that row.

In ordinary cross-validation two folds each train the model that scores the other, so one stroke of luck
counts twice and tests reject too often. Here a fold is scored by a model of the half of the other folds
that follow it, round a circle. No two folds score each other, and their errors are uncorrelated.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.progress import announce
from qini.data.columns import Column
from qini.data.features import take_rows
from qini.data.options import check_whole
from qini.trees.estimator import Learner
from qini.trees.options import generator
from qini.trees.training import by_role, check_trial, deal
from qini.uplift import Report, evaluate
from qini.uplift.experiment import Experiment

FOLDS = 5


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
) -> Array:
    """A score for each row, fit for `uplift.evaluate`. It is NaN in other arms and at weight zero.

    Each fold's scores are shifted to one mean: otherwise folds with a high uplift would rank low.

    Args:
        estimator: Anything whose `fit` takes `y` and `treatment` (0/1) and that has `predict`, or a pipeline
            ending in one. It is cloned, and given `sample_weight`, `propensity` and `cluster` if it takes
            them. A classifier or regressor ranks by predicted response. For any other, give a function
            of `(X, y, treatment)` that fits it and returns a function of `X`.
        folds: An odd number. Each model learns from (folds - 1) / 2 of them.
        cluster: The units that were assigned whole. Each stays in one fold.
        seed: Of the folds.
    """
    columns = by_role(y, treatment, weight, propensity, cluster)
    experiment, used = check_trial(columns, X, treated=treated, control=control)
    scores, fold = np.full(len(used), np.nan), fold_of_each(experiment, folds, seed)
    scores[used] = _levelled(estimator, X, experiment, used, fold)
    return scores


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
    """`uplift.evaluate` of `cross_fit`'s scores. Give a dict of estimators by name to compare several."""
    terms = {"cost": cost, "value": value, "share": share, "audience": audience}
    columns = by_role(y, treatment, weight, propensity, cluster)
    experiment, used = check_trial(columns, X, treated=treated, control=control)
    models = estimator if isinstance(estimator, Mapping) else {"model": estimator}
    if clash := columns.keys() & models.keys():
        raise InputError(f"A model is called {clash.pop()!r}, as is a column. Give it another name.")
    judge = judging(
        columns, {role: role for role in columns}, used, treated=treated, control=control, **terms
    )
    fold = fold_of_each(experiment, folds, seed)
    return judge({name: _levelled(own, X, experiment, used, fold) for name, own in models.items()})


def judging(
    columns: Mapping[str, Any], names: Mapping[str, Any], used: Array, **options: Any
) -> Callable[[Mapping[str, Array]], Report]:
    """A function from the used rows' scores to their report. `columns` and `names` are by role."""
    given = {role: column for role, column in columns.items() if column is not None}
    data = {names[role]: own for role, own in given.items()}

    def judge(scores: Mapping[str, Array]) -> Report:
        spread = {name: np.zeros(len(used)) for name in scores}
        for name, own in scores.items():
            spread[name][used] = own
        return evaluate(
            data | spread, **{role: names[role] for role in given}, scores=list(scores), **options
        )

    # A slip in the options should be met before the fitting, not after.
    judge({"one score for all": np.zeros(np.count_nonzero(used))})
    return judge


def fold_of_each(experiment: Experiment, folds: int, seed: Any, order: Array | None = None) -> Array:
    """Balanced in arms. Rows are dealt from `order`, if one is given."""
    if not check_whole("folds", folds, 3, 99) % 2:
        raise InputError(f"folds must be odd, not {folds}. Give {folds + 1}.")
    is_treated, cluster = experiment.rows.arm.view(bool), experiment.data.clusters
    order = np.arange(len(is_treated)) if order is None else order
    fold = np.empty(len(order), np.intp)
    fold[order] = (
        deal(is_treated[order], None if cluster is None else cluster[order], generator("seed", seed)) % folds
    )
    unit = np.arange(len(fold)) if cluster is None else cluster
    for arm in (is_treated, ~is_treated):
        _, firsts = np.unique(unit[arm], return_index=True)
        if np.bincount(fold[arm][firsts], minlength=folds).min() * (folds // 2) < 2:
            raise InputError(
                f"An arm has only {len(firsts)} {'rows' if cluster is None else 'clusters'}, too few for "
                f"{folds} folds. Give more."
            )
    return fold


def turns(fold: Array) -> Iterator[tuple[Array, Array]]:
    """A mask of each fold, and one of the rows that teach its model."""
    folds = int(fold.max()) + 1
    for place in range(folds):
        announce(f"Validating, fold {place + 1} of {folds}")
        yield fold == place, (fold - place - 1) % folds < folds // 2


def _scores_by_fold(
    estimator: Any, features: Any, experiment: Experiment, used: Array, fold: Array
) -> Iterator[tuple[Array, Array]]:
    """A mask of each fold among the used rows, and its scores."""
    rows = experiment.rows
    extras = {
        "sample_weight": rows.weight,
        "propensity": experiment.propensity,
        "cluster": experiment.data.clusters,
    }
    outcome = rows.y.astype(int) if rows.is_binary else rows.y

    def features_of(part: Array) -> Any:
        keep = used.copy()
        keep[used] = part
        return take_rows(features, keep)

    for scored, teaching in turns(fold):
        given = {name: own[teaching] for name, own in extras.items() if own is not None}
        predict = _fitted(
            estimator, features_of(teaching), outcome[teaching], rows.arm[teaching].astype(int), given
        )
        scores = Column.of("The estimator's prediction", predict(features_of(scored)))
        if len(scores) != np.count_nonzero(scored) or scores.missing() is not None:
            raise InputError("The estimator's prediction must be one number for each row, with none missing.")
        yield scored, scores.numbers().values.astype(float)


def _levelled(estimator: Any, features: Any, experiment: Experiment, used: Array, fold: Array) -> Array:
    scores, means = np.empty(len(fold)), []
    for scored, own in _scores_by_fold(estimator, features, experiment, used, fold):
        offsets = own - own[0]  # so that constant scores become exactly zero, and tie
        scores[scored] = offsets - offsets.mean()
        means.append(own.mean())
    return scores + np.mean(means)


def _fitted(
    estimator: Any, features: Any, outcome: Array, treatment: Array, extras: dict[str, Array]
) -> Callable[[Any], Any]:
    if not hasattr(estimator, "fit"):
        if not callable(estimator):
            raise InputError(f"estimator must have fit and predict, or be a function, not {estimator!r}.")
        return estimator(features, outcome, treatment)
    if isinstance(estimator, type):
        raise InputError(f"estimator is a class. Give an instance: {estimator.__name__}().")
    model = clone(estimator, safe=False)
    for part in [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]:
        if isinstance(part, Learner):
            part.set_params(treated=None, control=None)  # the arms are now 1 and 0
    given = extras | {"treatment": treatment}
    with config_context(enable_metadata_routing=True):
        routed = get_routing_for_object(model).consumes("fit", given)
    taken = {name: own for name, own in given.items() if name in routed or has_fit_parameter(model, name)}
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
