"""The Lorenz curve and Gini of a SciPy distribution, by integrating its quantile function."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qini.core.arrays import Floats
from qini.core.errors import InputError
from qini.core.results import Curve, Estimate
from qini.inequality.report import DistributionReport

_TOLERANCE = 1e-11
_MAX_MEAN = 1e250  # The far quantiles must not overflow.

Quantile = Callable[[ArrayLike], Floats]


def from_distribution(distribution: Any) -> DistributionReport:
    """Return the Gini and the Lorenz curve of a continuous distribution on the positive numbers.

    It may be of SciPy's old or new interface. Both are undefined where the mean is infinite.
    """
    quantile, upper_quantile = _quantile_functions(distribution)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # SciPy warns of an infinite mean or a far tail.
        mean = math.inf if _tail_is_too_heavy(upper_quantile) else float(distribution.mean())
    if not 0 < mean < _MAX_MEAN:
        is_vast = _MAX_MEAN <= mean < math.inf
        undefined = Estimate.undefined(
            f"the distribution's mean is {'too large to integrate' if is_vast else 'infinite'}"
        )
        return DistributionReport(
            undefined, None, lambda fractions: np.full(np.shape(fractions), math.nan)[()]
        )

    # The lesser of two draws has mean (1 - Gini) times the mean, and a tail light enough to integrate.
    # See Dorfman (1979), "A formula for the Gini coefficient".
    lesser = _integrate(lambda above: 2 * above * upper_quantile(above) / mean)
    lorenz_at = partial(_lorenz, quantile, mean)
    percents = np.arange(101) / 100
    curve = Curve("lorenz", percents, lorenz_at(percents), quantile(percents[1:]))
    return DistributionReport(Estimate.bare(float(1 - lesser)), curve, lorenz_at)


def _lorenz(quantile: Quantile, mean: float, fractions: ArrayLike) -> Floats:
    """Return the integral of the quantile function up to each fraction, over the mean.

    See Gastwirth (1971), "A general definition of the Lorenz curve".
    """
    fractions = np.asarray(fractions, float)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise InputError("fractions must lie from 0 to 1. Give 0.4 for the bottom 40%.")
    inner = np.where(fractions < 1, fractions, 0)
    return np.where(fractions < 1, _integrate(lambda part: inner * quantile(inner * part) / mean), 1)[()]


def _integrate(function: Callable[[float], Floats]) -> Floats:
    from scipy.integrate import quad_vec  # SciPy is slow to import.

    return quad_vec(function, 0, 1, epsabs=_TOLERANCE, epsrel=_TOLERANCE, norm="max", limit=300)[0]


def _tail_is_too_heavy(upper_quantile: Quantile) -> bool:
    """Tell whether far quantiles grow as fast as their tail probability shrinks, so that no mean exists.

    The test is ours. SciPy can give a finite mean regardless.
    """
    for exponent in (250, 60, 10):
        tails = np.array([10.0**-exponent, 10.0 ** (2 - exponent)])
        try:
            far, near = upper_quantile(tails) * tails
        except (ArithmeticError, RuntimeError, ValueError):
            continue  # A search for the quantile gave up.
        if 0 < far < math.inf:
            return bool(far >= near * (1 - 1e-4))
    return False


def _quantile_functions(distribution: Any) -> tuple[Quantile, Quantile]:
    """Check a distribution, and return its quantile function and its inverse survival function."""
    example = "such as scipy.stats.lognorm(0.8)"
    is_new = hasattr(distribution, "icdf")
    if not hasattr(distribution, "pdf") or not (is_new or hasattr(distribution, "ppf")):
        raise InputError(f"distribution must be a continuous SciPy distribution, {example}.")
    try:
        least = np.asarray(distribution.support()[0], float)
    except TypeError:
        raise InputError(f"distribution needs its parameters, {example}.") from None
    if least.ndim or np.isnan(least):
        raise InputError(f"distribution needs one valid value for each parameter, {example}.")
    # SciPy's new interface gives a discrete distribution an infinite density wherever it has mass.
    if is_new and np.isinf(distribution.pdf(distribution.icdf([0.3, 0.7]))).all():
        raise InputError(
            f"distribution must be continuous, {example}. For a discrete one, use gini with weights."
        )
    if least < 0:
        raise InputError(
            f"distribution reaches down to {least:g}. Give one on the positive numbers, {example}."
        )
    return (distribution.icdf, distribution.iccdf) if is_new else (distribution.ppf, distribution.isf)
