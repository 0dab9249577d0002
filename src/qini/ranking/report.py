"""What `evaluate` returns. docs/json.md explains each field."""

from dataclasses import dataclass, field

from qini.core.results import Binned, Comparison, Curve, Estimate, Result


@dataclass(frozen=True)
class Model:
    gini: Estimate  # normalized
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
    events: int | None  # None for amounts
    sampling_units: int
    effective_units: float  # how many equal rows or clusters the rarer class, or the amounts, are worth
    settings: Settings
    best: str | None  # the model of highest Gini
    best_is_clear: bool  # whether it is shown to beat every other, even one that is turned the right way
    backwards: list[str]  # the models whose Gini is shown to be below zero
    backwards_rivals: list[str]  # those of them that might match `best` if they were reversed
    models: dict[str, Model]
    comparisons: list[Comparison]  # on the normalized Gini
    binned: dict[str, Binned]  # by column; the error is the normalized Gini's
