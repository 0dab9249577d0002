"""The decision on several offers: how far along the order of steps to go, within each budget."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qini.core.arrays import Ints
from qini.core.results import Estimate
from qini.uplift.estimators import TOO_THIN
from qini.uplift.plans import Plans
from qini.uplift.report import Bet, Verdict, no_bet

_REASONS = {
    "target": "Some spending within the budget is shown to pay.",
    "nobody": "Spending the whole budget is shown to lose, and no part of it gains even as measured.",
    "undecided": "No spending within the budget is shown to pay, nor all of it to lose.",
}


@dataclass(frozen=True)
class OffersPlan:
    """Steps of priority above `threshold` are taken, and the fraction `taken_at_threshold` of those at it."""

    spend: float
    shares: dict[str, float]  # of the audience, by offer
    threshold: float
    taken_at_threshold: float
    expected_profit: Estimate


@dataclass(frozen=True)
class OffersDecision(Bet):
    """`plan` is what the action follows. If that is `nobody`, it is the best plan that spends something."""

    plan: OffersPlan | None
    proven_plan: OffersPlan | None

    @classmethod
    def withheld(cls, reason: str) -> "OffersDecision":
        return cls(**vars(no_bet(reason)), plan=None, proven_plan=None)


@dataclass(frozen=True)
class StoppingPoints:
    """Places at which spending may stop. Their `plans` have shares of `full_cost`, and gains in value."""

    plans: Plans
    cut_offs: list[tuple[dict[str, float], float, float]]  # as in an `OffersPlan`, from its shares on
    full_cost: float  # of all steps, for each member of the audience
    audience: float
    rows: int
    value: float | None  # of one unit of the outcome, if it is the same for all

    def decision(self, most: float) -> OffersDecision:
        """Decide within this share of the full cost."""
        plans, costs = self.plans, np.array([self.full_cost])
        among = plans.tried[plans.shares[plans.tried] <= most]
        if not len(among):
            return OffersDecision.withheld(f"{TOO_THIN} at this budget")
        best, pays = (found.item() for found in plans.best_bets(costs, among))
        plan, proven = self._plan(best), self._best_of(among[plans.are_proven(costs)[among, 0]])
        verdict: Verdict = "nobody" if self.full_cost > plans.losing_cost(among) else "undecided"
        verdict = "target" if proven else verdict
        return OffersDecision(
            action="target" if pays else "nobody",
            **vars(plans.certainty(best, self.full_cost, bool(pays), among, self.rows)),
            profit=plan.expected_profit,
            spend=Estimate.exact(plan.spend),
            extra_outcomes=Estimate.undefined("gains are measured in value, which differs between people")
            if self.value is None
            else plans.expected_profits(0)[best].times(self.audience / self.value),
            verdict=verdict,
            reason=_REASONS[verdict],
            plan=plan,
            proven_plan=proven,
        )

    @cached_property
    def _profits(self) -> list[Estimate]:
        return self.plans.expected_profits(self.full_cost)

    def _best_of(self, among: Ints) -> OffersPlan | None:
        if not len(among):
            return None
        return self._plan(self.plans.best_bets(np.array([self.full_cost]), among)[0].item())

    def _plan(self, plan: int) -> OffersPlan:
        spend = float(self.plans.shares[plan]) * self.full_cost * self.audience
        profit = self._profits[plan].times(self.audience)
        return OffersPlan(spend, *self.cut_offs[plan], profit)
