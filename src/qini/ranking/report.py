"""What `evaluate` returns. docs/json.md explains each field."""

from dataclasses import dataclass, field

from qini.core.results import Binned, Comparison, Curve, Estimate, Result
from qini.core.tuned import MIN_UNITS

_MAX_PLAUSIBLE_GINI = 0.999


@dataclass(frozen=True)
class Model:
    gini: Estimate  # It is normalized.
    raw_gini: Estimate
    auc: Estimate
    ks: Estimate
    ordered_gini: Estimate | None
    gains_curve: Curve | None = field(repr=False, compare=False)
    ordered_lorenz_curve: Curve | None = field(repr=False, compare=False)
    roc_curve: Curve | None = field(repr=False, compare=False)


@dataclass(frozen=True)
class Settings:
    outcome: str
    positive: str | None
    weight: str | None
    exposure: str | None
    cluster: str | None
    premium: str | None


@dataclass(frozen=True, repr=False)
class Report(Result):
    rows: int
    rows_dropped: int
    rows_of_weight_zero: int
    events: int | None  # It is None for amounts.
    sampling_units: int
    # This says how many equal rows or clusters the rarer class, or the amounts, are worth.
    effective_units: float
    settings: Settings
    best: str | None  # This is the model of highest Gini.
    # This says whether it is shown to beat every other, even one that is turned the right way.
    best_is_clear: bool
    backwards: list[str]  # These models' Ginis are shown to be below zero.
    backwards_rivals: list[str]  # These of them might match `best` if they were reversed.
    models: dict[str, Model]
    comparisons: list[Comparison]  # These compare the normalized Gini.
    binned: dict[str, Binned]  # Keys are columns, and the error is the normalized Gini's.

    @property
    def ranked_models(self) -> list[str]:
        """The models' names, by falling Gini."""
        return sorted(self.models, key=lambda name: -self.models[name].gini.value)

    @property
    def nearly_perfect(self) -> list[str]:
        """The models whose order is so exact, either way up, that they may be made from the outcome."""
        return [name for name, model in self.models.items() if abs(model.gini.value) > _MAX_PLAUSIBLE_GINI]

    @property
    def finding_mispricing(self) -> list[str]:
        """The models whose ordered Gini has its whole interval above zero."""
        ginis = {name: model.ordered_gini for name, model in self.models.items()}
        return [name for name, gini in ginis.items() if gini and (gini.low or 0) > 0]

    @property
    def best_may_be_random(self) -> bool:
        """Whether the best model has an interval, and is shown neither to beat random nor to be backwards."""
        if self.best is None or self.best in self.backwards:
            return False
        low = self.models[self.best].gini.low
        return low is not None and low <= 0

    @property
    def has_too_few_units(self) -> bool:
        """Whether so few rows or clusters carry the outcome that no interval is given."""
        return self.effective_units < MIN_UNITS
