"""The best plan, and the verdict that its intervals support."""

from dataclasses import replace

import numpy as np

from qini.core.influence import Spread, compare_statistics
from qini.core.intervals import interval
from qini.core.results import Estimate
from qini.data.experiment import Experiment
from qini.uplift.plans import EVERYONE, Plans
from qini.uplift.report import Decision, Plan, Terms, Verdict
from qini.uplift.volumes import FEWEST_ROWS, Volumes

_TOO_THIN = f"an arm has fewer than {FEWEST_ROWS} rows' worth of weight at this volume"


class Choice:
    """The plans of all models, priced in the user's terms."""

    def __init__(
        self, models: dict[str, Volumes], experiment: Experiment, spread: Spread, terms: Terms
    ) -> None:
        self._models, self._experiment, self._spread, self._terms = models, experiment, spread, terms
        self._plans = Plans.of(models, spread, terms.break_even / experiment.outcome_unit)
        self._money = terms.audience * (terms.value or 1) * experiment.outcome_unit
        self._has_enough_rows = bool(next(iter(models.values())).usable[-1])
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
        luck = self._plans.optimism(self._open) * self._money if self._best else 0.0
        everyone = self._plan(EVERYONE).profit
        verdict, reason = self._verdict(best, everyone)
        at_share = None
        if self._terms.share is not None:
            gains = {
                name: model.gains.statistic(0) for name, model in self._models.items() if model.usable[0]
            }
            at_share = compare_statistics(gains, self._spread, self._money)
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
            comparisons=at_share,
        )

    def average_uplift(self) -> Estimate:
        gain = next(iter(self._models.values())).gains.heights[-1]
        return interval(gain, self._plans.over_nobody.noise[EVERYONE]).times(self._experiment.outcome_unit)

    def _verdict(self, best: Plan, everyone: Estimate) -> tuple[Verdict, str]:
        if not self._has_enough_rows:
            return (
                "undecided",
                f"An arm has fewer than {FEWEST_ROWS} rows' worth of weight: too few to judge by.",
            )
        if _shows_gain(everyone):
            if _shows_gain(best.profit) and _shows_gain(best.profit_over_everyone):
                return "target", "The best plan is shown to pay, and to beat treating everyone."
            return "everyone", "Treating everyone is shown to pay, and no targeting is shown to beat it."
        if _shows_gain(best.profit):
            return "target", "The best plan is shown to pay, and treating everyone is not."
        if everyone.high is not None and everyone.high < 0:
            return "nobody", "Treating everyone is shown to lose, and no plan is shown to pay."
        return "undecided", "No plan is shown to pay, nor treating everyone to lose."

    def _plan(self, plan: int) -> Plan:
        plans = self._plans
        profit, gap = plans.profits[plan], plans.profits[plan] - plans.profits[EVERYONE]
        over_nobody, over_everyone = (
            interval(value, band.noise[plan], band.z[plan]).times(self._money)
            for value, band in ((profit, plans.over_nobody), (gap, plans.over_everyone))
        )
        if not self._has_enough_rows and plan == EVERYONE:
            over_nobody = Estimate.undefined(_TOO_THIN)
        as_good = bool(self._as_good[plan])
        if plan == EVERYONE:
            return Plan(None, 1.0, None, None, None, over_nobody, over_everyone, as_good)
        name, place = plans.names[plan]
        return Plan(name, *self._models[name].cut_offs[place], over_nobody, over_everyone, as_good)

    def _unusable(self, model: str | None) -> Plan:
        unknown = Estimate.undefined(_TOO_THIN)
        return Plan(model, self._terms.share or 1.0, None, None, None, unknown, unknown, False)


def _shows_gain(profit: Estimate) -> bool:
    return profit.low is not None and profit.low > 0


def _less(profit: Estimate, luck: float) -> Estimate:
    return profit if profit.low is None else replace(profit, value=max(profit.value - luck, profit.low))
