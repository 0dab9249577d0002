"""Result types that every measure shares."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from qini.core.arrays import Array

FORMAT = 1  # of the JSON


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval.

    `low` and `high` are None where the interval is unbounded. An undefined value is NaN, with a `reason`.
    """

    value: float
    se: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        return cls(math.nan, None, None, None, reason)

    def times(self, factor: float, *, plus: float = 0.0) -> "Estimate":
        """In other units. `factor` is positive, and the interval bounded."""
        assert self.se is not None
        assert self.low is not None
        assert self.high is not None
        value, low, high = (number * factor + plus for number in (self.value, self.low, self.high))
        if not math.isfinite(high - low):
            return Estimate.undefined("it is too large for a floating-point number")
        return Estimate(value, self.se * factor, low, high)

    def to_dict(self) -> dict[str, Any]:
        if self.reason is not None:
            return {"value": None, "reason": self.reason}
        return {"value": self.value, "se": self.se, "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Comparison:
    """`a` minus `b` on the same rows. The p-value is Holm-adjusted across all pairs."""

    a: str
    b: str
    difference: Estimate
    p_value: float

    def seen_from(self, name: str) -> "Comparison":
        """The same comparison with `name` as `a`."""
        if name == self.a:
            return self
        gap = self.difference
        if gap.low is not None and gap.high is not None:
            gap = Estimate(-gap.value, gap.se, -gap.high, -gap.low)
        return Comparison(self.b, self.a, gap, self.p_value)


@dataclass(frozen=True, eq=False)
class Curve:
    """The origin, then one point after each tie group. Unpacks as `x, y`."""

    name: str
    x: Array  # rows so far, or their weight
    y: Array
    thresholds: Array  # the score of the group that ends at each point after the origin

    def __iter__(self) -> Iterator[Array]:
        return iter((self.x, self.y))


def plain(result: Any) -> Any:
    """A result as the dicts, lists, text and numbers of JSON."""
    if isinstance(result, Estimate):
        return result.to_dict()
    if is_dataclass(result):
        return {field.name: plain(getattr(result, field.name)) for field in fields(result)}
    if isinstance(result, dict):
        return {key: plain(item) for key, item in result.items()}
    if isinstance(result, list):
        return [plain(item) for item in result]
    return result
