"""Experiments with two offers whose gains have a closed form.

With r the base rate and u uniform, mail adds 2ru and a call 2r(1 - u), at one cost. A budget for a share s of
the people then gains rs(2 - s/2) with both offers, and rs(2 - s) with either alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from qini import uplift
from uplift_simulation import covers

SHARES = np.array([0.25, 0.5, 1])
HEADER = ["Two offers", "Gain", "Lead over the best single offer", "The action's profit", "No interval"]


@dataclass(frozen=True)
class Design:
    rows: int
    rate: float
    clusters: int = 0  # They are assigned whole, and differ in size, in base rate and in their people's u.
    amounts: float = 0  # This is the log-normal sigma of what a responder spends, or 0 for a 0/1 outcome.

    def __str__(self):
        outcome = f"{self.rate:.0%}" + f" spend, sigma {self.amounts:g}" * bool(self.amounts)
        return f"{self.rows:,} rows, {outcome}" + f", {self.clusters} clusters" * bool(self.clusters)

    def evaluate(self, seed):
        rng, count = np.random.default_rng([6, seed]), self.clusters
        u, arm, level, cluster = rng.random(self.rows), rng.integers(3, size=self.rows), 1, None
        if count:
            sizes = rng.uniform(0.5, 1.5, count)
            cluster = rng.choice(count, self.rows, p=sizes / sizes.sum())
            u = ndtr(0.6 * rng.normal(size=count)[cluster] + 0.8 * rng.normal(size=self.rows))
            arm, level = (rng.permutation(count) % 3)[cluster], rng.uniform(0.3, 1.7, count)[cluster]
        lifts = 2 * self.rate * np.array([0 * u, u, 1 - u])
        outcome = rng.random(self.rows) < level * self.rate + np.choose(arm, lifts)
        outcome = outcome * rng.lognormal(-(self.amounts**2) / 2, self.amounts, self.rows)
        return uplift.evaluate_offers(
            {"arm": arm, "y": outcome, "mail": lifts[1], "call": lifts[2], "cluster": cluster},
            outcome="y",
            treatment="arm",
            control=0,
            scores={1: "mail", 2: "call"},
            costs={1: 1, 2: 1},
            value=1 / self.rate,
            budgets=SHARES,
            audience=1,
            cluster="cluster" if count else None,
        )


DESIGNS = [
    Design(6000, 0.1),
    Design(3000, 0.01),
    Design(12_000, 0.01),
    Design(6000, 0.05, amounts=1),
    Design(3000, 0.15, clusters=16),
    Design(3000, 0.15, clusters=36),
    Design(4500, 0.02, clusters=24),
    Design(4500, 0.15, clusters=600),
]


def observe(design, seed):
    """Return whether each interval covered, or NaN where there is none."""

    def covered(estimate, truth):
        return np.nan if estimate.low is None else covers(estimate, truth)

    report = design.evaluate(seed)
    pairs = list(zip(report.allocations, SHARES, strict=True))
    gains = [covered(allocation.gain, share * (2 - share / 2)) for allocation, share in pairs]
    leads = [covered(allocation.difference, share**2 / 2) for allocation, share in pairs]
    spend = report.decision.spend.value
    return [*gains, *leads, covered(report.decision.profit, spend * (1 - spend / 2))]


def study(design, runs, slack=0.0):
    seen = np.array([observe(design, seed) for seed in range(runs)], float)
    parts = np.split(np.nanmean(seen, axis=0), [len(SHARES), 2 * len(SHARES)])
    row = [str(design), *(f"{part.min():.1%}" for part in parts), f"{np.isnan(seen).mean():.1%}"]
    named = zip(HEADER[1:], parts, [0.93, 0.93, 0.94], strict=False)
    return row, [f"{name} {part.min():.1%}" for name, part, least in named if part.min() < least - slack]
