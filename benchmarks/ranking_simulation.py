"""Samples of events and amounts whose Gini has a closed form, or nearly.

A risk z is standard normal. A model's score is z plus noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from qini import ranking

NOISE = {"sharp": 0.5, "blurred": 1.2}
HEADER = ["Sample", "Sharp model", "Blurred model", "Their difference", "No interval"]


@dataclass(frozen=True)
class Design:
    rows: int
    rate: float
    amounts: float = 0  # the log-normal sigma of an event's size; 0 for a 0/1 outcome
    weighted: bool = False
    cluster_size: int = 1

    def __str__(self):
        text = f"{self.rows:,} rows, {100 * self.rate:g}% events" + f" of size sigma {self.amounts:g}" * bool(
            self.amounts
        )
        clusters = f", {self.rows // self.cluster_size} clusters" * (self.cluster_size > 1)
        return text + ", weighted" * self.weighted + clusters

    def truth(self):
        """An event adds 1 to z. With amounts, sizes are independent of z, so only the divisor changes."""
        best = 1 - self.rate * (2 - 2 * ndtr(self.amounts / 2**0.5))
        return {
            name: (2 * ndtr((2 + 2 * noise**2) ** -0.5) - 1) * (1 - self.rate) / best
            for name, noise in NOISE.items()
        }

    def evaluate(self, seed):
        rng, cluster = np.random.default_rng([3, seed]), np.arange(self.rows) // self.cluster_size

        def normal():
            """Half of its variance is shared within a cluster."""
            return (rng.normal(size=self.rows) + rng.normal(size=self.rows)[cluster]) / 2**0.5

        event = ndtr(normal()) < self.rate
        risk = event + normal()
        data = {name: risk + noise * normal() for name, noise in NOISE.items()}
        data |= {
            "y": event * np.exp(self.amounts * normal()),
            "w": rng.lognormal(0, 0.7, self.rows),
            "c": cluster,
        }
        options = {
            "weight": "w" if self.weighted else None,
            "cluster": "c" if self.cluster_size > 1 else None,
        }
        return ranking.evaluate(data, outcome="y", scores=list(NOISE), **options)


DESIGNS = [
    Design(300, 0.3),
    Design(2000, 0.05),
    Design(300, 0.3, weighted=True),
    Design(2000, 0.05, weighted=True),
    Design(2000, 0.1, amounts=1),
    Design(5000, 0.1, amounts=1.5, weighted=True),
    Design(1000, 0.3, cluster_size=25),
    Design(2000, 0.2, cluster_size=10, weighted=True),
    Design(4000, 0.2, amounts=1, cluster_size=10),
]


def study(design, runs, slack=0.0):
    """A row of the table, and the figures that miss their targets."""
    sharp, blurred = design.truth().values()
    outcomes = []
    for seed in range(runs):
        report = design.evaluate(seed)
        estimates = [*(model.gini for model in report.models.values()), report.comparisons[0].difference]
        if any(estimate.low is None for estimate in estimates):
            continue
        outcomes.append(
            [e.low <= t <= e.high for e, t in zip(estimates, [sharp, blurred, sharp - blurred], strict=True)]
        )
    rates = np.mean(outcomes, axis=0)
    missed = [f"covers {rate:.1%}" for rate in rates if not 0.93 - slack <= rate <= 0.97 + slack]
    missed += ["over 3% have no interval"] * (len(outcomes) < 0.97 * runs)
    return [str(design), *(f"{rate:.1%}" for rate in [*rates, 1 - len(outcomes) / runs])], missed
