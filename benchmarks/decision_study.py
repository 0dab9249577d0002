"""What following the action earns, and whether the decision is as sure as it says.

    python benchmarks/decision_study.py [portfolios] [trials] [offers] [--runs 1000]

Prints Markdown tables, and exits with 1 if a figure misses its target by over two standard errors.
"""

import argparse
import sys
from functools import partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import decision_portfolios
from decision_trials import real_trials
from qini import uplift

SIZES = {5000: 0.71, 20_000: 0.86, 50_000: 0.93}  # with the least that the first portfolio must earn


def all_plans(report):
    return [plan for model in report.models.values() for plan in model.plans]


def observe(portfolio, rows, seed):
    problem = portfolio(rows, seed)
    report = uplift.evaluate(
        problem.data, outcome="y", treatment="t", scores=problem.correlations, cost=problem.cost, audience=1
    )
    decision, plans = report.decision, all_plans(report)
    if decision.action is None:  # a false refusal earns nothing
        return {"earned": 0, "peak": 0, "best": max(0, *(problem.profit(p.model, p.share) for p in plans))}
    truths = np.array([problem.profit(plan.model, plan.share) for plan in plans])
    best, peak = truths.argmax(), np.argmax([plan.profit.value for plan in plans])
    truth, proven = problem.profit(decision.model, decision.share), decision.proven_plan
    acts = decision.action != "nobody"
    return {
        "earned": truth * acts,
        "promised": decision.profit.value * acts,
        "peak": truths[peak] * (plans[peak].profit.value > 0),
        "proven": 0 if proven is None else problem.profit(proven.model, proven.share),
        "best": max(truths[best], 0),
        "chance": decision.chance_of_paying,
        "pays": float(truth > 0),
        "covered": float(decision.profit.low <= truth <= decision.profit.high),
        "false nobody": float(decision.verdict == "nobody")
        if truths[best] >= 2 * plans[best].profit.se
        else np.nan,
        "false proof": float(proven is not None) if truths[best] <= 0 else np.nan,
    }


def ratio(top, bottom):
    """Of sums, with its standard error."""
    value = top.sum() / bottom.sum()
    return value, np.sqrt(((top - value * bottom) ** 2).sum()) / bottom.sum()


def mean(values):
    return ratio(values.dropna(), values.dropna() * 0 + 1)


def check(name, figure, least=-np.inf, most=np.inf):
    value, error = figure
    return [] if least - 2 * error <= value <= most + 2 * error else [f"{name}: {value:.1%}"]


def show(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def portfolio_misses(name, seen, least):
    """`least` is the share of the attainable profit to reach, or None to beat the peak by 2 points."""
    if least is None:
        missed = check(f"{name}, over the peak", ratio(seen["earned"] - seen["peak"], seen["best"]), 0.02)
    else:
        missed = check(f"{name}, earned", ratio(seen["earned"], seen["best"]), least)
    for column in ("false nobody", "false proof"):
        missed += check(f"{name}, {column}", mean(seen[column]), most=0.05)
    return missed + check(f"{name}, covered", mean(seen["covered"]), 0.94)


def fifths(seen):
    return seen.groupby((5 * seen["chance"]).clip(upper=4.5) // 1)


def calibration_misses(name, seen):
    return [
        miss
        for fifth, own in fifths(seen)
        for miss in check(
            f"{name}, chance in fifth {fifth + 1:g}", mean(own["chance"] - own["pays"]), -0.08, 0.08
        )
    ]


def portfolios(pool, runs):
    header(
        *("Portfolio", "Rows", "The action", "The peak", "Proven only", "Expected over earned"),
        *("Covered", "False `nobody`", "False proof"),
    )
    missed, results = [], {}
    for portfolio in (decision_portfolios.first, decision_portfolios.second):
        for rows, least in SIZES.items():
            name = portfolio.__name__
            results[name, rows] = seen = pd.DataFrame(
                pool.map(partial(observe, portfolio, rows), range(runs))
            )
            earned, error = ratio(seen["earned"], seen["best"])
            show(
                *(name.capitalize(), f"{rows:,}", f"{earned:.1%} ± {100 * error:.1f}"),
                *(f"{seen[column].sum() / seen['best'].sum():.1%}" for column in ("peak", "proven")),
                f"{seen['promised'].sum() / seen['earned'].sum():.2f}",
                f"{seen['covered'].mean():.1%}",
                *(f"{seen[own].sum():.0f} of {seen[own].count()}" for own in ("false nobody", "false proof")),
            )
            missed += portfolio_misses(f"{name}, {rows}", seen, least if name == "first" else None)
    header(
        "Chance stated, and how often it paid", *(f"{20 * fifth} to {20 * fifth + 20}%" for fifth in range(5))
    )
    pooled = {
        (name, None): pd.concat([results[name, rows] for rows in SIZES]) for name in ("first", "second")
    }
    for (name, rows), seen in (pooled | results).items():
        cells = {
            fifth: f"{own['chance'].mean():.0%}, {own['pays'].mean():.0%} of {len(own)}"
            for fifth, own in fifths(seen)
        }
        label = f"{name.capitalize()}, {'all sizes' if rows is None else f'{rows:,} rows'}"
        show(label, *(cells.get(fifth, "") for fifth in range(5)))
        missed += calibration_misses(label, seen) * (rows is None)
    return missed


def held_out_profits(trial, costs, rows, seed):
    """Of the action and of the peak, chosen on `rows` people and measured on the rest, over all the costs."""
    chooses = np.random.default_rng([9, seed]).permutation(len(trial.outcome)) < rows
    data = {
        name: column[chooses]
        for name, column in (trial.scores | {"y": trial.outcome, "t": trial.treated}).items()
    }

    def profit(plan, cost):
        listed = ~chooses & (plan.model is None or trial.scores[plan.model] >= plan.threshold)
        return listed.sum() / (~chooses).sum() * (trial.uplift(listed) - cost)

    profits = np.zeros(2)
    for cost in costs:
        report = uplift.evaluate(data, outcome="y", treatment="t", scores=trial.scores, cost=cost)
        if report.decision.action is not None:
            peak = max(all_plans(report), key=lambda plan: plan.profit.value)
            profits[0] += 0 if report.decision.action == "nobody" else profit(report.decision, cost)
            profits[1] += profit(peak, cost) if peak.profit.value > 0 else 0
    return profits / costs.sum()


def trials(pool, runs):
    header("Trial", "Rows that choose", "The action", "The peak")
    total = np.zeros((runs // 20, 2))
    for name, trial in real_trials().items():
        for rows in trial.sizes:
            profits = np.array(
                pool.map(partial(held_out_profits, trial, trial.costs, rows), range(len(total)))
            )
            show(name, f"{rows:,}", *(f"{profit:.3f}" for profit in profits.mean(axis=0)))
            total += profits
    value, error = ratio(*total.T)
    show(
        "In sum",
        "",
        f"{total[:, 0].mean():.3f}, or {value:.0%} ± {100 * error:.0f}",
        f"{total[:, 1].mean():.3f}",
    )
    return check("real trials", (value, error), 0.97)


def observe_offers(rows, seed):
    """Two offers, whose scores overstate or understate the true uplift, and blur it."""
    rng = np.random.default_rng([10, rows, seed])
    costs, truths = np.array([[0.02], [rng.uniform(0.02, 0.06)]]), rng.normal(size=(2, rows))
    scores = costs * (1 + 0.7 * (0.7 * truths + 0.7 * rng.normal(size=(2, rows))))
    lifts = (costs * (rng.uniform(0.3, 1.4, (2, 1)) + rng.uniform(0, 1) * truths)).clip(-0.13)
    arm = rng.integers(3, size=rows)
    data = {
        "arm": arm,
        "y": rng.random(rows) < 0.13 + np.choose(arm, [0, *lifts]),
        "a": scores[0],
        "b": scores[1],
    }
    menu = {"scores": {1: "a", 2: "b"}, "costs": {1: costs[0, 0], 2: costs[1, 0]}}
    report = uplift.evaluate_offers(data, outcome="y", treatment="arm", control=0, **menu)
    if report.decision.action is None:
        return {}

    def profit(**options):
        offer = uplift.assign(report, data, **options)
        return sum((lifts - costs)[place, offer == str(place + 1)].sum() for place in range(2))

    whole = [profit(budget=own.budget, whole_budget=True) for own in report.allocations]
    measured, truth = [own.profit.value for own in report.allocations], profit(best_plan=True)
    return {
        "earned": profit(),
        "peak": whole[np.argmax(measured)] * (max(measured) > 0),
        "whole": whole[-1],
        "best": max(0, truth, *whole),
        "covered": float(report.decision.profit.low <= truth <= report.decision.profit.high),
    }


def offers(pool, runs):
    header("Two offers, rows", "The action", "The peak", "The whole budget", "Covered")
    missed = []
    for rows in (6000, 30_000):
        seen = pd.DataFrame(pool.map(partial(observe_offers, rows), range(runs)))
        shares = (f"{seen[column].sum() / seen['best'].sum():.1%}" for column in ("earned", "peak", "whole"))
        show(f"{rows:,}", *shares, f"{seen['covered'].mean():.1%}")
        missed += check(f"offers, {rows}, covered", mean(seen["covered"]), 0.94)
    return missed


def main():
    parts = {part.__name__: part for part in (portfolios, trials, offers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--runs", type=int, default=1000, help="problems for each size")
    arguments = parser.parse_args()
    with Pool(initializer=threadpool_limits, initargs=[1]) as pool:  # the processes already fill the cores
        missed = [f"Missed: {miss}" for name in arguments.parts for miss in parts[name](pool, arguments.runs)]
    print("", *missed or ["Every figure meets its target."], sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
