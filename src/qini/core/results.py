"""Result types that every measure shares."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from qini.core import __version__
from qini.core.arrays import Floats, Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ALPHA = 0.05  # This is the level of every test.
FORMAT = 2  # This is the version of the JSON.
PICTURE_SHARES = np.linspace(0, 1, 201)
_TOO_LARGE = "it is too large for a floating-point number"


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval.

    `low` and `high` are None where no bounded interval can be given. An undefined value is NaN, with a
    `reason`.
    """

    value: float
    se: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> "Estimate":
        return cls(math.nan, None, None, None, reason)

    @classmethod
    def bare(cls, value: float, se: float | None = None) -> "Estimate":
        """Make an estimate that has no interval."""
        return cls(value, se, None, None) if math.isfinite(value) else cls.undefined(_TOO_LARGE)

    @classmethod
    def exact(cls, value: float) -> "Estimate":
        """Return a figure that has no sampling error."""
        return cls(value, 0.0, value, value) if math.isfinite(value) else cls.undefined(_TOO_LARGE)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.value + (self.low or 0) + (self.high or 0))

    def without_interval(self) -> "Estimate":
        return Estimate(self.value, self.se, None, None, self.reason)

    def times(self, factor: float, *, plus: float = 0.0) -> "Estimate":
        """Return the estimate in other units. `factor` is positive."""
        value = self.value * factor + plus
        low, high = (None if end is None else end * factor + plus for end in (self.low, self.high))
        if self.reason is None and not math.isfinite((high or value) - (low or value)):
            return Estimate.undefined(_TOO_LARGE)
        return Estimate(value, None if self.se is None else self.se * factor, low, high, self.reason)

    def negated(self) -> "Estimate":
        low, high = (None if end is None else -end for end in (self.high, self.low))
        return replace(self, value=-self.value, low=low, high=high)

    def within(self, least: float, most: float) -> "Estimate":
        """Clip the interval to the values that are possible."""
        if self.low is None or self.high is None or least <= self.low <= self.high <= most:
            return self
        return replace(
            self, low=max(self.low, min(least, self.value)), high=min(self.high, max(most, self.value))
        )

    def covering(self, low: float, high: float) -> "Estimate":
        """Stretch the interval, if need be, to these values."""
        if self.low is None or self.high is None:
            return self
        return replace(self, low=min(self.low, low), high=max(self.high, high))

    def __float__(self) -> float:
        return self.value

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

    @property
    def is_significant(self) -> bool:
        """Whether the two are shown to differ."""
        return self.p_value < ALPHA

    def seen_from(self, name: str) -> "Comparison":
        """Return the same comparison with `name` as `a`."""
        return self if name == self.a else Comparison(self.b, self.a, self.difference.negated(), self.p_value)


@dataclass(frozen=True)
class Binned:
    """An engine put a column's values in bins, which can move its headline figure by up to `error`."""

    bins: int
    error: float
    error_over_se: float | None

    @classmethod
    def of(cls, bins: int, error: float, figure: Estimate) -> "Binned":
        return cls(bins, error, error / figure.se if figure.se else None)

    def severity(self) -> tuple[float, float]:
        """Return a key that is greatest for the one that matters most."""
        return self.error_over_se or 0, self.error


@dataclass(frozen=True, eq=False)
class Curve:
    """The origin, then one point after each tie group. Unpacks as `x, y`."""

    name: str
    x: Floats
    y: Floats
    thresholds: Numbers  # This is the score or value of the group that ends at each point after the origin.
    gini: float | None = None  # Only a Lorenz curve has one.

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.x, self.y))

    @classmethod
    def sampled(cls, name: str, x: Floats, y: Floats) -> "Curve":
        """Interpolate at enough points for a picture, given shares from 0 to 1. There are no thresholds."""
        return cls(name, PICTURE_SHARES.copy(), np.interp(PICTURE_SHARES, x, y), np.empty(0))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw on matplotlib axes, new ones by default, and return them."""
        return _views().plot(self, ax)

    def to_pandas(self) -> Any:
        return _views().to_pandas(self, None)

    def to_polars(self) -> Any:
        return _views().to_polars(self, None)

    def _repr_html_(self) -> str:
        return _views().html(self, is_fragment=True)


@dataclass(frozen=True, repr=False, kw_only=True)
class Result:
    """Stamped with the versions of its format and of the library. Fields are named as in the JSON."""

    format: int = FORMAT
    version: str = __version__

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`."""
        return plain(self)

    def plot(self, ax: "Axes | str | None" = None, *, kind: str | None = None) -> "Axes":
        """Draw the main picture, or that `kind`, on matplotlib axes (by default new), and return them.

        `plot("qini")` is short for `plot(kind="qini")`.
        """
        return _views().plot(self, ax, kind)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return one offline page, which is also written to `path` if that is given."""
        return _views().to_html(self, path)

    def to_pandas(self, table: str | None = None) -> Any:
        """Return the main table, or the one named."""
        return _views().to_pandas(self, table)

    def to_polars(self, table: str | None = None) -> Any:
        return _views().to_polars(self, table)

    def _repr_html_(self) -> str:
        return _views().html(self, is_fragment=True)

    def __repr__(self) -> str:
        from qini.render import describe

        return describe(self)


def _views() -> ModuleType:
    from qini.render import views

    return views


def plain(result: object) -> Any:
    """Return a result as the dicts, lists, text and numbers of JSON.

    Fields without `repr` are for pictures.
    """
    if isinstance(result, Estimate):
        return result.to_dict()
    if isinstance(result, Curve):
        return {"x": result.x.tolist(), "y": result.y.tolist()}
    if is_dataclass(result):
        return {field.name: plain(getattr(result, field.name)) for field in fields(result) if field.repr}
    if isinstance(result, dict):
        return {key: plain(item) for key, item in result.items()}
    if isinstance(result, list):
        return [plain(item) for item in result]
    return result
