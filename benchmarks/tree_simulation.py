"""How often trees and validation find what is not there. docs/statistics.md has the results.

python benchmarks/tree_simulation.py [samples]
"""

import sys

import numpy as np
from sklearn.model_selection import KFold

import tuning_designs
from qini import trees, uplift


def rare_and_unbalanced(rows, seed):
    rng = np.random.default_rng(seed)
    treated = rng.random(rows) < 0.85
    return {"X": rng.random((rows, 20)), "y": rng.random(rows) < 0.01 + 0.005 * treated, "treatment": treated}


def high_baseline(rows, seed):
    """A tenth of the people are far noisier than the rest, which misleads t squared."""
    rng = np.random.default_rng(seed)
    x, treated = rng.random((rows, 20)), rng.random(rows) < 0.5
    return {
        "X": x,
        "y": rng.random(rows) < 0.02 + 0.28 * (x[:, 0] > 0.9) + 0.01 * treated,
        "treatment": treated,
    }


def skewed_amounts(rows, seed):
    rng = np.random.default_rng(seed)
    treated = rng.random(rows) < 0.5
    spend = (rng.random(rows) < 0.02 + 0.01 * treated) * rng.lognormal(4, 1, rows)
    return {"X": rng.random((rows, 20)), "y": spend, "treatment": treated}


def stores(rows, seed):
    """Stores of 50 people are assigned whole, and share a level of sales and five of the features."""
    rng = np.random.default_rng(seed)
    store = np.arange(rows) // 50
    x, treated = rng.random((rows, 20)), (rng.random(rows) < 0.5)[store]
    x[:, :5] = x[store * 50, :5]
    sales = rng.normal(size=rows)[store] + rng.normal(size=rows) + 0.2 * treated
    return {"X": x, "y": sales, "treatment": treated, "cluster": store}


def no_heterogeneity(rows, seed):
    x, treated, y, _ = tuning_designs.make("no_heterogeneity", rows, seed)
    return {"X": x, "y": y, "treatment": treated}


NULLS = [no_heterogeneity, rare_and_unbalanced, high_baseline, skewed_amounts, stores]


def splits(trial):
    return bool(trees.UpliftTree().fit(**trial).segments_.splits)


def rejects(trial):
    return trees.validated_qini(trees.UpliftForest(), **trial).models["model"].p_value < 0.05


def rejects_by_plain_folds(trial):
    """Each fifth scored by a forest of the other four, and centred."""
    x, y, treated = trial.values()
    score = np.empty(len(y))
    for train, test in KFold(5).split(x):
        raw = trees.UpliftForest().fit(x[train], y[train], treated[train]).predict(x[test])
        score[test] = raw - raw.mean()
    report = uplift.evaluate({"y": y, "t": treated, "s": score}, outcome="y", treatment="t", scores="s")
    return report.models["s"].p_value < 0.05


def segments_covered(rows, seed):
    x, treated, y, truth = tuning_designs.make("step", rows, seed)
    tree = trees.UpliftTree().fit(x, y, treated)
    number = tree.apply(x)
    return [
        leaf.uplift.low <= truth[number == leaf.number].mean() <= leaf.uplift.high
        for leaf in tree.segments_.segments
    ]


def show(label, events):
    print(f"{label}: {np.mean(events):.1%} of {len(events):,}", flush=True)


def main(samples):
    for null in NULLS:
        show(f"{null.__name__}, the tree splits", [splits(null(30_000, seed)) for seed in range(samples)])
    show(
        "step, segments' intervals cover",
        np.concatenate([segments_covered(30_000, seed) for seed in range(samples)]),
    )
    show(
        "no_heterogeneity, validated Qini rejects",
        [rejects(no_heterogeneity(30_000, seed)) for seed in range(samples)],
    )
    few = range(samples // 4)
    for null in NULLS[1:]:
        show(
            f"{null.__name__} at 10,000 rows, validated Qini rejects",
            [rejects(null(10_000, seed)) for seed in few],
        )
    show(
        "no_heterogeneity at 10,000 rows, plain folds reject",
        [rejects_by_plain_folds(no_heterogeneity(10_000, seed)) for seed in few],
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
