"""Curves and coefficients of one score, from bare columns.

Each function takes lists, NumPy arrays, or pandas, Polars or Arrow columns:

- `outcome`: 0/1, or an amount such as revenue.
- `score`: higher means treat sooner. Rows with equal scores enter a curve together.
- `treatment`: 0/1, true/false, yes/no or treatment/control. For other labels name the `treated` one,
  and the `control` too if there are more than two arms; rows of other arms are then not used.
- `weight`: sampling weights, zero or more.
"""

from typing import Any, Literal

import numpy as np

from qini.core.curve import Height, area
from qini.core.errors import Undefined, nan_if_undefined
from qini.core.results import Curve
from qini.core.tally import rank, tally_blocks
from qini.data.experiment import Experiment, check_experiment
from qini.data.options import check_choice, check_share
from qini.uplift.conventions import NORMALIZATIONS, UPLIFT_AUC, Convention
from qini.uplift.heights import QINI, UPLIFT, mean_uplift

Normalization = Literal["optimum", "zero_downlift", "unscaled", "overall_effect"]


@nan_if_undefined
def qini_coefficient(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    normalization: Normalization = "optimum",
    weight: Any = None,
    treated: object = None,
    control: object = None,
) -> float:
    """The area between the Qini curve and its chord, divided as `normalization` says.

    Positive is better than random. Values are not bounded by ±1, and compare only on the same rows
    and outcome. NaN, with an `UndefinedWarning`, where the divisor is not positive.
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    experiment = _checked(outcome, score, treatment, weight, treated, control)
    return _coefficient(experiment, NORMALIZATIONS[normalization])


@nan_if_undefined
def uplift_auc(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    weight: Any = None,
    treated: object = None,
    control: object = None,
) -> float:
    """The uplift curve's area over a perfect ranking's, as scikit-uplift has it. For 0/1 outcomes."""
    return _coefficient(_checked(outcome, score, treatment, weight, treated, control), UPLIFT_AUC)


@nan_if_undefined
def uplift_at(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    share: float = 0.3,
    weight: Any = None,
    treated: object = None,
    control: object = None,
) -> float:
    """The treated rows' mean outcome less the controls', within the top `share` of the rows.

    A share that divides a tie group takes a proportional part of it.
    """
    shares = np.array([check_share(share)])
    experiment = _checked(outcome, score, treatment, weight, treated, control)
    top = rank(experiment.scores[0], experiment.rows).tally.at(shares)
    if not top.weight.all():
        raise Undefined("the rows in that share are all of one arm")
    return float(mean_uplift(top)[0]) * experiment.outcome_unit


def qini_curve(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    weight: Any = None,
    treated: object = None,
    control: object = None,
) -> Curve:
    """Extra outcomes among the treated rows so far: y_t - y_c * n_t / n_c against n."""
    return _curve("qini", QINI, _checked(outcome, score, treatment, weight, treated, control))


def uplift_curve(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    weight: Any = None,
    treated: object = None,
    control: object = None,
) -> Curve:
    """What treating all n rows so far would gain: n * (y_t / n_t - y_c / n_c) against n."""
    return _curve("uplift", UPLIFT, _checked(outcome, score, treatment, weight, treated, control))


def _checked(
    outcome: Any, score: Any, treatment: Any, weight: Any, treated: object, control: object
) -> Experiment:
    given = {"outcome": outcome, "treatment": treatment, "score": score}
    if weight is not None:
        given["weight"] = weight
    return check_experiment(
        given, weighted=weight is not None, treated=treated, control=control, drop_missing=None
    )


def _coefficient(experiment: Experiment, convention: Convention) -> float:
    value, totals = area(tally_blocks(experiment.scores[0], experiment.rows), convention.height)
    divisor = convention.divisor(totals, experiment.rows.is_binary)
    return value * experiment.outcome_unit if divisor is None else value / divisor.value


def _curve(name: str, height: Height, experiment: Experiment) -> Curve:
    ranking = rank(experiment.scores[0], experiment.rows)
    x = ranking.tally.x * experiment.weight_unit
    y = height.at(ranking.tally) * experiment.weight_unit * experiment.outcome_unit
    return Curve(name, x, y, ranking.keys(slice(None)))
