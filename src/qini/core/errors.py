"""The one error and the one warning that users meet."""

import math
import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

from qini.core.results import Curve

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")


class InputError(ValueError):
    """Input that cannot be used. The message names the column, the cause and the way out."""


class UndefinedWarning(RuntimeWarning):
    """A measure has no value on these rows. The message says why."""


class Undefined(Exception):
    """Raised inside the library with the reason. Users get NaN and that reason."""


def attempt(make: Callable[[], _Result]) -> "_Result | Undefined":
    """Return what is made, or else why it is undefined."""
    try:
        return make()
    except Undefined as reason:
        return reason.with_traceback(None)  # The frames of a traceback would keep long arrays alive.


def _standing_in(
    stand_in: Callable[[], _Result],
) -> Callable[[Callable[_Given, _Result]], Callable[_Given, _Result]]:
    def decorate(measure: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
        @wraps(measure)
        def public(*args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
            try:
                return measure(*args, **kwargs)
            except Undefined as reason:
                warnings.warn(f"{measure.__name__} is undefined: {reason}.", UndefinedWarning, stacklevel=2)
                return stand_in()

        return public

    return decorate


nan_if_undefined = _standing_in(lambda: math.nan)
nan_curve_if_undefined = _standing_in(
    lambda: Curve("undefined", np.arange(2.0), np.full(2, np.nan), np.full(1, np.nan))
)
