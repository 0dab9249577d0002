"""A Qini coefficient that luck cannot raise: a low quantile of its bootstrap distribution."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from qini.core.arrays import Array, in_threads, threads_for
from qini.core.curves import area
from qini.core.errors import Undefined, nan_if_undefined
from qini.core.sort import sort_rows
from qini.core.tally import Tally, blocks_in_order
from qini.data.options import check_choice, check_number, check_whole
from qini.trees.options import generator
from qini.trees.training import by_role
from qini.uplift.coefficients import NORMALIZATIONS
from qini.uplift.experiment import in_memory
from qini.uplift.metrics import Normalization

_Result = TypeVar("_Result")
_FEWEST_FOR_THREADS = 50_000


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
    experiment = in_memory(given, treated=treated, control=control, drop_missing=None)
    rows, draw = experiment.reweighted, generator("seed", seed)

    # A resample changes only how often each row counts. Ties go by content, so row order changes no draw.
    order, ends = sort_rows(experiment.scores[0])
    if not ends.all():
        content = [own.take(order) for own in (rows.weight, rows.y, rows.arm) if own is not None]
        order = order[np.lexsort([*content, np.cumsum(ends) - ends])]
    rows = rows.take(order)
    unit = (
        _places_by_arm(rows.arm) if experiment.data.clusters is None else experiment.data.clusters.take(order)
    )

    def resampled(drawn: Array) -> float | Undefined:
        times = times_drawn(drawn, unit)
        weight = times.astype(float) if rows.weight is None else times * rows.weight
        return coefficient(blocks_in_order(replace(rows, weight=weight), ends), normalization, rows.is_binary)

    coefficients = bootstrap(resampled, int(unit.max()) + 1, resamples, draw)
    return low_quantile(coefficients, quantile)


def check_resampling(quantile: Any, resamples: Any) -> tuple[float, int]:
    return (
        check_number("quantile", quantile, most=0.5, hint="Give a low share, such as 0.1"),
        check_whole("resamples", resamples, 2, 100_000),
    )


def bootstrap(
    measure: Callable[[Array], _Result], units: int, resamples: int, draw: np.random.Generator
) -> list[_Result]:
    """The measure of each sample of units."""
    samples = (draw.integers(units, size=units) for _ in range(resamples))
    return list(in_threads(measure, samples, threads_for(units, _FEWEST_FOR_THREADS)))


def times_drawn(drawn: Array, unit: Array | None) -> Array:
    """For each row, how often its unit was. Without `unit`, the rows are the units."""
    # Small counters stay in cache. No unit is drawn 256 times in one sample.
    times = np.zeros(len(drawn), np.uint8)
    np.add.at(times, drawn, np.uint8(1))
    return times if unit is None else times.take(unit)


def _places_by_arm(arm: Array) -> Array:
    """Controls first."""
    treated = arm.cumsum(dtype=np.intp)
    return np.where(arm, len(arm) - treated[-1] + treated - 1, np.arange(len(arm)) - treated)


def coefficient(pieces: Iterable[Tally], normalization: Normalization, is_binary: bool) -> float | Undefined:
    """Or why this resample has none."""
    convention = NORMALIZATIONS[normalization]
    value, totals = area(pieces, convention.formula)
    if not totals.by_arm("n").all():
        return Undefined("an arm has no row")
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
