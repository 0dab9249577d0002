"""A SciPy distribution, checked and seen through one interface."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qini.core.errors import InputError


def check_distribution(distribution: Any) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Its quantile function, and the same by the chance of lying above."""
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
