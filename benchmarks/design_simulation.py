"""What ignoring the design costs; false refusals; and planned sizes."""

from dataclasses import dataclass

import numpy as np

import uplift_simulation
from qini import uplift

HEADER = ["Question", "Result", "Target"]


@dataclass(frozen=True)
class Question:
    words: str
    rate: object  # a function of the number of runs and these arguments
    arguments: tuple
    least: float
    most: float

    def __str__(self):
        return self.words


def coverage_when_ignoring(runs, options):
    """With a random score, by which the balance check cannot see the design."""
    design = uplift_simulation.Design(4000, 0.5, 0.15, ignored=True, **options)
    population = uplift_simulation.Population(design)
    reports = (
        uplift.evaluate(population.draw(seed), outcome="y", treatment="t", scores="random")
        for seed in range(runs // 4)
    )
    truth = population.lift.mean()
    return np.mean([uplift_simulation.covers(report.experiment.average_uplift, truth) for report in reports])


def refusals(runs, rows, treated, clusters, tilt=0.0, told=False):
    """With three scores, one of them tied and one the same within a cluster, and uneven weights."""
    refused = 0
    for seed in range(runs):
        rng = np.random.default_rng([4, seed])
        cluster = rng.integers(clusters, size=rows) if clusters else np.arange(rows)
        shared, lot = rng.random((2, clusters or rows))[:, cluster]
        data = {"a": shared, "b": rng.random(rows), "c": rng.integers(3, size=rows), "cluster": cluster}
        data |= {
            "t": lot < treated + tilt * (shared - 0.5),
            "y": rng.random(rows) < 0.1,
            "w": rng.lognormal(0, 0.7, rows),
        }
        options = {"cluster": "cluster" if clusters else None, "weight": "w", "share": 0.5}
        if told:
            data["p"], options["propensity"] = treated + tilt * (shared - 0.5), "p"
        report = uplift.evaluate(data, outcome="y", treatment="t", scores=["a", "b", "c"], **options)
        refused += report.experiment.is_unsound
    return refused / runs


def power(runs, base_rate, lift, treated_share):
    size = uplift.plan(base_rate=base_rate, uplift=lift, treated_share=treated_share)
    treated, shown = np.arange(size.people) < size.treated, 0
    for seed in range(runs // 2):
        outcome = np.random.default_rng([5, seed]).random(size.people) < base_rate + lift * treated
        report = uplift.evaluate(
            {"y": outcome, "t": treated, "s": 0 * treated}, outcome="y", treatment="t", scores="s"
        )
        shown += report.decision.verdict == "everyone"
    return shown / (runs // 2)


DESIGNS = [
    Question("Uplift covered, ignoring 36 clusters", coverage_when_ignoring, ({"clusters": 36},), 0, 0.9),
    Question(
        "Uplift covered, ignoring chances by score", coverage_when_ignoring, ({"confounded": True},), 0, 0.9
    ),
    Question("Refused: 2,000 rows, chance 35% to 65% by score", refusals, (2000, 0.5, 0, 0.3), 0.9, 1),
    Question("Refused: 300 rows, 85/15, by lot", refusals, (300, 0.85, 0), 0, 0.001),
    Question("Refused: 2,000 rows, 50/50, by lot", refusals, (2000, 0.5, 0), 0, 0.001),
    Question("Refused: 40 clusters, 75/25, by lot", refusals, (2000, 0.75, 40), 0, 0.001),
    Question("Refused: 500 clusters, 50/50, by lot", refusals, (2000, 0.5, 500), 0, 0.001),
    Question("Refused: chances of 2% to 98%, given", refusals, (2000, 0.5, 0, 0.96, True), 0, 0.001),
    Question("Refused: 40 clusters, chances given", refusals, (2000, 0.7, 40, 0.5, True), 0, 0.001),
    Question("Power of a size planned for 80%: 10% to 14%, 50/50", power, (0.1, 0.04, 0.5), 0.75, 0.85),
    Question("Power of a size planned for 80%: 1% to 3%, 85/15", power, (0.01, 0.02, 0.85), 0.75, 0.85),
]


def study(question, runs):
    rate = question.rate(runs, *question.arguments)
    row = [question.words, f"{rate:.2%}", f"{question.least:.0%} to {100 * question.most:g}%"]
    return row, [f"{rate:.2%}"] * (not question.least <= rate <= question.most)
