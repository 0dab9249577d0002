"""A Qini coefficient that luck cannot raise: a low quantile of its bootstrap distribution (Efron 1979).

Choosing by a pessimistic Qini is the idea of Radcliffe and Surry (2011). Taking a quantile is ours.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from qini.core.arrays import Floats, Ints, Mask, in_threads, threads_for
from qini.core.curves import area
from qini.core.errors import Undefined, attempt, nan_if_undefined
from qini.core.tally import Rows, SortOrder, Tally, blocks_in_order
from qini.data.options import check_choice, check_number, check_whole
from qini.learn.inputs import by_role, clusters_of, generator
from qini.uplift.coefficients import NORMALIZATIONS
from qini.uplift.experiment import in_memory
from qini.uplift.metrics import Normalization

_Result = TypeVar("_Result")
_MIN_UNITS_FOR_THREADS = 50_000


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
    """Return the `quantile` of the Qini coefficient over resamples of the rows, or of whole clusters.

    Of two models that measure alike, it prefers the one whose figure is surer. The scores must have been
    made without these rows' outcomes. Other arguments are those of `uplift.qini_coefficient`.
    """
    check_choice("normalization", normalization, NORMALIZATIONS)
    quantile, resamples = check_resampling(quantile, resamples)
    given = by_role(outcome, treatment, weight, propensity, cluster) | {"score": score}
    experiment, rng = in_memory(given, treated=treated, control=control), generator("seed", seed)

    # A resample changes only how often each row counts, so one sort serves them all.
    order, ends = _order_with_ties_by_content(experiment.scores[0], experiment.reweighted)
    rows, clusters = experiment.reweighted.take(order), clusters_of(experiment)
    unit = _places_by_arm(experiment.is_treated.take(order)) if clusters is None else clusters.take(order)

    def resampled(drawn: Ints) -> float | Undefined:
        times = times_drawn(drawn, unit)
        weight = times.astype(float) if rows.weight is None else times * rows.weight
        return coefficient(blocks_in_order(replace(rows, weight=weight), ends), normalization, rows.is_binary)

    return low_quantile(bootstrap(resampled, int(unit.max()) + 1, resamples, rng), quantile)


def check_resampling(quantile: object, resamples: object) -> tuple[float, int]:
    return (
        check_number("quantile", quantile, most=0.5, hint="Give a low share, such as 0.1"),
        check_whole("resamples", resamples, 2, 100_000),
    )


def bootstrap(
    measure: Callable[[Ints], _Result], units: int, resamples: int, rng: np.random.Generator
) -> list[_Result]:
    """Return the measure of each sample of units, which are drawn with replacement."""
    samples = (rng.integers(units, size=units) for _ in range(resamples))
    return list(in_threads(measure, samples, threads_for(units, _MIN_UNITS_FOR_THREADS)))


def times_drawn(drawn: Ints, unit: Ints | None) -> NDArray[np.uint8]:
    """Return how often each row's unit was drawn. Without `unit`, the rows are the units."""
    # Small counters stay in cache. No unit is drawn 256 times in one sample.
    times = np.zeros(len(drawn), np.uint8)
    np.add.at(times, drawn, np.uint8(1))
    return times if unit is None else times.take(unit)


def coefficient(pieces: Iterable[Tally], normalization: Normalization, is_binary: bool) -> float | Undefined:
    """Return the Qini coefficient of a resample's tally, or else why it has none."""
    convention = NORMALIZATIONS[normalization]
    value, totals = area(pieces, convention.formula)
    if not totals.by_arm("n").all():
        return Undefined("an arm has no row")
    divisor = attempt(lambda: convention.divisor(totals, is_binary))
    if isinstance(divisor, Undefined):
        return divisor
    return value if divisor is None else value / divisor.value


def low_quantile(coefficients: Sequence[float | Undefined], quantile: float) -> float:
    """Return the quantile, counting a resample without a coefficient as the worst."""
    ordered = np.sort([-np.inf if isinstance(found, Undefined) else found for found in coefficients])
    if ordered[int(quantile * (len(ordered) - 1))] == -np.inf:
        reasons = [found for found in coefficients if isinstance(found, Undefined)]
        raise Undefined(f"in {len(reasons)} of {len(ordered)} resamples {reasons[0]}")
    return float(np.interp(quantile * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def _order_with_ties_by_content(score: Floats, rows: Rows[Floats]) -> tuple[Ints, Mask]:
    """Return row numbers by falling score, and the ends of its ties. The rows' order then changes no draw."""
    order = SortOrder.of(score)
    if order.ends.all():
        return order.rows, order.ends
    content = [column.take(order.rows) for column in (rows.weight, rows.y, rows.arm) if column is not None]
    return order.rows[np.lexsort([*content, np.cumsum(order.ends) - order.ends])], order.ends


def _places_by_arm(is_treated: Mask) -> Ints:
    """Number the rows, with the controls first."""
    rows, treated = len(is_treated), is_treated.cumsum(dtype=np.intp)
    return np.where(is_treated, rows - treated[-1] + treated - 1, np.arange(rows) - treated)
