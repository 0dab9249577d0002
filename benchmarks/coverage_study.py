"""The full simulation study: how often intervals, tests and verdicts are right when the truth is known.

    python benchmarks/coverage_study.py [uplift offers design inequality ranking untuned] [--runs 2000]

Prints Markdown tables, and exits with 1 if a figure misses its target.
"""

import argparse
import os
import sys
from functools import partial
from importlib import import_module
from multiprocessing import Pool

JOBS = ["uplift", "offers", "design", "inequality", "ranking", "untuned"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--runs", type=int, default=2000, help="samples for each design")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the processes already fill the cores
    missed = []
    for job in arguments.jobs:
        simulation = import_module(f"{job}_simulation")
        print("\n|", " | ".join(simulation.HEADER), "|\n" + "| --- " * len(simulation.HEADER) + "|")
        with Pool() as pool:
            results = pool.imap(partial(simulation.study, runs=arguments.runs), simulation.DESIGNS)
            for design, (row, misses) in zip(simulation.DESIGNS, results, strict=True):
                print("|", " | ".join(row), "|", flush=True)
                missed += [f"Missed: {design}, {miss}" for miss in misses]
    print("", *missed or ["Every figure meets its target."], sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
