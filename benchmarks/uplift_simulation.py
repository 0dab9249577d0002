"""Simulated experiments whose truth is known, and what `evaluate` makes of them.

The truth comes from the population's rates by the formulas here, with no help from the library.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from qini import uplift

PEOPLE = 200_000
MODELS = ["sharp", "blurred", "graded", "random"]


@dataclass(frozen=True)
class Design:
    rows: int
    treated: float  # share
    rate: float  # of response without treatment, on average
    amounts: float = 0  # the log-normal sigma of what a responder spends; 0 for a 0/1 outcome
    weighted: bool = False
    clusters: int = 0  # assigned whole; they differ in size, in base rate and in their people's scores
    confounded: bool = False  # the chance of treatment rises with the score
    predicted: bool = False  # outcome predictions are given
    ignored: bool = False  # `evaluate` is told of neither clusters nor chances
    # "varied": uplift rises with the score, and about half the contacts pay.
    # "flat" and "none": uplift is the same for all, or zero, and every contact loses a hair.
    effect: str = "varied"

    def __str__(self):
        outcome = f"{100 * self.rate:g}%" + (f" spend, sigma {self.amounts:g}" if self.amounts else "")
        arms = f"{self.treated * 100:.0f}/{100 - self.treated * 100:.0f}"
        extras = {"weighted": self.weighted, f"{self.clusters} clusters": self.clusters}
        extras |= {"chance by score": self.confounded, "predictions": self.predicted, "ignored": self.ignored}
        return ", ".join([f"{self.rows:,} rows", arms, outcome, *filter(extras.get, extras)])

    def told(self):
        told = {
            "cluster": self.clusters,
            "propensity": self.confounded,
            "mu0": self.predicted,
            "mu1": self.predicted,
        }
        return {} if self.ignored else told

    @property
    def responses_are_plentiful(self):
        """The smaller arm expects 100 responses, or 400 where their sizes are skewed."""
        return self.rows * min(self.treated, 1 - self.treated) * self.rate >= (400 if self.amounts else 100)


class Population:
    def __init__(self, design):
        self.design = design
        rng = np.random.default_rng(0)
        self.trait = trait = np.sort(rng.random(PEOPLE))
        sharp = trait + 0.1 * rng.normal(size=PEOPLE)
        self.scores = {
            "sharp": sharp,
            "blurred": sharp + 0.3 * rng.normal(size=PEOPLE),
            "graded": np.digitize(trait, [0.4, 0.75, 0.93]),
            "random": rng.random(PEOPLE),
        }
        # Responses are likelier at the top even where uplift is not: the hard case for a test.
        self.base = design.rate * (0.4 + 1.2 * trait)
        self.lift = design.rate * {"varied": 1.6 * trait - 0.3, "flat": 0.5, "none": 0.0}[design.effect]
        self.lift = np.broadcast_to(self.lift, PEOPLE)
        assert (self.base + self.lift).max() <= 1
        self.cost = design.rate * {"varied": 0.5, "flat": 0.501, "none": 0.001}[design.effect]

    def draw(self, seed):
        design, rng = self.design, np.random.default_rng([1, seed])
        who, lot, cluster, level = rng.integers(PEOPLE, size=design.rows), rng.random(design.rows), None, 1
        if count := design.clusters:
            sizes = rng.uniform(0.5, 1.5, count)
            cluster = rng.choice(count, design.rows, p=sizes / sizes.sum())
            normal = 0.6 * rng.normal(size=count)[cluster] + 0.8 * rng.normal(size=design.rows)
            who, level = (ndtr(normal) * PEOPLE).astype(int), rng.uniform(0.3, 1.7, count)[cluster]
            lot = ((rng.permutation(count) + 0.5) / count)[cluster]
        chance = design.treated + 0.6 * design.confounded * (self.trait[who] - 0.5)
        treated = lot < chance
        outcome = rng.random(design.rows) < level * self.base[who] + self.lift[who] * treated
        if design.amounts:
            outcome = outcome * rng.lognormal(-(design.amounts**2) / 2, design.amounts, design.rows)
        columns = {name: score[who] for name, score in self.scores.items()}
        columns |= {
            "cluster": cluster,
            "propensity": chance,
            "mu0": self.base[who],
            "mu1": 1.3 * self.base[who],
        }
        return columns | {"y": outcome, "t": treated, "w": rng.lognormal(0, 0.5, design.rows)}

    @cached_property
    def gain_curves(self):
        curves = {}
        for name, score in self.scores.items():
            group = np.unique(-score, return_inverse=True)[1]
            curves[name] = [np.append(0, np.bincount(group, w).cumsum() / PEOPLE) for w in (None, self.lift)]
        return curves

    def profit(self, model, share):
        return np.interp(share, *self.gain_curves[model or "random"]) - self.cost * share

    @cached_property
    def rates(self):
        shares = (np.arange(PEOPLE) + 0.5) / PEOPLE
        return {
            model: {
                "rate_qini": excess_area(*curve),
                "autoc": np.mean(np.interp(shares, *curve) / shares) - curve[1][-1],
            }
            for model, curve in self.gain_curves.items()
        }

    @cached_property
    def coefficients(self):
        p = self.design.treated
        a, b, effect = p * (self.base + self.lift).mean(), (1 - p) * self.base.mean(), self.lift.mean()
        e = p * effect
        x = np.cumsum([0, a, 1 - p - b, p - a, b])  # responders are the few, so controls who do come last
        divisors = {
            "unscaled": 1,
            "optimum": excess_area([0, a, 1 - b, 1], [0, a, a, e]),
            "zero_downlift": e * (1 - e) / 2,
            "overall_effect": abs(e),
            "uplift_auc": p * excess_area(x, x * [0, 1, 1, a / p, effect]),
        }
        return {
            model: {name: p * excess_area(*curve) / divisor for name, divisor in divisors.items() if divisor}
            for model, curve in self.gain_curves.items()
        }


def excess_area(x, y):
    return np.trapezoid(y, x) - x[-1] * y[-1] / 2


def covers(estimate, truth):
    """An unbounded interval covers everything."""
    return estimate.low is None or estimate.low <= truth <= estimate.high


def observe(population, seed):
    """Pairs of what was measured and how it came out, for one experiment."""
    design, truth = population.design, population.coefficients
    report = uplift.evaluate(
        population.draw(seed),
        outcome="y",
        treatment="t",
        scores=MODELS,
        weight="w" if design.weighted else None,
        cost=population.cost,
        audience=1,
        **{name: name for name, used in design.told().items() if used},
    )
    for name, model in report.models.items():
        for convention, estimate in (model.qini | {"uplift_auc": model.uplift_auc}).items():
            if estimate.reason is None and convention in truth[name]:
                yield ("cover", convention, name), covers(estimate, truth[name][convention])
        for measure, value in population.rates[name].items():
            yield ("cover", measure, name), covers(getattr(model, measure), value)
        if design.effect != "varied":
            yield ("reject", "random", name), model.p_value < 0.05
    for pair in report.comparisons:
        gap = truth[pair.a]["unscaled"] - truth[pair.b]["unscaled"]
        yield ("cover", "difference", pair.a + pair.b), covers(pair.difference, gap)
    if design.effect != "varied":
        yield ("reject", "any pair", ""), any(pair.p_value < 0.05 for pair in report.comparisons)

    decision = report.decision
    yield ("plan", "refused", ""), decision.profit.reason is not None
    if decision.profit.reason is not None:
        return
    profit = population.profit(decision.model, decision.share)
    gap = profit - population.profit(None, 1)
    yield ("plan", "cover", ""), covers(decision.profit, profit)
    yield (
        ("plan", "cover over everyone", ""),
        decision.share == 1 or covers(decision.profit_over_everyone, gap),
    )
    yield ("plan", "claim", ""), decision.verdict in ("target", "everyone")
    # The error in everyone's profit has mean zero. Taking half of it from both biases steadies them.
    shared_error = (decision.profit_of_everyone.value - population.profit(None, 1)) / 2
    yield ("plan", "bias", ""), decision.profit.value - profit - shared_error
    plans = [plan for model in report.models.values() for plan in model.plans]
    peak = max(plans, key=lambda plan: plan.profit.value)
    yield (
        ("plan", "naive bias", ""),
        peak.profit.value - population.profit(peak.model, peak.share) - shared_error,
    )


def simulate(design, runs):
    """Means over the runs, as {(kind, measure): [one for each model or pair]}."""
    population = Population(design)
    seen, means = defaultdict(list), defaultdict(list)
    for seed in range(runs):
        for key, result in observe(population, seed):
            seen[key].append(result)
    for (kind, measure, _), results in seen.items():
        means[kind, measure].append(float(np.mean(results)))
    return dict(means)


def misses(design, means, slack=0.0):
    """The figures outside their targets. `slack` allows for the noise of a short study."""
    most = 0.97 if design.responses_are_plentiful else 1
    limits = {key: (0.93, most) if key[0] == "cover" else (0, 0.065) for key in means if key[0] != "plan"}
    limits["plan", "cover"] = limits["plan", "cover over everyone"] = 0.94, 1
    if design.effect != "varied":
        limits["plan", "claim"] = 0, 0.05
        # A best bet's expected profit is never below zero, so where all plans lose some bias must be left.
        if abs(ratio := means["plan", "bias"][0] / means["plan", "naive bias"][0]) >= 1:
            yield f"{ratio:.2f} of the naive bias is left"
    for key, (low, high) in limits.items():
        for figure in means[key]:
            if not low - slack <= figure <= high + slack:
                yield f"{' '.join(key)} {figure:.2%}"


DESIGNS = [
    Design(2000, 0.5, 0.01),
    Design(2000, 0.85, 0.01),
    Design(2000, 0.85, 0.05),
    Design(2000, 0.15, 0.05),
    Design(2000, 0.5, 0.15),
    Design(20_000, 0.85, 0.01),
    Design(20_000, 0.85, 0.1),
    Design(5000, 0.5, 0.1, weighted=True),
    Design(2000, 0.85, 0.05, amounts=1),
    Design(2000, 0.85, 0.01, amounts=1.5),
    Design(5000, 0.5, 0.1, amounts=1.5, weighted=True),
    Design(20_000, 0.85, 0.2, amounts=1),
    Design(4000, 0.5, 0.15, clusters=36),
    Design(6000, 0.75, 0.15, clusters=60),
    Design(4000, 0.5, 0.15, clusters=1500),
    Design(4000, 0.5, 0.15, confounded=True),
    Design(4000, 0.5, 0.15, confounded=True, predicted=True),
]
EFFECTS = ["varied", "flat", "none"]
HEADER = [
    "Design",
    "Coefficients",
    "Over the effect",
    "RATE",
    "Gaps",
    "False tests",
    "Plan",
    "False profit",
    "Bias",
]


def span(figures):
    return f"{min(figures):.1%} to {max(figures):.1%}".replace("% to", " to")


def study(design, runs):
    """A row of the table, and the figures that miss their targets."""
    results = {effect: simulate(replace(design, effect=effect), runs) for effect in EFFECTS}
    missed = [
        f"{effect}: {miss}"
        for effect in EFFECTS
        for miss in misses(replace(design, effect=effect), results[effect])
    ]
    return table_row(design, results), missed


def table_row(design, results):
    def figures(kind, *measures, effects=EFFECTS):
        return [
            figure
            for effect in effects
            for name in measures
            for figure in results[effect].get((kind, name), [])
        ]

    losing = EFFECTS[1:]
    biases = zip(
        figures("plan", "bias", effects=losing), figures("plan", "naive bias", effects=losing), strict=True
    )
    return [
        f"{design}{' (plentiful)' * design.responses_are_plentiful}",
        span(figures("cover", "unscaled", "optimum", "uplift_auc")),
        span(figures("cover", "zero_downlift", "overall_effect")),
        span(figures("cover", "rate_qini", "autoc")),
        span(figures("cover", "difference")),
        f"{max(figures('reject', 'random', 'any pair')):.1%}",
        f"{min(figures('plan', 'cover', 'cover over everyone')):.1%}",
        f"{max(figures('plan', 'claim', effects=losing)):.1%}",
        f"{max(abs(ours / naive) for ours, naive in biases):.2f}",
    ]
