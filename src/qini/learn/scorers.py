"""Scorers for scikit-learn's searches and cross-validation, with anyone's estimator.

Treatment, weights and the like reach them by metadata routing, so call
`sklearn.set_config(enable_metadata_routing=True)` first. Each asks for what it can use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics import make_scorer

from qini import ranking, uplift
from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.options import check_choice
from qini.data.outcomes import events_or_amounts
from qini.learn.inputs import NOT_ROUTED
from qini.learn.pessimistic import check_resampling, pessimistic_qini
from qini.uplift.coefficients import NORMALIZATIONS
from qini.uplift.metrics import Normalization


def qini_scorer(
    *, normalization: Normalization = "unscaled", treated: object = None, control: object = None
) -> Any:
    """Score `predict` by `uplift.qini_coefficient`.

    It takes `treatment`, `sample_weight` and `propensity`.
    """
    return _uplift_scorer(uplift.qini_coefficient, [], normalization, treated=treated, control=control)


def pessimistic_qini_scorer(
    *,
    quantile: float = 0.1,
    resamples: int = 200,
    normalization: Normalization = "unscaled",
    treated: object = None,
    control: object = None,
    seed: int = 0,
) -> Any:
    """Score `predict` by `pessimistic_qini`. It takes `cluster` too."""
    check_resampling(quantile, resamples)
    options = {"quantile": quantile, "resamples": resamples, "treated": treated, "control": control}
    return _uplift_scorer(pessimistic_qini, ["cluster"], normalization, seed=seed, **options)


def gini_scorer(*, positive: object = None, normalized: bool = True) -> Any:
    """Score a classifier or a regressor by `ranking.gini`. It takes `sample_weight`."""
    methods = "decision_function", "predict_proba", "predict"
    scorer = make_scorer(_gini, response_method=methods, pos_label=positive, normalized=normalized)
    return _asking(scorer, ["sample_weight"])


def _uplift_scorer(measure: Callable[..., float], more: list[str], normalization: str, **options: Any) -> Any:
    check_choice("normalization", normalization, NORMALIZATIONS)
    scorer = make_scorer(_qini, measure=measure, normalization=normalization, **options)
    return _asking(scorer, ["treatment", "sample_weight", "propensity", *more])


def _asking(scorer: Any, names: list[str]) -> Any:
    with config_context(enable_metadata_routing=True):
        return scorer.set_score_request(**dict.fromkeys(names, True))


def _qini(
    y: Any,
    score: Any,
    measure: Callable[..., float],
    treatment: Any = None,
    sample_weight: Any = None,
    **options: Any,
) -> float:
    if treatment is None:
        raise InputError(f"The scorer was given no treatment. {NOT_ROUTED}")
    return measure(y, score, treatment, weight=sample_weight, **options)


def _gini(y: Any, score: Any, pos_label: object, normalized: bool, sample_weight: Any = None) -> float:
    score = _for_the_event(np.asarray(score), y, pos_label)
    return ranking.gini(y, score, weight=sample_weight, positive=pos_label, normalized=normalized)


def _for_the_event(response: Array, y: Any, positive: object) -> Array:
    """Turn an estimator's response so that higher means what `ranking.gini` takes for the event."""
    if response.dtype.kind != "f":  # A classifier that has no scores predicts labels.
        return response if positive is None else response == positive
    labels = np.ravel(y)
    if positive is not None or labels.dtype.kind in "biuf" or len(set(labels)) != 2:
        return response
    # Unless it is told, scikit-learn scores the label that sorts last, and "Yes" sorts before "no".
    outcome = events_or_amounts(Column.of("outcome", y), None)
    return response if outcome[labels.argmax()] == outcome.max() else np.negative(response)
