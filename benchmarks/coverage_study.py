"""The full simulation study: how often intervals, tests and verdicts are right when the truth is known.

    python benchmarks/coverage_study.py [--runs 2000]

Prints a Markdown table, and exits with 1 if a figure misses its target.
"""

import argparse
import os
import sys
from dataclasses import replace
from multiprocessing import Pool

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the processes already fill the cores

from simulation import Design, misses, simulate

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
]
EFFECTS = ["varied", "flat", "none"]
HEADER = ["Design", "Coefficients", "Over the effect", "Gaps", "False tests", "Plan", "False profit", "Bias"]


def span(figures):
    return f"{min(figures):.1%} to {max(figures):.1%}".replace("% to", " to")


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
        span(figures("cover", "difference")),
        f"{max(figures('reject', 'random', 'any pair')):.1%}",
        f"{min(figures('plan', 'cover', 'cover over everyone')):.1%}",
        f"{max(figures('plan', 'claim', effects=losing)):.1%}",
        f"{max(abs(ours / naive) for ours, naive in biases):.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="experiments for each design and effect")
    runs = parser.parse_args().runs
    print("|", " | ".join(HEADER), "|\n" + "| --- " * len(HEADER) + "|")
    missed = []
    with Pool() as pool:
        jobs = {
            design: {
                effect: pool.apply_async(simulate, (replace(design, effect=effect), runs))
                for effect in EFFECTS
            }
            for design in DESIGNS
        }
        for design, by_effect in jobs.items():
            results = {effect: job.get() for effect, job in by_effect.items()}
            print("|", " | ".join(table_row(design, results)), "|", flush=True)
            for effect, means in results.items():
                missed += [
                    f"{design}, {effect}: {miss}" for miss in misses(replace(design, effect=effect), means)
                ]
    print("", *missed or ["Every figure meets its target."], sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
