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


class _Alarm:
    def write(self, complaint: str) -> None:
        # On some Apple chips, matrix products set these flags for no reason.
        if "matmul" not in complaint and "dot" not in complaint:
            raise FloatingPointError(complaint)


def within_floats(compute: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
    """Refuses, rather than go on with an infinity or NaN that no step expected."""
    strict = np.errstate(over="log", invalid="log", divide="log", call=_Alarm())(compute)

    @wraps(compute)
    def public(*args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
        try:
            return strict(*args, **kwargs)
        except ArithmeticError as error:
            raise InputError(
                f"The numbers given to {compute.__name__} are too large, or too far apart, to compute "
                "with. Look for an extreme amount or weight, and mend it or use a larger unit."
            ) from error

    return public


def _standing_in(
    stand_in: Callable[[], _Result],
) -> Callable[[Callable[_Given, _Result]], Callable[_Given, _Result]]:
    def decorate(measure: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
        strict = within_floats(measure)

        @wraps(measure)
        def public(*args: _Given.args, **kwargs: _Given.kwargs) -> _Result:
            try:
                return strict(*args, **kwargs)
            except Undefined as reason:
                warnings.warn(f"{measure.__name__} is undefined: {reason}.", UndefinedWarning, stacklevel=2)
                return stand_in()

        return public

    return decorate


nan_if_undefined = _standing_in(lambda: math.nan)
nan_curve_if_undefined = _standing_in(
    lambda: Curve("undefined", np.arange(2.0), np.full(2, np.nan), np.full(1, np.nan))
)
