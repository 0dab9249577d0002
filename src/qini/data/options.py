"""Checks of options that are numbers."""

import math
from collections.abc import Collection
from numbers import Integral, Number, Real
from typing import Any

from qini.core.errors import InputError
from qini.data.roles import MAX_AMOUNT, MIN_AMOUNT


def check_number(
    name: str, given: Any, *, zero_allowed: bool = False, most: float = math.inf, hint: str
) -> float:
    """Return `given` as a finite float above zero, or raise an error that ends with `hint`."""
    is_real = isinstance(given, Number) and not isinstance(given, bool | complex)
    number = float(given) if is_real and not _is_vast(given) else math.nan
    if math.isfinite(number) and 0 <= number <= most and (number > 0 or zero_allowed):
        return number
    rule = ("0 or more" if zero_allowed else "above 0") + (
        f" and at most {most:g}" if most < math.inf else ""
    )
    raise InputError(f"{name} must be a number, {rule}, not {given!r}. {hint}.")


def check_amount(name: str, given: Any, *, zero_allowed: bool = False, hint: str) -> float:
    """Check a number of money or people, which must lie in the range that columns of amounts do."""
    number = check_number(name, given, zero_allowed=zero_allowed, hint=hint)
    if number and not MIN_AMOUNT <= number <= MAX_AMOUNT:
        raise InputError(f"{name} is {number:g}, which is not from 1e-30 to 1e30. Give it in another unit.")
    return number


def check_choice(name: str, given: object, choices: Collection[object]) -> None:
    if given not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {given!r}.")


def check_finite(name: str, given: Any) -> float:
    if isinstance(given, Real) and not _is_vast(given) and math.isfinite(given):
        return float(given)
    raise InputError(f"{name} must be a finite number, not {given!r}.")


def check_share(share: Any, name: str = "share") -> float:
    return check_number(name, share, most=1, hint="Give a fraction: 0.3 for the top 30%")


def check_whole(name: str, given: Any, least: int, most: int = 10**9) -> int:
    if isinstance(given, Integral) and not isinstance(given, bool) and least <= int(given) <= most:
        return int(given)
    raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {given!r}.")


def check_epsilon(epsilon: float) -> float:
    return check_number("epsilon", epsilon, zero_allowed=True, hint="0.5, 1 and 2 are usual")


def check_audience(audience: Any) -> float:
    number = check_amount("audience", audience, hint="Give the number of people you could treat")
    if number < 1:
        raise InputError(f"audience is {audience!r}. Give the number of people you could treat, not a share.")
    return number


def check_terms(
    cost: float | None, value: float | None, share: float | None, audience: float | None
) -> dict[str, Any]:
    """Return the terms of a campaign by name, as floats where they are given."""
    if cost is not None:
        cost = check_amount("cost", cost, zero_allowed=True, hint="Give the cost of treating one person")
    if value is not None:
        value = check_amount("value", value, hint="If the outcome is bad, such as churn, use its opposite")
    share = None if share is None else check_share(share)
    audience = None if audience is None else check_audience(audience)
    return {"cost": cost, "value": value, "share": share, "audience": audience}


def _is_vast(given: Any) -> bool:
    return isinstance(given, int) and given.bit_length() > 1023
