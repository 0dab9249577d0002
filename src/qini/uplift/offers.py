"""Several treatments: who gets which offer at each budget, and whether a mix beats the best single offer."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from qini.core.arrays import Array, dot
from qini.core.cells import Sampling
from qini.core.clusters import Clusters
from qini.core.compare import judge_gap
from qini.core.design import FEWEST_UNITS, Caution, Design
from qini.core.errors import InputError, within_floats
from qini.core.intervals import ALPHA, Noise, holm, interval, p_value
from qini.core.linearized import Linearized
from qini.core.outline import Outline
from qini.core.results import Estimate, Result
from qini.core.sort import number_values
from qini.core.tally import Order, Rows
from qini.data.columns import Column
from qini.data.names import title
from qini.data.offers import Amount, OfferTrial, check_offers
from qini.data.options import check_audience, check_number
from qini.data.sample import MISSING, OTHER_ARM, ZERO_WEIGHT
from qini.uplift.balance import CUTS, Lot
from qini.uplift.leaks import OR_A_LEAK, is_leaking, leak_fault
from qini.uplift.offer_decision import OffersDecision, StoppingPoints
from qini.uplift.plans import Plans
from qini.uplift.shift import percentiles
from qini.uplift.upgrades import Path, Steps
from qini.uplift.volumes import FEWEST_ROWS, GRID, TOO_THIN, with_shares

MOST_BUDGETS = 200
_CAUTION = Caution(padding=2.0, drift=0.25)


@dataclass(frozen=True)
class Allocation:
    """The best bet within a budget and then, from `spend` on, all of the budget spent, as measured.

    That takes the steps of priority above `threshold`, and the fraction `taken_at_threshold` of those at it.
    """

    budget: float
    decision: OffersDecision
    recommended_spend: Estimate  # zero where the action is to treat nobody
    recommended_profit: Estimate  # the expected one; likewise
    spend: float
    shares: dict[str, float]  # of the audience, by offer
    threshold: float
    taken_at_threshold: float
    gain: Estimate
    profit: Estimate
    profit_p_value: float  # against zero, Holm-adjusted across the budgets
    best_single_offer: str
    gain_of_best_single: Estimate
    difference: Estimate
    p_value: float  # Holm-adjusted across the budgets
    leader: Literal["mix", "single"] | None  # whichever is shown to gain more


@dataclass(frozen=True, repr=False)
class OffersReport(Result):
    rows: int
    rows_dropped: int
    rows_of_other_arms: int
    rows_of_weight_zero: int
    decision: OffersDecision  # within the largest budget
    audience: float
    scores: dict[str, str]
    score_percentiles: dict[str, list[float]]  # by column
    costs: dict[str, Amount]
    value: Amount
    unbalanced_offers: list[str]  # those whose share of the rows varies with their score
    allocations: list[Allocation]


@within_floats
def evaluate_offers(
    data: Any,
    *,
    outcome: str,
    treatment: str,
    control: object,
    scores: Mapping[Any, str],
    costs: Mapping[Any, Amount],
    value: Amount = 1,
    budgets: float | Iterable[float] | None = None,
    audience: float | None = None,
    weight: str | None = None,
    cluster: str | None = None,
    propensity: Mapping[Any, Amount] | None = None,
    mu: Mapping[Any, str] | None = None,
    drop_missing: bool = False,
) -> OffersReport:
    """Say how much of each budget to spend, on whom, and how sure that is.

    Money goes first where the scores promise most for it, and stops where more is expected to lose.

    Args:
        data: A data frame, a dict of columns, or the path of a CSV or Parquet file.
        outcome: The column of outcomes. More is better.
        treatment: The column that says which arm each row was in.
        control: The label of the arm that got no offer.
        scores: For each offer's label, the column of its predicted uplift. Their sizes matter here.
        costs: For each offer's label, its cost for one person: a number, or a column.
        value: Of one unit of the outcome: a number, or a column.
        budgets: Totals over the audience; if not given, tenths of the most that is worth spending.
        audience: How many people the campaign could reach; the number of rows if not given.
        weight: The column of sampling weights.
        cluster: The column of the units that were assigned whole.
        propensity: For every arm, its chance: a number, or a column. If not given, its share of the rows.
        mu: For every arm, the column of outcomes predicted under it. If not given, its mean stands in.
        drop_missing: Leave out rows with a missing value, and count them, rather than refuse.

    Raises:
        InputError: With the column or option at fault, the cause and the way out.
    """
    roles = {"outcome": outcome, "treatment": treatment, "weight": weight, "cluster": cluster}
    trial = check_offers(data, roles, control, (scores, costs, value), propensity, mu, drop_missing)
    records, offers = trial.records, list(map(str, scores))
    audience = len(records) if audience is None else check_audience(audience)
    if not (trial.menu.rewards > 0).any():
        raise InputError("No score is above zero, so no offer is worth anything. Give predicted uplifts.")
    curves = _Curves(trial, offers)
    if budgets is None:
        budgets = curves.mixed.full_cost * audience * np.arange(1, 11) / 10
    amounts = budgets if isinstance(budgets, Iterable) else [budgets]
    totals = sorted(
        {check_number("budget", amount, hint="Give a total over the audience") for amount in amounts}
    )
    if not 0 < len(totals) <= MOST_BUDGETS:
        raise InputError(f"budgets holds {len(totals):,} amounts. Give from 1 to {MOST_BUDGETS}.")

    faults = {offer: _faults(trial, place) for place, offer in enumerate(offers)}
    unbalanced, leaking = ([offer for offer in offers if faults[offer][kind]] for kind in range(2))
    allocations = curves.allocations(totals, audience, None if isinstance(value, str) else float(value))
    if unbalanced or leaking:
        reason = (
            leak_fault([f"the score for {offer}" for offer in leaking])
            if leaking
            else f"who got {' and '.join(unbalanced)} does not fit assignment by lot: give the true "
            f"propensities; {OR_A_LEAK}"
        )
        withheld = _recommending(OffersDecision.withheld(reason))
        allocations = [replace(_unmeasured(allocation, reason), **withheld) for allocation in allocations]
    return OffersReport(
        rows=len(records),
        rows_dropped=records.sample.left_out[MISSING],
        rows_of_other_arms=records.sample.left_out[OTHER_ARM],
        rows_of_weight_zero=records.sample.left_out[ZERO_WEIGHT],
        decision=allocations[-1].decision,
        audience=float(audience),
        scores={str(arm): name for arm, name in scores.items()},
        score_percentiles={
            str(name): percentiles(records.numbers(title("score", name)).values) for name in scores.values()
        },
        costs={str(arm): _plain(costs[arm]) for arm in scores},
        value=_plain(value),
        unbalanced_offers=unbalanced,
        allocations=allocations,
    )


class _Curves:
    """The gain curve of all offers together, and that of each alone."""

    def __init__(self, trial: OfferTrial, offers: list[str]) -> None:
        menu, shares = trial.menu, trial.records.rows(trial.outcome).shares
        effects = _effect_scores(trial, shares) * menu.value
        self._offers, self._everyone = offers, trial.records.design().part()
        self._people, self._count = self._everyone.totals(shares), len(shares)
        self.mixed = Path(Steps.of(menu.rewards, menu.costs), effects, shares, self._everyone)
        self._alone = {offers[0]: self.mixed} if len(offers) == 1 else {}
        for place, offer in enumerate(offers):
            if offer not in self._alone and (menu.rewards[place] > 0).any():
                steps = Steps.of(menu.rewards[[place]], menu.costs[[place]])
                self._alone[offer] = Path(steps, effects[[0, place + 1]], shares, self._everyone)
        # How many equally weighted rows, and clusters, the thinnest arm is worth.
        by_arm = [shares * (trial.arm == arm) for arm in range(len(offers) + 1)]
        self._rows = min(map(Design.of(len(shares)).part().effective_count, by_arm))
        self._clusters = (
            math.inf
            if trial.records.sample.column("cluster") is None
            else min(self._everyone.effective_count(self._everyone.totals(own)) for own in by_arm)
        )

    def allocations(self, budgets: list[float], audience: float, value: float | None) -> list[Allocation]:
        stops = [self.mixed.stop(self.mixed.share_of(budget / audience)) for budget in budgets]
        points = self._stopping_points(np.array([stop.share for stop in stops]), audience, value)
        allocations = []
        for budget, stop, shares in zip(
            budgets, stops, self.mixed.shares_by_offer(stops, len(self._offers)), strict=True
        ):
            spend = stop.share * self.mixed.full_cost * audience
            reach = {offer: path.share_of(budget / audience) for offer, path in self._alone.items()}
            single = max(reach, key=lambda offer: self._alone[offer].gain_value(reach[offer]))
            path = self._alone[single]
            mixed, alone = (
                self.mixed.gain(stop, self._people),
                path.gain(path.stop(reach[single]), self._people),
            )
            noise, gap = self._noise(mixed), mixed - alone
            gain = interval(mixed.value, noise)
            difference, p = judge_gap(gap.value, self._noise(gap), noise.variance)
            allocation = Allocation(
                budget=budget,
                **_recommending(points.decision(stop.share)),
                spend=spend,
                shares=dict(zip(self._offers, shares.tolist(), strict=True)),
                threshold=self.mixed.threshold(stop),
                taken_at_threshold=stop.part,
                gain=gain.times(audience),
                profit=gain.times(audience, plus=-spend),
                profit_p_value=p_value(mixed.value - spend / audience, noise),
                best_single_offer=single,
                gain_of_best_single=interval(alone.value, self._noise(alone)).times(audience),
                difference=difference.times(audience),
                p_value=p,
                leader="mix" if gap.value > 0 else "single",
            )
            allocations.append(
                _unmeasured(allocation, f"{TOO_THIN} at this budget") if self._is_thin(shares) else allocation
            )
        of_gaps, of_profits = (
            holm([own.p_value for own in allocations]),
            holm([own.profit_p_value for own in allocations]),
        )
        return [
            replace(
                own, p_value=of_gap, profit_p_value=of_profit, leader=own.leader if of_gap < ALPHA else None
            )
            for own, of_gap, of_profit in zip(allocations, of_gaps, of_profits, strict=True)
        ]

    def _stopping_points(self, budgets: Array, audience: float, value: float | None) -> StoppingPoints:
        """`budgets` are shares of the full cost. Taking every step comes first, as treating everyone does."""
        path = self.mixed
        stops = [path.stop(share) for share in with_shares(path.shares_at(GRID), budgets).tolist()]
        held = path.shares_by_offer(stops, len(self._offers))
        kept = [len(stops) - 1, *(place for place in range(len(stops) - 1) if not self._is_thin(held[place]))]
        stops, held = [stops[place] for place in kept], [held[place] for place in kept]
        shares = np.array([stop.share for stop in stops])
        gains, covariance, powers = path.joint_gains(stops, self._people)
        noise = Noise.joined(
            [
                self._for_clusters(_CAUTION.noise(*own))
                for own in zip(covariance.diagonal(), powers.T, strict=True)
            ]
        )
        tried = np.flatnonzero((shares <= budgets.max()) & (not self._is_thin(held[0])))
        cut_offs = [
            (dict(zip(self._offers, own.tolist(), strict=True)), path.threshold(stop), stop.part)
            for stop, own in zip(stops, held, strict=True)
        ]
        plans = Plans(np.zeros(len(stops)), shares, gains, covariance, noise, tried)
        return StoppingPoints(plans, cut_offs, path.full_cost, audience, self._count, value)

    def _is_thin(self, shares: Array) -> bool:
        return bool(self._rows * shares.sum() < FEWEST_ROWS or self._clusters < FEWEST_UNITS)

    def _noise(self, gain: Linearized) -> Noise:
        return self._for_clusters(self._everyone.noise(gain.influence, _CAUTION))

    def _for_clusters(self, noise: Noise) -> Noise:
        if self._clusters == math.inf:
            return noise
        spare = max(self._clusters - 1, 1)  # each arm's mean uses up one
        return replace(noise, padding=max(noise.padding, noise.variance / spare), freedom=2 * spare)


def _recommending(decision: OffersDecision) -> dict[str, Any]:
    """The fields of an allocation that follow from its decision."""
    figures = [Estimate.exact(0.0)] * 2 if decision.action == "nobody" else [decision.spend, decision.profit]
    return {"decision": decision, "recommended_spend": figures[0], "recommended_profit": figures[1]}


def _unmeasured(allocation: Allocation, reason: str) -> Allocation:
    figures: dict[str, Any] = dict.fromkeys(
        ["gain", "profit", "gain_of_best_single", "difference"], Estimate.undefined(reason)
    )
    return replace(allocation, **figures, p_value=1.0, profit_p_value=1.0, leader=None)


def _effect_scores(trial: OfferTrial, shares: Array) -> Array:
    """As (arm, row): each arm's doubly robust outcome less the control's."""
    arms = len(trial.menu.rewards) + 1
    outcomes = np.zeros((arms, len(shares)))
    if trial.predictions is None and trial.outcome.min() == trial.outcome.max():
        return outcomes  # and not rounding errors
    for arm in range(arms):
        in_arm = trial.arm == arm
        inverse = in_arm / (
            dot(shares, in_arm.astype(float)) if trial.chances is None else trial.chances[arm]
        )
        if trial.predictions is None:
            weight = inverse * shares
            predicted: Array | float = dot(weight, trial.outcome) / weight.sum()
        else:
            predicted = trial.predictions[arm]
        outcomes[arm] = predicted + inverse * (trial.outcome - predicted)
    return outcomes - outcomes[0]


def _faults(trial: OfferTrial, offer: int) -> tuple[bool, bool]:
    """Among its rows and the controls: whether the offer is unbalanced, and whether its score leaks."""
    records, cluster = trial.records, trial.records.sample.column("cluster")
    pair = np.flatnonzero((trial.arm == 0) | (trial.arm == offer + 1))
    weight = None if records.weight is None else records.weight[pair]
    responded = Column("outcome", trial.outcome[pair]).as_flags()
    rows = Rows(
        np.zeros(len(pair), bool) if responded is None else responded,
        weight,
        (trial.arm[pair] > 0).view(np.uint8),
        arms=2,
    )
    clusters = None
    if cluster is not None:
        clusters = Clusters.of(number_values(cluster.codes()[pair])[1], weight)
    rewards = trial.menu.rewards
    chances = None
    if trial.chances is not None:
        chances = trial.chances[offer + 1, pair] / trial.chances[[0, offer + 1]].sum(axis=0)[pair]
    outline = Outline.of(Order.of(rewards[offer, pair]), Sampling(rows, clusters), {}, CUTS)
    return Lot(rows, chances, len(rewards)).is_contradicted(outline.merged_around(CUTS)), is_leaking(outline)


def _plain(amount: Amount) -> Amount:
    return amount if isinstance(amount, str) else float(amount)
