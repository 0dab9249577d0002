"""A Qini coefficient that luck cannot raise: a low quantile of its bootstrap distribution."""

from typing import Any

import numpy as np

from qini.core.arrays import Array
from qini.core.curve import area
from qini.core.errors import Undefined, nan_if_undefined
from qini.core.tally import Tally
from qini.data.experiment import check_experiment
from qini.data.options import check_choice, check_number
from qini.trees.options import check_whole, generator
from qini.trees.training import by_role
from qini.uplift.conventions import NORMALIZATIONS
from qini.uplift.measures import Normalization
from qini.uplift.views import Views


@nan_if_undefined
def pessimistic_qini(
    outcome: Any,
    score: Any,
    treatment: Any,
    *,
    quantile: float = 0.1,
    resamples: int = 200,
    normalization: Normalization = "unscaled",
    weight: Any = None,
    propensity: Any = None,
    cluster: Any = None,
    treated: object = None,
    control: object = None,
    seed: Any = 0,
) -> float:
    """The `quantile` of the Qini coefficient over resamples of the rows, or of whole clusters.

    Of two models that measure alike, it prefers the one whose figure is surer. The scores must have been
    made without these rows' outcomes. Other arguments are those of `uplift.qini_coefficient`.
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    quantile, resamples = check_resampling(quantile, resamples)
    columns = by_role(outcome, treatment, weight, propensity, cluster) | {"score": score}
    given = {role: column for role, column in columns.items() if column is not None}
    experiment = check_experiment(given, treated=treated, control=control, drop_missing=None)
    rows, draw = Views(experiment).curves, generator("seed", seed)

    # The one sort. A resample changes only how often each row counts.
    distinct, rising = np.unique(experiment.scores[0], return_inverse=True)
    cell = rows.arm.astype(np.intp) * len(distinct) + len(distinct) - 1 - rising
    weight = np.ones(len(cell)) if rows.weight is None else rows.weight
    unit = experiment.cluster
    if unit is None:
        unit = np.argsort(np.lexsort([weight, rows.value, cell]))  # so that row order changes no draw

    coefficients = []
    for _ in range(resamples):
        tally = tally_of(cell, len(distinct), weight * times_drawn(unit, draw), rows.value)
        coefficients.append(coefficient(tally, normalization, rows.is_binary))
    is_area = NORMALIZATIONS[normalization].divisor_of is None
    return low_quantile(coefficients, quantile) * (experiment.outcome_unit if is_area else 1)


def check_resampling(quantile: Any, resamples: Any) -> tuple[float, int]:
    return (
        check_number("quantile", quantile, most=0.5, hint="Give a low share, such as 0.1"),
        check_whole("resamples", resamples, 2, 100_000),
    )


def times_drawn(unit: Array, draw: np.random.Generator) -> Array:
    """For each row, how often its unit is in a bootstrap sample. Units are numbered from 0 without gaps."""
    units = int(unit.max()) + 1
    return np.bincount(draw.integers(units, size=units), minlength=units).take(unit)


def tally_of(cell: Array, groups: int, weight: Array, value: Array) -> Tally:
    """A row's cell is its arm times the number of groups, plus its group."""
    sums = [np.bincount(cell, terms, 2 * groups) for terms in (weight, weight * value)]
    return Tally.from_groups(np.reshape(sums, (2, 2, groups)))


def coefficient(tally: Tally, normalization: Normalization, is_binary: bool) -> float | Undefined:
    """Or why this resample has none."""
    convention = NORMALIZATIONS[normalization]
    if not tally.weight[:, -1].all():
        return Undefined("an arm has no row")
    value, totals = area([tally], convention.height)
    try:
        divisor = convention.divisor(totals, is_binary)
    except Undefined as reason:
        return reason
    return value if divisor is None else value / divisor.value


def low_quantile(coefficients: list[float | Undefined], quantile: float) -> float:
    """A resample without a coefficient counts as the worst."""
    ordered = np.sort([-np.inf if isinstance(own, Undefined) else own for own in coefficients])
    if ordered[int(quantile * (len(ordered) - 1))] == -np.inf:
        reasons = [own for own in coefficients if isinstance(own, Undefined)]
        raise Undefined(f"in {len(reasons)} of {len(ordered)} resamples {reasons[0]}")
    return float(np.interp(quantile * (len(ordered) - 1), np.arange(len(ordered)), ordered))
