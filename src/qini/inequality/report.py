"""What the functions of `qini.inequality` return. docs/json.md explains each field."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

from qini.core.arrays import Floats
from qini.core.results import Binned, Comparison, Curve, Estimate, Result
from qini.core.tuned import MIN_UNITS

# This says whose Lorenz curve is the higher, that is, the more equal.
Dominance = Literal["a", "b", "cross", "neither"]


@dataclass(frozen=True)
class Summary:
    """The measures of one column in one set of rows."""

    rows: int
    effective_units: float  # This says how many equal rows or clusters its weight, or its total, is worth.
    negative_values: int
    zero_values: int
    mean: Estimate
    gini: Estimate
    theil: Estimate
    mean_log_deviation: Estimate
    generalized_entropy: Estimate
    atkinson: Estimate
    hoover: Estimate
    palma: Estimate
    s80_s20: Estimate
    top_shares: dict[str, Estimate]  # Each key is a top fraction of people.
    lorenz: dict[str, Estimate]  # Each key is a bottom fraction of people.
    corrected_gini: dict[str, Estimate] | None  # These correct for small samples.
    concentration_index: Estimate | None
    entropy: Estimate | None
    normalized_entropy: Estimate | None
    lorenz_curve: Curve | None = field(repr=False, compare=False)

    @property
    def has_too_few_units(self) -> bool:
        """Whether so few rows or clusters carry the weight or the total that no interval is given."""
        return self.effective_units < MIN_UNITS

    @property
    def total_may_be_zero(self) -> bool:
        """Whether negative values bring the mean's interval down to zero, which leaves the Gini unbounded."""
        return self.negative_values > 0 and self.mean.low is not None and self.mean.low <= 0


@dataclass(frozen=True)
class Difference:
    difference: Estimate
    p_value: float


@dataclass(frozen=True)
class Contrast(Comparison):
    """`difference` and `p_value` are the Gini's."""

    others: dict[str, Difference]
    dominance: Dominance  # This is what the sample shows of the population.
    dominance_in_sample: Dominance

    @property
    def more_equal(self) -> str | None:
        """The name of the one whose Lorenz curve is shown to dominate, if either is."""
        return {"a": self.a, "b": self.b}.get(self.dominance)

    @property
    def crosses_in_the_tails(self) -> bool:
        """Whether one curve dominates where that is tested, though the sample's curves cross further out."""
        return self.more_equal is not None and self.dominance_in_sample == "cross"


@dataclass(frozen=True)
class Split:
    within: Estimate
    between: Estimate
    overlap: Estimate | None = None


@dataclass(frozen=True)
class Source:
    share: Estimate
    gini: Estimate
    concentration: Estimate
    contribution: Estimate  # These add up to the Gini.
    marginal_effect: Estimate  # This is the Gini's derivative by e, as the source is scaled by 1 + e.


@dataclass(frozen=True)
class Settings:
    value: str
    weight: str | None
    strata: str | None
    cluster: str | None
    by: str | None
    rank_by: str | None
    category: str | None
    alpha: float
    epsilon: float


@dataclass(frozen=True, repr=False)
class Report(Summary, Result):
    """The measures at the top are those of all rows of the first column."""

    rows_dropped: int
    rows_of_weight_zero: int
    strata: int
    sampling_units: int
    settings: Settings
    groups: dict[str, Summary] | None
    columns: dict[str, Summary] | None
    comparisons: list[Contrast] | None
    decomposition: dict[str, Split] | None
    sources: dict[str, Source] | None
    binned: dict[str, Binned]  # Keys are columns, and the error is the Gini's.

    __repr__ = Result.__repr__

    @property
    def ranked_groups(self) -> dict[str, Summary]:
        """The groups whose Gini is defined, the most unequal first."""
        defined = [(name, group) for name, group in (self.groups or {}).items() if group.gini.reason is None]
        return dict(sorted(defined, key=lambda item: -item[1].gini.value))

    @property
    def zeros_saturate_atkinson(self) -> bool:
        """Whether the Atkinson index is 1 only because a value is zero, as it is for epsilon of 1 or more."""
        return self.atkinson.value == 1 and self.zero_values > 0 and self.settings.epsilon >= 1


@dataclass(frozen=True, repr=False)
class GroupedReport(Result):
    """`gini` is the best estimate. Its `low` and `high` are bounds where they hold, not an interval."""

    rows: int
    gini: Estimate
    trapezoid: Estimate
    method: str
    notes: list[str]
    lorenz: Curve | None
    rows_dropped: int = 0

    @property
    def is_lower_bound(self) -> bool:
        """Whether the table supports no estimate beyond the least that the Gini can be."""
        return self.gini.high is None and self.gini.low == self.gini.value


@dataclass(frozen=True, repr=False)
class DistributionReport(Result):
    gini: Estimate
    lorenz: Curve | None  # It has a point at every percent.
    lorenz_at: Callable[[ArrayLike], Floats] = field(repr=False, compare=False)  # It takes any fractions.
