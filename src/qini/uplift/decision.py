"""The decision on one treatment: the action that is the best bet, and the verdict that is proven."""

import re
from itertools import combinations, groupby

import numpy as np

from qini.core import tuned
from qini.core.arrays import Ints, Mask
from qini.core.inference import VarianceFunction, comparisons
from qini.core.linearized import Linearized
from qini.core.moments import Moments
from qini.core.results import Comparison, Estimate
from qini.uplift.estimators import TOO_THIN, CutOffs, has_both_arms
from qini.uplift.plans import EVERYONE, Plans, Proof
from qini.uplift.report import Action, CostRange, Decision, Plan, Terms, Verdict

_REASONS = {
    "everyone": "Treating everyone is shown to pay, and no targeting is shown to beat it.",
    "target": "A plan is shown to pay, and treating everyone is not.",
    "nobody": "Treating everyone is shown to lose, and no plan gains even as measured.",
    "undecided": "No plan is shown to pay, nor all of them to lose.",
}
_BEATS_EVERYONE = "A plan is shown to pay, and to beat treating everyone."
_AT_ONE_VOLUME = {
    "everyone": "Treating everyone is shown to pay, and no targeting of that volume is shown to beat it.",
    "nobody": "Every plan of that volume is shown to lose.",
}


def gains_at_share(models: dict[str, CutOffs], share: float | None) -> dict[str, Linearized]:
    """Return each model's gain at a stated volume, by which they are compared."""
    return {
        name: model.gains[int(model.shares.searchsorted(share))] for name, model in models.items() if share
    }


class PolicySelection:
    """The plans of all models, priced in the user's terms."""

    def __init__(
        self, models: dict[str, CutOffs], moments: Moments, terms: Terms, rows: int, fault: str | None
    ) -> None:
        """`fault` is why the arms cannot be compared, if they cannot."""
        self._models, self._moments, self._terms = models, moments, terms
        self._rows, self._fault = rows, fault
        # Plans are in outcomes for each member of the audience, so a cost is the uplift that breaks even.
        self._cost, self._money = terms.break_even, terms.audience * (terms.value or 1)
        self._usable = {
            name: has_both_arms(model.gains, model.shares, moments) for name, model in models.items()
        }
        self._names, self._proof = _side_by_side(models, self._usable, moments, terms.share)
        self._plans = plans = self._proof.plans
        self._profits = profits = plans.gains - self._cost * plans.shares
        self._expected, self._measured = plans.expected_profits(self._cost), plans.band.around(profits)
        self._measured_leads = self._proof.over_everyone.around(profits - profits[EVERYONE])
        # These are what stands in the way of putting any figure on a profit, and then of naming a plan.
        self._obstacle = fault if next(iter(self._usable.values()))[-1] else TOO_THIN
        self._no_plan = self._obstacle or (None if len(self._plans.tried) else f"{TOO_THIN} at this volume")
        self._best = self._best_of(self._plans.tried) if len(self._plans.tried) else EVERYONE
        self._as_good = self._plans.within_noise_of(self._best, self._cost)

    def plans_of(self, model: str) -> tuple[Plan, list[Plan]]:
        """Return the model's best plan, and all its plans by rising share."""
        tried = self._plans.tried.tolist()
        places = [plan for plan in tried if plan != EVERYONE and self._names[plan][0] == model]
        places += [EVERYONE] * (EVERYONE in tried)
        if not places:
            unknown = Estimate.undefined(self._obstacle or f"{TOO_THIN} at this volume")
            return Plan(
                model, self._terms.share or 1.0, None, None, None, unknown, unknown, unknown, False
            ), []
        plans = {plan: self._plan(plan) for plan in places}
        return plans[self._best_of(np.array(sorted(places)))], list(plans.values())

    def decision(self, at_share: dict[str, Linearized]) -> Decision:
        plans, everyone, costs = self._plans, self._plan(EVERYONE).profit, np.array([self._cost])
        if self._no_plan:
            return Decision.withheld(self._no_plan, everyone, len(plans.tried))
        best, pays = self._plan(self._best), bool(plans.best_bets(costs, plans.tried)[1][0])
        (verdict,), (proven,) = self._proof.verdicts(costs)
        verdict, proven = verdict.item(), int(proven)
        expected = plans.expected - self._cost * plans.shares
        leads = self._proof.over_everyone.around(
            self._profits - self._profits[EVERYONE], expected - expected[EVERYONE]
        )
        return Decision(
            action=_action(self._best, pays),
            **vars(plans.certainty(self._best, self._cost, pays, plans.tried, self._rows)),
            profit=best.expected_profit,
            spend=Estimate.exact((self._terms.cost or 0) * best.share * self._terms.audience),
            extra_outcomes=plans.expected_profits(0)[self._best].times(self._terms.audience),
            verdict=verdict,
            reason=self._reason(verdict, everyone),
            proven_plan=None if proven < 0 else self._plan(proven),
            model=best.model,
            share=best.share,
            threshold=best.threshold,
            share_at_threshold=best.share_at_threshold,
            treated_at_threshold=best.treated_at_threshold,
            profit_over_everyone=leads[self._best].times(self._money),
            optimism=float(plans.gains[self._best] - plans.expected[self._best]) * self._money,
            profit_of_everyone=everyone,
            plans_tried=len(plans.tried),
            by_cost=self._by_cost(),
            comparisons=None if self._terms.share is None else self._compared(at_share),
        )

    def average_uplift(self) -> Estimate:
        if self._obstacle and self._obstacle == self._fault:
            return Estimate.undefined(self._obstacle)
        gains = next(iter(self._models.values())).gains.values
        (uplift,) = self._plans.function[:1].intervals(gains[-1:])
        return uplift.without_interval() if self._obstacle else uplift

    def _compared(self, gains: dict[str, Linearized]) -> list[Comparison]:
        usable = {
            name
            for name, model in self._models.items()
            if self._usable[name][model.shares == self._terms.share]
        }
        functions, tests = self._moments.gaps(list(gains.values()), tuned.UPLIFT), {}
        for pair, (a, b) in enumerate(combinations(gains, 2)):
            if {a, b} <= usable:
                ((gap, p_value),) = functions[[pair]].tests(
                    (gains[a] - gains[b]).values, self._moments.variance(gains[a]).item()
                )
                tests[a, b] = gap.times(self._money), p_value
        return comparisons(tests)

    def _best_of(self, among: Ints) -> int:
        return int(self._plans.best_bets(np.array([self._cost]), among)[0][0])

    def _reason(self, verdict: Verdict, everyone: Estimate) -> str:
        reason = _BEATS_EVERYONE if verdict == "target" and (everyone.low or 0) > 0 else _REASONS[verdict]
        if self._terms.share in (None, 1):
            return reason
        return _AT_ONE_VOLUME.get(verdict, re.sub("plan is", "plan of that volume is", reason))

    def _by_cost(self) -> list[CostRange]:
        plans = self._plans
        points = np.append(self._proof.turning_points(), _changes_of_best_bet(plans))
        starts = np.array(sorted({0.0, *points[points > 0].tolist()}))
        middles = (starts + np.append(starts[1:], 2 * starts[-1] + 1)) / 2
        costs = (starts * (self._terms.value or 1)).tolist()
        picks, pays = plans.best_bets(middles, plans.tried)
        verdicts = self._proof.verdicts(middles)[0]
        is_proven = np.where(pays, plans.are_proven(middles)[picks, range(len(picks))], verdicts == "nobody")
        answers = list(zip(map(_action, picks, pays), is_proven.tolist(), verdicts.tolist(), strict=True))
        ranges = []
        for answer, run in groupby(range(len(costs)), answers.__getitem__):
            places = list(run)
            ends = picks[[places[0], places[-1]]].tolist()
            models = [None if plan == EVERYONE else self._names[plan][0] for plan in ends]
            start, stop = costs[places[0]], [*costs, None][places[-1] + 1]
            ranges.append(CostRange(start, stop, *answer, models, plans.shares[ends].tolist()))
        return ranges

    def _plan(self, plan: int) -> Plan:
        name, place = self._names[plan]
        expected, profit, lead = (
            Estimate.undefined(self._obstacle) if self._obstacle else figures[plan].times(self._money)
            for figures in (self._expected, self._measured, self._measured_leads)
        )
        as_good = bool(self._as_good[plan])
        if plan == EVERYONE:
            return Plan(None, 1.0, None, None, None, expected, profit, lead, as_good)
        return Plan(name, *self._models[name].rules[place], expected, profit, lead, as_good)


def _side_by_side(
    models: dict[str, CutOffs], usable: dict[str, Mask], moments: Moments, share: float | None
) -> tuple[list[tuple[str, int]], Proof]:
    """List everyone, then each model's usable volumes. Each is named by its model and its place there."""
    # They go by name, so that the seeded draws do not depend on the order in which models were given.
    models = dict(sorted(models.items()))
    names = [(name, place) for name, model in models.items() for place in range(len(model.shares))]
    rankings = np.repeat(range(len(models)), [len(model.shares) for model in models.values()])
    shares = np.concatenate([model.shares for model in models.values()])
    kept = np.append(
        len(names) - 1, np.flatnonzero(np.concatenate([usable[name] for name in models]) & (shares < 1))
    )
    gains = [model.gains for model in models.values()]

    def variance_function(families: list[Linearized]) -> VarianceFunction:
        return VarianceFunction.joined(
            [moments.variance_function(family, tuned.UPLIFT) for family in families]
        )[kept]

    plans = Plans(
        rankings[kept],
        shares[kept],
        np.concatenate([family.values for family in gains])[kept],
        moments.covariance(gains)[np.ix_(kept, kept)],
        variance_function(gains),
        # A stated volume rules out treating everyone as a plan, though not as a verdict.
        tried=np.arange(len(kept)) if share is None else np.flatnonzero(shares[kept] == share),
    )
    over_everyone = plans.band_over_everyone(variance_function([family - family[-1] for family in gains]))
    return [names[plan] for plan in kept], Proof(plans, over_everyone)


def _action(plan: int, pays: bool) -> Action:
    return "nobody" if not pays else "everyone" if plan == EVERYONE else "target"


def _changes_of_best_bet(plans: Plans) -> list[float]:
    """Return the cost above which no plan should pay, and those at which a smaller plan becomes best."""
    shares, gains = plans.shares[plans.tried], plans.expected[plans.tried]
    best, costs = gains.argmax(), [float((gains / shares).max())]
    while len(smaller := np.flatnonzero(shares < shares[best])):
        slopes = (gains[best] - gains[smaller]) / (shares[best] - shares[smaller])
        best = smaller[slopes.argmin()]
        costs.append(float(slopes.min()))
    return costs
