"""The best plan, and the verdict that its intervals support."""

import math
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from qini.core.cells import compare_statistics
from qini.core.intervals import interval
from qini.core.results import Estimate
from qini.uplift.plans import EVERYONE, Plans
from qini.uplift.report import CostRange, Decision, Plan, Terms, Verdict
from qini.uplift.volumes import TOO_THIN, Volumes

_REASONS = {
    "everyone": "Treating everyone is shown to pay, and no targeting is shown to beat it.",
    "target": "The best plan is shown to pay, and treating everyone is not.",
    "nobody": "Treating everyone is shown to lose, and no plan is shown to pay.",
    "undecided": "No plan is shown to pay, nor treating everyone to lose.",
}


class Choice:
    """The plans of all models, priced in the user's terms."""

    def __init__(self, models: dict[str, Volumes], unit: float, terms: Terms, fault: str | None) -> None:
        """`fault` is why the arms cannot be compared, if they cannot."""
        self._models, self._unit, self._terms, self._fault = models, unit, terms, fault
        self._plans = Plans.of(models, terms.break_even / unit)
        self._money = terms.audience * (terms.value or 1) * unit
        self._obstacle = None  # to putting any figure on a profit
        if not next(iter(models.values())).usable[-1]:
            self._obstacle = TOO_THIN
        elif fault:
            self._obstacle = fault
        # A stated volume rules out treating everyone as a plan, though not as a verdict.
        self._open = np.arange(0 if terms.share in (None, 1) else 1, len(self._plans.names))
        self._best = self._plans.best(self._open) if len(self._open) else None
        self._as_good = self._plans.within_noise_of(self._best or EVERYONE)

    def plans_of(self, model: str) -> tuple[Plan, list[Plan]]:
        """The model's best plan, and all its plans by rising share."""
        own = [
            plan for plan in self._open.tolist() if plan != EVERYONE and self._plans.names[plan][0] == model
        ]
        own += [EVERYONE] * (EVERYONE in self._open)
        if not own:
            return self._unusable(model), []
        plans = {plan: self._plan(plan) for plan in own}
        return plans[self._plans.best(np.array(sorted(own)))], list(plans.values())

    def decision(self) -> Decision:
        best = self._unusable(None) if self._best is None else self._plan(self._best)
        luck = self._plans.optimism(self._open) * self._money if self._best and not self._obstacle else 0.0
        luck = luck if math.isfinite(luck) else 0.0  # the profits are then undefined too
        everyone = self._plan(EVERYONE).profit
        verdict, reason = self._verdict(everyone)
        at_share = None
        if self._terms.share is not None and not self._obstacle:
            gains = {name: model.gains[0] for name, model in self._models.items() if model.usable[0]}
            at_share = compare_statistics(gains, self._money)
        return Decision(
            verdict=verdict,
            reason=reason,
            model=best.model,
            share=best.share,
            threshold=best.threshold,
            share_at_threshold=best.share_at_threshold,
            treated_at_threshold=best.treated_at_threshold,
            profit=_less(best.profit, luck),
            profit_over_everyone=_less(best.profit_over_everyone, luck),
            optimism=luck,
            profit_of_everyone=everyone,
            plans_tried=len(self._open),
            by_cost=self._by_cost(),
            comparisons=at_share,
        )

    def average_uplift(self) -> Estimate:
        if self._obstacle and self._obstacle == self._fault:
            return Estimate.undefined(self._obstacle)
        gain = next(iter(self._models.values())).gains.value[-1]
        uplift = interval(gain, self._plans.over_nobody.noise[EVERYONE]).times(self._unit)
        return uplift.without_interval() if self._obstacle else uplift

    def _verdict(self, everyone: Estimate) -> tuple[Verdict, str]:
        if self._obstacle:
            return "undecided", f"{self._obstacle[0].upper()}{self._obstacle[1:]}."
        picks = None if self._best is None else np.array([self._best])
        verdict = self._plans.verdicts(self._plans.profits[:, None], picks).item()
        if verdict == "target" and everyone.low is not None and everyone.low > 0:
            return verdict, "The best plan is shown to pay, and to beat treating everyone."
        reason = _REASONS[verdict]
        if self._terms.share is not None:
            reason = re.sub("(plan|targeting) is", r"\1 of that volume is", reason)
        return verdict, reason

    def _by_cost(self) -> list[CostRange]:
        if self._obstacle or self._best is None:
            return []
        plans, starts = self._plans, self._plans.turning_points()
        middles = (starts + np.append(starts[1:], 2 * starts[-1] + 1)) / 2
        profits = plans.gains[:, None] - np.outer(plans.shares, middles)
        picks = plans.choose(profits, self._open)
        verdicts, shares = plans.verdicts(profits, picks).tolist(), plans.shares[picks].tolist()
        costs = [start * (self._terms.value or 1) * self._unit for start in starts.tolist()]
        firsts = [
            place for place, verdict in enumerate(verdicts) if not place or verdict != verdicts[place - 1]
        ]
        return [
            CostRange(
                costs[first], [*costs, None][after], verdicts[first], [shares[first], shares[after - 1]]
            )
            for first, after in pairwise([*firsts, len(costs)])
            if math.isfinite(costs[-1])
        ]

    def _plan(self, plan: int) -> Plan:
        plans = self._plans
        profit, gap = plans.profits[plan], plans.profits[plan] - plans.profits[EVERYONE]
        over_nobody, over_everyone = (
            interval(value, band.noise[plan], band.z[plan]).times(self._money)
            for value, band in ((profit, plans.over_nobody), (gap, plans.over_everyone))
        )
        if self._obstacle:
            over_nobody = over_everyone = Estimate.undefined(self._obstacle)
        as_good = bool(self._as_good[plan])
        if plan == EVERYONE:
            return Plan(None, 1.0, None, None, None, over_nobody, over_everyone, as_good)
        name, place = plans.names[plan]
        return Plan(name, *self._models[name].cut_offs[place], over_nobody, over_everyone, as_good)

    def _unusable(self, model: str | None) -> Plan:
        unknown = Estimate.undefined(self._obstacle or f"{TOO_THIN} at this volume")
        return Plan(model, self._terms.share or 1.0, None, None, None, unknown, unknown, False)


def _less(profit: Estimate, luck: float) -> Estimate:
    return profit if profit.low is None else replace(profit, value=max(profit.value - luck, profit.low))
