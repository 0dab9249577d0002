"""Ginis estimated from published tables, against the Ginis published with them.

python benchmarks/grouped_accuracy.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from qini import inequality

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "inequality"


def world_bank(folder, groups, every=1):
    table = pd.read_csv(folder / "worldbank_deciles.csv")[::every]
    shares = table.filter(like="decile").to_numpy().reshape(len(table), groups, -1).sum(axis=2)
    return table["gini"], [inequality.from_groups(np.ones(groups), own) for own in shares]


def counties(folder, with_mean, every=1):
    table = pd.read_csv(folder / "acs_counties_2006_2010.csv")[::every]
    counts = table.filter(like="n_")
    lower = [int(name.removeprefix("n_")) for name in counts]
    return table["gini"], [
        inequality.from_brackets(lower, own, overall_mean=mean if with_mean else None)
        for own, mean in zip(counts.to_numpy(), table["mean"], strict=True)
    ]


def mean_error(published, estimates):
    return np.abs(published - [estimate.value for estimate in estimates]).mean()


def main(folder):
    print("| Tables | Number | Mean absolute error | Of the trapezoid | Published within the bounds |")
    print("| --- " * 5 + "|")
    for name, (published, reports) in {
        "World Bank deciles": world_bank(folder, 10),
        "World Bank quintiles": world_bank(folder, 5),
        "US counties, 16 brackets and the mean": counties(folder, with_mean=True),
        "US counties, 16 brackets alone": counties(folder, with_mean=False),
    }.items():
        errors = [
            mean_error(published, [getattr(r, field) for r in reports]) for field in ("gini", "trapezoid")
        ]
        within = [
            r.gini.low <= gini <= r.gini.high
            for gini, r in zip(published, reports, strict=True)
            if r.gini.high
        ]
        bounded = f"{np.mean(within):.1%}" if within else "no bounds"
        print(f"| {name} | {len(reports):,} | {errors[0]:.5f} | {errors[1]:.4f} | {bounded} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
