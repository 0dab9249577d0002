"""New scores or features that are on another scale than the experiment's, as cents are to dollars.

A threshold would then pick nobody or everybody. The rule is ours, and lets a merely different audience pass.
"""

from collections.abc import Sequence

import numpy as np

from qini.core.arrays import Numbers
from qini.core.errors import InputError
from qini.core.sort import sort_values

PERCENTS = np.arange(101) / 100

_LEEWAY = 0.25  # Values may lie this part of the experiment's range beyond either of its ends.
_MIN_TO_COLLAPSE = 20  # Fewer rows may well be alike.
_MIN_PERCENTILES = 3  # So many of the experiment's must lie among the middle nine tenths of the new values.
_MAX_LOOKED_AT = 20_000


def percentiles(values: Numbers) -> list[float]:
    """Return the least value, the 99 percentiles and the greatest."""
    rising = sort_values(values.astype(float, copy=False))
    return rising[np.rint(PERCENTS * (len(rising) - 1)).astype(np.intp)].tolist()


def percentiles_from_inner(marks: Sequence[float]) -> list[float]:
    """Approximate percentiles from a few evenly spaced quantiles. The tails are taken to be long."""
    least, most = min(marks), max(marks)
    inner = np.quantile(marks, np.linspace(0, 1, len(PERCENTS) - 2)).tolist()
    return [least - (most - least), *inner, most + (most - least)]


def refuse_shift(name: str, values: Numbers, known: Sequence[float]) -> None:
    """Refuse values on another scale than `known`, which holds the experiment's percentiles."""
    values, marks = values[:: len(values) // _MAX_LOOKED_AT + 1].astype(float), np.array(known, float)
    values, leeway = values[values == values], _LEEWAY * marks[-1] - _LEEWAY * marks[0]
    # Zero is the same in every unit, so a column that is mostly zeros is judged without them too.
    for new, old in ((values, marks), (values[values != 0], marks[marks != 0])):
        if not len(new) or len(old) < len(marks) // 10 or not leeway:
            continue
        low, high = np.quantile(new, [0.05, 0.95], method="nearest")
        if np.mean((new < float(marks[0]) - float(leeway)) | (new > float(marks[-1]) + float(leeway))) > 0.5:
            found = "lies largely outside"
        elif len(new) >= _MIN_TO_COLLAPSE and ((old >= low) & (old <= high)).sum() < _MIN_PERCENTILES:
            found = "has collapsed into a sliver of"
        else:
            continue
        raise InputError(
            f"{name} {found} the experiment's range: most values are from {low:.4g} to {high:.4g}, against "
            f"{marks[5]:.4g} to {marks[-6]:.4g} there. Put it on the same scale; or, if it is, ask for "
            "allow_shift=True (--allow-shift)."
        )
