"""The one error and the one warning that users meet."""

import math
import warnings


class InputError(ValueError):
    """Input that cannot be used. The message names the column, the cause and the way out."""


class UndefinedWarning(RuntimeWarning):
    """A measure has no value on these rows. The message says why."""


def undefined(measure: str, reason: str) -> float:
    """NaN, with a warning aimed at the caller of the public function that returns it."""
    warnings.warn(f"{measure} is undefined: {reason}.", UndefinedWarning, stacklevel=3)
    return math.nan
