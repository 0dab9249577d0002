"""The decision on one treatment: the action that is the best bet, and the verdict that is proven."""

import math
import re
from itertools import groupby

import numpy as np

from qini.core.arrays import Array
from qini.core.cells import Statistic, compare_statistics
from qini.core.cuts import joint_covariance
from qini.core.intervals import Noise, interval
from qini.core.results import Estimate
from qini.uplift.plans import EVERYONE, Plans
from qini.uplift.report import Action, CostRange, Decision, Plan, Terms, Verdict
from qini.uplift.verdicts import Proof
from qini.uplift.volumes import TOO_THIN, Volumes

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


class Choice:
    """The plans of all models, priced in the user's terms."""

    def __init__(
        self, models: dict[str, Volumes], unit: float, terms: Terms, rows: int, fault: str | None
    ) -> None:
        """`fault` is why the arms cannot be compared, if they cannot."""
        self._models, self._unit, self._terms, self._rows, self._fault = models, unit, terms, rows, fault
        self._cost, self._money = terms.break_even / unit, terms.audience * (terms.value or 1) * unit
        self._names, self._proof = _side_by_side(models, terms.share)
        self._plans = self._proof.plans
        # What stands in the way of putting any figure on a profit, and then of naming a plan.
        self._obstacle = fault if next(iter(models.values())).usable[-1] else TOO_THIN
        self._no_plan = self._obstacle or (None if len(self._plans.tried) else f"{TOO_THIN} at this volume")
        self._best = self._best_of(self._plans.tried) if len(self._plans.tried) else EVERYONE
        self._as_good = self._plans.within_noise_of(self._best, self._cost)

    def plans_of(self, model: str) -> tuple[Plan, list[Plan]]:
        """The model's best plan, and all its plans by rising share."""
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

    def decision(self) -> Decision:
        plans, everyone, costs = self._plans, self._plan(EVERYONE).profit, np.array([self._cost])
        if self._no_plan:
            return Decision.withheld(self._no_plan, everyone, len(plans.tried))
        best, pays = self._plan(self._best), bool(plans.best_bets(costs, plans.tried)[1][0])
        verdict, proven = (found.item() for found in self._proof.verdicts(costs))
        gap, expected_gap = (
            gains[self._best] - gains[EVERYONE] + self._cost * (1 - best.share)
            for gains in (plans.gains, plans.expected)
        )
        optimism = float(plans.gains[self._best] - plans.expected[self._best]) * self._money
        at_share = {
            name: model.gains[place]
            for name, model in self._models.items()
            for place in np.flatnonzero(model.usable & (model.shares == self._terms.share))
        }
        return Decision(
            action=_action(self._best, pays),
            **vars(plans.certainty(self._best, self._cost, pays, plans.tried, self._rows)),
            profit=best.expected_profit,
            spend=Estimate.exact((self._terms.cost or 0) * best.share * self._terms.audience),
            extra_outcomes=plans.profit(self._best, 0).times(self._terms.audience * self._unit),
            verdict=verdict,
            reason=self._reason(verdict, everyone),
            proven_plan=None if proven < 0 else self._plan(proven),
            model=best.model,
            share=best.share,
            threshold=best.threshold,
            share_at_threshold=best.share_at_threshold,
            treated_at_threshold=best.treated_at_threshold,
            profit_over_everyone=self._proof.over_everyone.around(self._best, gap, expected_gap).times(
                self._money
            ),
            optimism=optimism if math.isfinite(optimism) else None,
            profit_of_everyone=everyone,
            plans_tried=len(plans.tried),
            by_cost=self._by_cost(),
            comparisons=None if self._terms.share is None else compare_statistics(at_share, self._money),
        )

    def average_uplift(self) -> Estimate:
        if self._obstacle and self._obstacle == self._fault:
            return Estimate.undefined(self._obstacle)
        gain = next(iter(self._models.values())).gains.value[-1]
        uplift = interval(gain, self._plans.noise[EVERYONE]).times(self._unit)
        return uplift.without_interval() if self._obstacle else uplift

    def _best_of(self, among: Array) -> int:
        return int(self._plans.best_bets(np.array([self._cost]), among)[0][0])

    def _reason(self, verdict: Verdict, everyone: Estimate) -> str:
        reason = _BEATS_EVERYONE if verdict == "target" and (everyone.low or 0) > 0 else _REASONS[verdict]
        if self._terms.share in (None, 1):
            return reason
        return _AT_ONE_VOLUME.get(verdict, re.sub("plan is", "plan of that volume is", reason))

    def _by_cost(self) -> list[CostRange]:
        plans = self._plans
        points = np.append(self._proof.turning_points(), _changes_of_best_bet(plans))
        starts = np.unique(np.append(0.0, points[points > 0]))
        middles = (starts + np.append(starts[1:], 2 * starts[-1] + 1)) / 2
        costs = [start * (self._terms.value or 1) * self._unit for start in starts.tolist()]
        if not math.isfinite(costs[-1]):
            return []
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
        plans, (name, place) = self._plans, self._names[plan]
        measured, of_everyone = (plans.gains[at] - self._cost * plans.shares[at] for at in (plan, EVERYONE))
        expected, profit, lead = (
            Estimate.undefined(self._obstacle) if self._obstacle else figure.times(self._money)
            for figure in (
                plans.profit(plan, self._cost),
                plans.band.around(plan, measured, measured),
                self._proof.over_everyone.around(plan, measured - of_everyone, measured - of_everyone),
            )
        )
        as_good = bool(self._as_good[plan])
        if plan == EVERYONE:
            return Plan(None, 1.0, None, None, None, expected, profit, lead, as_good)
        return Plan(name, *self._models[name].cut_offs[place], expected, profit, lead, as_good)


def _side_by_side(models: dict[str, Volumes], share: float | None) -> tuple[list[tuple[str, int]], Proof]:
    """Everyone, then each model's usable volumes; each named by its model and its place in those volumes."""
    # By name, so that the seeded draws do not depend on the order in which models were given.
    models = dict(sorted(models.items()))
    names = [(name, place) for name, volumes in models.items() for place in range(len(volumes.shares))]
    rankings = np.repeat(range(len(models)), [len(volumes.shares) for volumes in models.values()])
    shares = np.concatenate([volumes.shares for volumes in models.values()])
    usable = np.concatenate([volumes.usable for volumes in models.values()])
    gains = [volumes.gains for volumes in models.values()]
    kept = np.append(len(names) - 1, np.flatnonzero(usable & (shares < 1)))
    plans = Plans(
        rankings[kept],
        shares[kept],
        np.concatenate([family.value for family in gains])[kept],
        joint_covariance(gains)[np.ix_(kept, kept)],
        Noise.joined([family.noise for family in gains])[kept],
        # A stated volume rules out treating everyone as a plan, though not as a verdict.
        tried=np.arange(len(kept)) if share is None else np.flatnonzero(shares[kept] == share),
    )
    of_gaps = Noise.joined([_less_last(family).noise for family in gains])[kept]
    return [names[plan] for plan in kept], Proof(plans, plans.band_over_everyone(of_gaps))


def _less_last(family: Statistic) -> Statistic:
    each = np.eye(len(family.value))
    return family.combined(each - each[:, -1:])


def _action(plan: int, pays: bool) -> Action:
    return "nobody" if not pays else "everyone" if plan == EVERYONE else "target"


def _changes_of_best_bet(plans: Plans) -> list[float]:
    """The cost above which no plan should pay, then those at which a smaller plan becomes the best."""
    shares, gains = plans.shares[plans.tried], plans.expected[plans.tried]
    best, costs = gains.argmax(), [float((gains / shares).max())]
    while len(smaller := np.flatnonzero(shares < shares[best])):
        slopes = (gains[best] - gains[smaller]) / (shares[best] - shares[smaller])
        best = smaller[slopes.argmin()]
        costs.append(float(slopes.min()))
    return costs
