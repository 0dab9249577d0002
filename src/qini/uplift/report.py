"""What `evaluate` returns. Fields have the names they have in the JSON."""

from dataclasses import dataclass, field
from typing import Literal

from qini.core.arrays import Floats
from qini.core.results import ALPHA, Binned, Comparison, Curve, Estimate, Result

Action = Literal["everyone", "target", "nobody"]
Certainty = Literal["proven", "likely", "toss-up"]
Verdict = Literal["everyone", "target", "nobody", "undecided"]


@dataclass(frozen=True)
class Plan:
    """Treat the top `share` by `model`, which is None where that is everyone.

    Those scoring above `threshold` are treated. `share_at_threshold` of all people score exactly that,
    and the fraction `treated_at_threshold` of them are treated too.

    `profit` and `profit_over_everyone` are as measured, whereas a `Decision`'s are expected. The lower
    end of each interval allows for all the plans tried.
    """

    model: str | None
    share: float
    threshold: float | None
    share_at_threshold: float | None
    treated_at_threshold: float | None
    expected_profit: Estimate
    profit: Estimate
    profit_over_everyone: Estimate
    about_as_good: bool  # This says whether it is within noise of the best plan.


@dataclass(frozen=True)
class CostRange:
    """The decision at any cost from `start` up to `stop`, which is None for the last."""

    start: float
    stop: float | None
    action: Action
    is_proven: bool  # This says whether that action is proven.
    verdict: Verdict
    models: list[str | None]  # These are the best plan's, at either end.
    shares: list[float]  # So are these.

    def covers(self, cost: float) -> bool:
        return self.start <= cost and (self.stop is None or cost < self.stop)


@dataclass(frozen=True)
class Bet:
    """What to do, and what is proven. The figures are of the best plan that treats someone."""

    action: Action | None  # It is None where the experiment is unsound, or too thin to measure.
    certainty: Certainty | None  # This is how sure the action is.
    chance_of_paying: float | None
    people_to_prove: int | None  # This is the size of an experiment that would likely prove the action.
    profit: Estimate  # This is the expected profit.
    spend: Estimate
    extra_outcomes: Estimate
    verdict: Verdict
    reason: str  # This explains the verdict.

    @property
    def return_on_spend(self) -> float | None:
        """The expected profit over the spend, or None if the action spends nothing."""
        if self.spend.value > 0 and self.action != "nobody" and self.profit.reason is None:
            return self.profit.value / self.spend.value
        return None

    @property
    def cost_per_outcome(self) -> float | None:
        """The spend for each extra outcome, or None unless there is some of both."""
        spend, extra = self.spend.value, self.extra_outcomes.value
        return spend / extra if spend > 0 and extra > 0 else None


def no_bet(reason: str) -> Bet:
    unknown = Estimate.undefined(reason)
    sentence = f"{reason[0].upper()}{reason[1:]}."
    return Bet(None, None, None, None, unknown, unknown, unknown, "undecided", sentence)


@dataclass(frozen=True)
class Decision(Bet):
    """`model` and the fields after it are of the plan of highest expected profit that treats someone."""

    proven_plan: Plan | None  # The verdict is proven of this plan.
    model: str | None
    share: float | None
    threshold: float | None
    share_at_threshold: float | None
    treated_at_threshold: float | None
    profit_over_everyone: Estimate  # This is the expected difference.
    optimism: float | None  # This is its profit as measured, less the expected one.
    profit_of_everyone: Estimate  # Its expected and measured values are the same.
    plans_tried: int
    by_cost: list[CostRange]
    comparisons: list[Comparison] | None  # These compare measured profits at the share asked for.

    @property
    def improves_on_everyone(self) -> bool:
        """Whether treating everyone is expected to pay, and the best plan to pay more."""
        return 0 < self.profit_of_everyone.value < self.profit.value

    @property
    def is_everyone_better(self) -> bool:
        """Whether treating everyone is expected to pay, and more than the best plan at a fixed share."""
        return self.profit_of_everyone.value > max(self.profit.value, 0)

    @classmethod
    def withheld(cls, reason: str, profit_of_everyone: Estimate, plans_tried: int) -> "Decision":
        """Make a decision that has no action, and so no plan."""
        return cls(
            **vars(no_bet(reason)),
            proven_plan=None,
            model=None,
            share=None,
            threshold=None,
            share_at_threshold=None,
            treated_at_threshold=None,
            profit_over_everyone=Estimate.undefined(reason),
            optimism=None,
            profit_of_everyone=profit_of_everyone,
            plans_tried=plans_tried,
            by_cost=[],
            comparisons=None,
        )


@dataclass(frozen=True)
class Band:
    """The people between two shares of a ranking."""

    start: float
    stop: float
    mean_score: float
    treated_share: float
    uplift: Estimate


@dataclass(frozen=True)
class Check:
    verdict: Literal["pass", "fail", "cannot tell"]
    words: str
    estimate: Estimate | None
    p_value: float | None


@dataclass(frozen=True)
class ModelComparison(Comparison):
    people_to_settle: int | None  # It is None where it is settled, or the models do not differ.


@dataclass(frozen=True)
class Model:
    qini: dict[str, Estimate]  # Keys are normalizations.
    uplift_auc: Estimate
    rate_qini: Estimate
    autoc: Estimate
    toc: dict[str, float]  # Keys are top shares.
    p_value: float  # It is two-sided, against a random ranking.
    best_plan: Plan
    plans: list[Plan]
    bands: list[Band]
    checks: dict[str, Check]
    distinct_scores: int
    score_percentiles: list[float]  # They run from the least score to the greatest.
    qini_curve: Curve = field(repr=False, compare=False)
    # Its rows are shares, and then the ends of their pointwise 95% intervals.
    qini_band: Floats = field(repr=False, compare=False)

    @property
    def against_random(self) -> Literal["better", "worse", "not shown"]:
        """What the two-sided test of the Qini coefficient shows."""
        if self.p_value >= ALPHA:
            return "not shown"
        return "better" if self.qini["unscaled"].value > 0 else "worse"


@dataclass(frozen=True)
class Trial:
    outcome: str
    treatment: str
    weight: str | None
    cluster: str | None
    propensity: str | None
    mu0: str | None
    mu1: str | None
    validation: str | None
    clusters: int | None
    unbalanced_scores: list[str]  # The treated share varies with these.
    leaking_scores: list[str]  # The outcome can be read off these.
    outcome_is_binary: bool
    treated_rows: int
    control_rows: int
    treated_mean: float
    control_mean: float
    average_uplift: Estimate

    @property
    def is_unsound(self) -> bool:
        return bool(self.unbalanced_scores or self.leaking_scores)


@dataclass(frozen=True)
class Terms:
    """The campaign as the user stated it. No cost counts as 0, and no value as 1."""

    cost: float | None
    value: float | None
    share: float | None
    audience: float

    @property
    def break_even(self) -> float:
        """The uplift at which a contact pays for itself."""
        return (self.cost or 0) / (self.value or 1)

    @property
    def is_priced(self) -> bool:
        """Whether gains are in money, and not in units of the outcome."""
        return bool(self.cost) or self.value is not None


@dataclass(frozen=True, repr=False)
class Report(Result):
    rows: int
    rows_dropped: int  # These had missing values, and were dropped on request.
    rows_of_other_arms: int
    rows_of_weight_zero: int
    rows_of_training: int
    decision: Decision
    terms: Terms
    experiment: Trial
    models: dict[str, Model]
    comparisons: list[ModelComparison]  # These compare the unscaled Qini.
    conventions: dict[str, str]
    binned: dict[str, Binned]  # Keys are scores, and the error is the unscaled Qini's.

    @property
    def ranked_models(self) -> list[str]:
        """The models' names, by falling Qini coefficient."""
        return sorted(self.models, key=lambda name: -self.models[name].qini["unscaled"].value)

    @property
    def leading_model(self) -> str:
        """The model of the best plan, or the best ranking if that plan needs no model."""
        return self.decision.model or self.ranked_models[0]

    @property
    def main_normalization(self) -> str:
        """The normalization to quote: by the optimum, wherever that is defined."""
        model = next(iter(self.models.values()))
        return "optimum" if model.qini["optimum"].reason is None else "unscaled"
