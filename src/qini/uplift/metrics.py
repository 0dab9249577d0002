"""Curves and coefficients of one score, from bare columns.

Each function takes lists, NumPy arrays, or pandas, Polars or Arrow columns:

- `outcome`: 0/1, or an amount such as revenue.
- `score`: higher means treat sooner. Rows with equal scores enter a curve together.
- `treatment`: 0/1, true/false, yes/no or treatment/control, or labels with `treated` named.

The keywords that all of them take are those of `Options`.
"""

from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from qini.core.arrays import Numbers
from qini.core.curves import CurveFormula, area
from qini.core.errors import Undefined, nan_if_undefined
from qini.core.results import Curve
from qini.core.tally import SortOrder, tally_blocks
from qini.data.options import check_choice, check_share
from qini.uplift.coefficients import NORMALIZATIONS, QINI, UPLIFT, UPLIFT_AUC, Convention, mean_uplift
from qini.uplift.experiment import Experiment, in_memory
from qini.uplift.rate import Rate

Normalization = Literal["optimum", "zero_downlift", "unscaled", "overall_effect"]


class Options(TypedDict, total=False):
    weight: Any  # sampling weights, zero or more
    propensity: Any  # each row's chance of treatment, where that was not one for all
    treated: object  # the label of the treated arm
    control: object  # that of the control arm, if there are more than two; other arms are then not used


@nan_if_undefined
def qini_coefficient(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    normalization: Normalization = "optimum",
    **options: Unpack[Options],
) -> float:
    """The area between the Qini curve and its chord, divided as `normalization` says.

    Positive is better than random. Values are not bounded by ±1, and compare only on the same rows
    and outcome. NaN, with an `UndefinedWarning`, where the divisor is not positive.
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    return _coefficient(_checked(outcome, score, treatment, options), NORMALIZATIONS[normalization])


@nan_if_undefined
def uplift_auc(outcome: Any, score: Any, treatment: Any, **options: Unpack[Options]) -> float:
    """The uplift curve's area over a perfect ranking's, as scikit-uplift has it. For 0/1 outcomes."""
    return _coefficient(_checked(outcome, score, treatment, options), UPLIFT_AUC)


@nan_if_undefined
def uplift_at(
    outcome: Any, score: Any, treatment: Any, *, share: float = 0.3, **options: Unpack[Options]
) -> float:
    """The treated rows' mean outcome less the controls', within the top `share` of the rows.

    A share that divides a tie group takes a proportional part of it.
    """
    shares, experiment = np.array([check_share(share)]), _checked(outcome, score, treatment, options)
    top = SortOrder.of(experiment.scores[0]).tally(experiment.reweighted).at(shares)
    if not top.by_arm("n").all():
        raise Undefined("the rows in that share are all of one arm")
    return float(mean_uplift(top)[0])


def qini_curve(outcome: Any, score: Any, treatment: Any, **options: Unpack[Options]) -> Curve:
    """Extra outcomes among the treated rows so far: y_t - y_c * n_t / n_c against n."""
    return _curve("qini", QINI, _checked(outcome, score, treatment, options))


def uplift_curve(outcome: Any, score: Any, treatment: Any, **options: Unpack[Options]) -> Curve:
    """What treating all n rows so far would gain: n * (y_t / n_t - y_c / n_c) against n."""
    return _curve("uplift", UPLIFT, _checked(outcome, score, treatment, options))


def toc_curve(
    outcome: Any, score: Any, treatment: Any, *, mu0: Any = None, mu1: Any = None, **options: Unpack[Options]
) -> Curve:
    """Each top share's mean AIPW score less everyone's. It has no point at the origin.

    `mu0` and `mu1` are the outcomes predicted without and with treatment; the arms' means stand in.
    """
    experiment = _checked(outcome, score, treatment, options, mu0=mu0, mu1=mu1)
    order = SortOrder.of(experiment.scores[0])
    tops = order.tally(experiment.aipw.rows).points(slice(1, None))
    return Curve("toc", tops.x / tops.x[-1], Rate(experiment.aipw).toc(tops), order.keys())


def autoc(
    outcome: Any, score: Any, treatment: Any, *, mu0: Any = None, mu1: Any = None, **options: Unpack[Options]
) -> float:
    """The mean of `toc_curve` over the rows: grf's AUTOC. It heeds the top of the ranking most."""
    return _rates(_checked(outcome, score, treatment, options, mu0=mu0, mu1=mu1))[1]


def rate_qini(
    outcome: Any, score: Any, treatment: Any, *, mu0: Any = None, mu1: Any = None, **options: Unpack[Options]
) -> float:
    """The mean of `toc_curve` times the share: grf's QINI."""
    return _rates(_checked(outcome, score, treatment, options, mu0=mu0, mu1=mu1))[0]


def _checked(
    outcome: Any, score: Any, treatment: Any, options: Options, **predictions: Any
) -> Experiment[Numbers]:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {unknown.pop()!r}")
    columns = {"weight": options.get("weight"), "propensity": options.get("propensity"), **predictions}
    given = {"outcome": outcome, "treatment": treatment, "score": score}
    given |= {name: column for name, column in columns.items() if column is not None}
    return in_memory(given, treated=options.get("treated"), control=options.get("control"))


def _coefficient(experiment: Experiment[Numbers], convention: Convention) -> float:
    value, totals = area(tally_blocks(experiment.scores[0], experiment.reweighted), convention.formula)
    divisor = convention.divisor(totals, experiment.rows.is_binary)
    return value if divisor is None else value / divisor.value


def _curve(name: str, formula: CurveFormula, experiment: Experiment[Numbers]) -> Curve:
    sample = experiment.data.sample
    for weight in sample.all("weight"):
        weight.amounts()  # A curve keeps the weights' unit, so they too must be in range.
    order, scale = SortOrder.of(experiment.scores[0]), sample.weight_scale
    tally = order.tally(experiment.reweighted)
    x, y = tally.x, formula.height(tally)
    return Curve(name, *((x, y) if scale == 1 else (x * scale, y * scale)), order.keys())


def _rates(experiment: Experiment[Numbers]) -> list[float]:
    rate, integral = Rate(experiment.aipw), np.zeros(2)
    for piece, row_counts in SortOrder.of(experiment.scores[0]).blocks_with_ends(experiment.aipw.rows):
        integral += rate.integral(piece, row_counts)
    return rate.values(integral, piece)
