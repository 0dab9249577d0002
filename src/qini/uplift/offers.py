"""Several treatments: who gets which offer at each budget, and whether a mix beats the best single offer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats
from qini.core.design import UnitSizes
from qini.core.errors import InputError
from qini.core.inference import ALPHA, bonferroni, holm
from qini.core.linearized import Linearized, total
from qini.core.moments import Moments, Statistics
from qini.core.results import Estimate, Result
from qini.data.arms import check_experiment
from qini.data.memory import Memory
from qini.data.offers import Amount, OfferTrial, check_offers
from qini.data.options import check_amount, check_audience
from qini.data.sample import MISSING, OTHER_ARM, ZERO_WEIGHT
from qini.uplift.diagnostics import BALANCE_CUTS, OR_A_LEAK, BalanceTest, is_leaking, leak_fault
from qini.uplift.estimators import TOO_THIN, Forms, next_forms, rankings
from qini.uplift.experiment import Experiment
from qini.uplift.gain_curve import GainCurve, People
from qini.uplift.offer_decision import OffersDecision, StoppingPoints
from qini.uplift.plans import Plans
from qini.uplift.shift import percentiles
from qini.uplift.upgrades import Steps

MAX_BUDGETS = 200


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
    sample, offers = trial.sample, list(map(str, scores))
    audience = float(sample.count()) if audience is None else check_audience(audience)
    if not (trial.offers.rewards > 0).any():
        raise InputError("No score is above zero, so no offer is worth anything. Give predicted uplifts.")
    totals = None if budgets is None else _checked_budgets(budgets)

    estimates = _Estimates.of(trial, offers, None if totals is None else totals / audience)
    moments = estimates.people.data.moments(estimates.statistics())
    totals = estimates.mixed.budgets * audience if totals is None else totals
    allocations = _allocations(
        estimates, moments, totals, audience, None if isinstance(value, str) else float(value)
    )

    faults = {offer: _faults(trial, place) for place, offer in enumerate(offers)}
    unbalanced, leaking = ([offer for offer in offers if faults[offer][kind]] for kind in range(2))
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
        rows=sample.count(),
        rows_dropped=sample.left_out[MISSING],
        rows_of_other_arms=sample.left_out[OTHER_ARM],
        rows_of_weight_zero=sample.left_out[ZERO_WEIGHT],
        decision=allocations[-1].decision,
        audience=audience,
        scores={str(arm): name for arm, name in scores.items()},
        score_percentiles={
            str(name): percentiles(sample.named("score", name).amounts()) for name in scores.values()
        },
        costs={str(arm): _plain(costs[arm]) for arm in scores},
        value=_plain(value),
        unbalanced_offers=unbalanced,
        allocations=allocations,
    )


def _checked_budgets(budgets: float | Iterable[float]) -> Floats:
    amounts = budgets if isinstance(budgets, Iterable) else [budgets]
    totals = {check_amount("budget", amount, hint="Give a total over the audience") for amount in amounts}
    if not 0 < len(totals) <= MAX_BUDGETS:
        raise InputError(f"budgets holds {len(totals):,} amounts. Give from 1 to {MAX_BUDGETS}.")
    return np.array(sorted(totals))


@dataclass(frozen=True)
class _Estimates:
    """The gain curve of all offers together, and that of the best single offer at each budget."""

    people: People
    mixed: GainCurve
    stops: Floats
    gains: Linearized  # at those stops
    rules: list[tuple[dict[str, float], float, float]]  # likewise
    best_singles: list[str]
    single_gains: Linearized

    @classmethod
    def of(cls, trial: OfferTrial, offers: list[str], budgets: Floats | None) -> "_Estimates":
        people, table = People.of(trial), trial.offers
        mixed = GainCurve(people, Steps.of(table.rewards, table.costs), budgets)
        stops = mixed.stops()
        gains, rules, singles = mixed.gains(stops), mixed.rules(stops, offers), {}
        for place, offer in enumerate(offers):
            if len(offers) > 1 and (table.rewards[place] > 0).any():
                steps = Steps.of(table.rewards[[place]], table.costs[[place]])
                alone = GainCurve(people, steps, mixed.budgets, place + 1)
                singles[offer] = alone.gains(alone.reach)
        best = []
        for budget, stop in enumerate(stops.searchsorted(mixed.reach).tolist()):
            rivals = {offer: family[budget] for offer, family in singles.items()}
            used = [offer for offer, share in rules[stop][0].items() if share > 0]
            # A mix of one offer is that offer's own plan, and cannot differ from it.
            if len(used) == 1 or not rivals:
                rivals[(used or offers)[0]] = gains[stop]
            best.append(max(rivals.items(), key=lambda rival: rival[1].value))
        single_gains = Linearized.stack([gain for _, gain in best])
        return cls(people, mixed, stops, gains, rules, [offer for offer, _ in best], single_gains)

    def statistics(self) -> Statistics:
        families = [self.gains, self.single_gains]
        cells = [gradient.cells for family in families for gradient in family.terms]
        return Statistics(joint=families, coarse=cells, total_weight=total(self.people.ranked, "n"))

    def smallest_share(self) -> float:
        """Return the least share of people in which every arm is thick enough to measure."""
        data, arm = self.people.data, self.people.arm
        weight = np.ones(len(arm)) if data.weight is None else data.weight
        sums, squares = np.bincount(arm, weight), np.bincount(arm, weight * weight)
        if data.clusters is not None:
            by_cluster = np.bincount(
                data.clusters * len(sums) + arm, weight, (data.clusters.max() + 1) * len(sums)
            )
            if (
                UnitSizes.of(by_cluster.astype(float).reshape(-1, len(sums)).T).effective.min()
                < tuned.MIN_UNITS
            ):
                return np.inf
        return tuned.MIN_ROWS / float(((1 + 1e-9) * sums**2 / squares).min())


def _allocations(
    estimates: _Estimates, moments: Moments, budgets: Floats, audience: float, value: float | None
) -> list[Allocation]:
    mixed, stops, gains, singles = estimates.mixed, estimates.stops, estimates.gains, estimates.single_gains
    rules, smallest = estimates.rules, estimates.smallest_share()
    is_usable = np.array([sum(shares.values()) >= smallest for shares, _, _ in rules])
    function = moments.variance_function(gains, tuned.UPLIFT)

    # Taking every step comes first among the plans, as treating everyone does.
    kept = np.append(len(stops) - 1, np.flatnonzero(is_usable[:-1]))
    tried = np.flatnonzero((stops[kept] <= mixed.reach.max()) & is_usable[-1])
    covariance = moments.covariance([gains])[np.ix_(kept, kept)]
    plans = Plans(
        np.zeros(len(kept), np.int64), stops[kept], gains.values[kept], covariance, function[kept], tried
    )
    rows = estimates.people.data.sample.count()
    points = StoppingPoints(plans, [rules[stop] for stop in kept], mixed.full_cost, audience, rows, value)

    at, spends = stops.searchsorted(mixed.reach), mixed.reach * mixed.full_cost
    of_mix, gaps = function[at].intervals(gains.values[at]), gains[at] - singles
    offers = len(rules[0][0])  # The best single offer was picked from so many.
    of_singles = moments.variance_function(singles, tuned.UPLIFT).intervals(
        singles.values, bonferroni(offers)
    )
    leads = moments.variance_function(gaps, tuned.UPLIFT).tests(
        gaps.values, float(function.variance[at].min()), offers
    )
    of_leads = holm(np.where(is_usable[at], [p_value for _, p_value in leads], 1.0).tolist())
    of_profits = holm(np.where(is_usable[at], function[at].p_values(gains.values[at] - spends), 1.0).tolist())
    allocations = []
    for place, stop in enumerate(at.tolist()):
        (shares, threshold, part), spend, lead = rules[stop], float(spends[place]) * audience, leads[place][0]
        allocation = Allocation(
            budget=float(budgets[place]),
            **_recommending(points.decision(stops[stop])),
            spend=spend,
            shares=shares,
            threshold=threshold,
            taken_at_threshold=part,
            gain=of_mix[place].times(audience),
            profit=of_mix[place].times(audience, plus=-spend),
            profit_p_value=of_profits[place],
            best_single_offer=estimates.best_singles[place],
            gain_of_best_single=of_singles[place].times(audience),
            difference=lead.times(audience),
            p_value=of_leads[place],
            leader=None if of_leads[place] >= ALPHA else "mix" if lead.value > 0 else "single",
        )
        allocations.append(
            allocation if is_usable[stop] else _unmeasured(allocation, f"{TOO_THIN} at this budget")
        )
    return allocations


def _recommending(decision: OffersDecision) -> dict[str, Any]:
    """Return the fields of an allocation that follow from its decision."""
    figures = [Estimate.exact(0.0)] * 2 if decision.action == "nobody" else [decision.spend, decision.profit]
    return {"decision": decision, "recommended_spend": figures[0], "recommended_profit": figures[1]}


def _unmeasured(allocation: Allocation, reason: str) -> Allocation:
    figures: dict[str, Any] = dict.fromkeys(
        ["gain", "profit", "gain_of_best_single", "difference"], Estimate.undefined(reason)
    )
    return replace(allocation, **figures, p_value=1.0, profit_p_value=1.0, leader=None)


def _faults(trial: OfferTrial, offer: int) -> tuple[bool, bool]:
    """Return whether the offer is unbalanced and whether its score leaks, beside the controls."""
    pair = np.flatnonzero((trial.arm == 0) | (trial.arm == offer + 1))
    given: dict[str, Any] = {
        "outcome": trial.outcome[pair] if trial.outcome.dtype == bool else np.zeros(len(pair)),
        "treatment": trial.arm[pair] > 0,
        "score": trial.offers.rewards[offer, pair],
    }
    for role, column in {"weight": trial.sample.weight, "cluster": Memory(trial.sample).clusters}.items():
        given |= {} if column is None else {role: column[pair]}
    if trial.propensities is not None:
        of_offer, of_control = trial.propensities[offer + 1, pair], trial.propensities[0, pair]
        given["propensity"] = of_offer / (of_offer + of_control)
    experiment = Experiment(Memory(check_experiment(given)[0]))
    wanted = rankings(experiment, experiment.scores[0], None, Forms({}, {}, {}))
    forms = next_forms(experiment, experiment.data.tally(wanted))
    balance = BalanceTest.of(experiment, forms.residualized.merged_around(BALANCE_CUTS), forms.scored)
    statistics = Statistics(coarse=[balance.ranked.cells], total_weight=total(forms.curves, "n"))
    return balance.rejects(experiment.data.moments(statistics), len(trial.offers.rewards)), is_leaking(
        forms.curves
    )


def _plain(amount: Amount) -> Amount:
    return amount if isinstance(amount, str) else float(amount)
