"""Samples from distributions whose inequality has a closed form."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from qini import inequality

MEASURES = ["gini", "theil", "atkinson", "s80_s20", "palma"]
HEADER = [
    "Sample",
    "Gini",
    "Gini by ± 1.96 se",
    "Theil",
    "Atkinson",
    "S80/S20",
    "Palma",
    "False differences",
    "No interval",
]


@dataclass(frozen=True)
class Design:
    family: str
    shape: float
    rows: int
    cluster_size: int = 1  # above 1: four strata of unequal weight, and half the variance between clusters

    def __str__(self):
        design = f" in {self.rows // self.cluster_size} clusters, stratified" * (self.cluster_size > 1)
        return f"{self.family}({self.shape:g}), {self.rows:,} rows{design}"

    def truth(self):
        s = self.shape
        if self.family == "lognormal":
            lorenz = ndtr(ndtri(np.array([0.2, 0.4, 0.8, 0.9])) - s)
            known = 2 * ndtr(s / 2**0.5) - 1, s**2 / 2, 1 - np.exp(-(s**2) / 4)
        else:
            lorenz = 1 - (1 - np.array([0.2, 0.4, 0.8, 0.9])) ** (1 - 1 / s)
            known = 1 / (2 * s - 1), 1 / (s - 1) - np.log(s / (s - 1)), 1 - s * (s - 1) / (s - 0.5) ** 2
        return dict(
            zip(MEASURES, [*known, (1 - lorenz[2]) / lorenz[0], (1 - lorenz[3]) / lorenz[1]], strict=True)
        )

    def evaluate(self, seed):
        rng = np.random.default_rng([2, seed])
        normal, cluster = rng.normal(size=(2, self.rows)), np.arange(self.rows) // self.cluster_size
        design = {}
        if self.cluster_size > 1:
            normal = (normal + rng.normal(size=normal.shape)[:, cluster]) / 2**0.5
            design = {"cluster": cluster, "strata": cluster % 4, "weight": 1 + cluster % 4 / 2}
        a, b = (
            np.exp(self.shape * normal) if self.family == "lognormal" else ndtr(-normal) ** (-1 / self.shape)
        )
        return inequality.evaluate(
            {"a": a, "b": b} | design, value=["a", "b"], **{name: name for name in design}
        )


DESIGNS = [
    *(Design(*family, rows) for family in [("lognormal", 1), ("Pareto", 2.5)] for rows in (50, 200, 1000)),
    Design("lognormal", 0.5, 50),
    Design("lognormal", 0.5, 1000),
    Design("lognormal", 1, 1000, cluster_size=25),
    Design("lognormal", 1, 2000, cluster_size=10),
    Design("Pareto", 2.5, 2000, cluster_size=10),
]


def study(design, runs):
    """A row of the table, and the figures that miss their targets."""
    truth, outcomes = design.truth(), []
    for seed in range(runs):
        report = design.evaluate(seed)
        if report.gini.low is None:
            continue
        covered = [
            getattr(report, name).low <= truth[name] <= getattr(report, name).high for name in MEASURES
        ]
        plain = abs(report.gini.value - truth["gini"]) <= 1.96 * report.gini.se
        outcomes.append([covered[0], plain, *covered[1:], report.comparisons[0].p_value < 0.05])
    rates = np.mean(outcomes, axis=0)
    target = 0.87 if design.rows // design.cluster_size < 200 else 0.91
    missed = [f"the Gini's interval covers {rates[0]:.1%}"] * bool(rates[0] < target)
    missed += [f"{rates[-1]:.1%} false differences"] * bool(rates[-1] > 0.065)
    missed += ["over 3% have no interval"] * (len(outcomes) < 0.97 * runs)
    return [str(design), *(f"{rate:.1%}" for rate in [*rates, 1 - len(outcomes) / runs])], missed
