"""A domain's measures as estimates with intervals."""

import math
from collections.abc import Callable, Iterable
from functools import cache

from qini.core.results import Estimate
from qini.inequality.domain import Domain, Measured, attempt
from qini.inequality.lorenz import sample_correction
from qini.inequality.report import Summary

# Up to here the Gini's bias, about its value over the number of rows, can show in the third decimal.
_SMALL_SAMPLE = 1000
# A top share that rests on fewer rows than this says nothing about the tail that the sample missed.
_FEWEST_AT_THE_TOP = 10


def summarize(domain: Domain, measures: Iterable[tuple[str, Measured]], unit: float) -> Summary:
    rows, count = domain.lineup.rows, domain.lineup.rows.count()
    negative, not_positive = (
        rows.count(slice(rows.value.searchsorted(0, side))) for side in ("left", "right")
    )
    estimates = {
        name: domain.estimate(measured, is_relative=name != "mean", twin=domain.holding(name)).within(
            *_range(name, negative > 0)
        )
        for name, measured in measures
    }
    top, bottom = (
        {name.removeprefix(side): estimates.pop(name) for name in list(estimates) if name.startswith(side)}
        for side in ("top ", "bottom ")
    )
    for fraction, share in top.items():
        if share.reason is None and float(fraction) * count < _FEWEST_AT_THE_TOP:
            top[fraction] = share.without_interval()
    return Summary(
        rows=count,
        effective_units=min(domain.effective_units),
        negative_values=negative,
        zero_values=not_positive - negative,
        mean=estimates.pop("mean").times(unit),
        top_shares=top,
        lorenz=bottom,
        corrected_gini=_corrected(domain) if count <= _SMALL_SAMPLE else None,
        concentration_index=estimates.pop("concentration_index", None),
        entropy=estimates.pop("entropy", None),
        normalized_entropy=estimates.pop("normalized_entropy", None),
        lorenz_curve=domain.lorenz.sampled(),
        **estimates,
    )


@cache
def _range(name: str, has_negatives: bool) -> tuple[float, float]:
    """The values that a measure can take."""
    kind, _, fraction = name.partition(" ")
    # Negative values let a share fall below nothing, or rise above the whole.
    nothing, whole = (-math.inf, math.inf) if has_negatives else (0.0, 1.0)
    return {
        "mean": (nothing, math.inf),
        "gini": (0.0, whole),
        "hoover": (0.0, whole),
        "atkinson": (0.0, 1.0),
        "s80_s20": (1.0, math.inf),
        "top": (float(fraction or 0), whole),
        "bottom": (nothing, float(fraction or 0)),
        "concentration_index": (-whole, whole),
        "normalized_entropy": (0.0, 1.0),
    }.get(kind, (0.0, math.inf))


def _corrected(domain: Domain) -> dict[str, Estimate]:
    def bare(compute: Callable[[], float]) -> Estimate:
        return domain.estimate(attempt(lambda: Estimate.bare(compute())))

    lorenz = domain.lorenz
    return {
        "sample": bare(lambda: lorenz.gini.value * sample_correction(domain.lineup.rows)),
        "jackknife": bare(lorenz.jackknife_gini),
    }
