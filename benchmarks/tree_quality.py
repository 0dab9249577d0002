"""How well the forest ranks, beside other libraries' forests. docs/benchmarks.md has the method.

    python benchmarks/tree_quality.py [--peers] [--seeds 3] [--cache FOLDER]

`--peers` needs the libraries that tree_peers.py names, and about an hour.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory

import tree_designs
import tree_peers
import tuning_designs
from qini.uplift import qini_coefficient
from timing import SHARED

SETTINGS = [(3, 1000), (6, 200)]  # of the peers: depth, and rows in a leaf
HILLSTROM = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]


def scores(model, x, y, treated, new):
    if model == "qini":
        from qini.trees import UpliftForest

        return UpliftForest().fit(x, y, treated).predict(new)
    peer, depth, leaf = model
    both = tree_peers.as_numbers(pd.concat([x, new]))
    predict = tree_peers.TUNED[peer](both[: len(x)], y, treated, depth=depth, leaf=leaf, threads=1)
    return predict(both[len(x) :])


def share_of_best(model, design, seed):
    x, treated, y, _ = tree_designs.make(design, 30_000, seed)
    new, _, _, uplift = tree_designs.make(design, 10_000, 1000 + seed)
    return tuning_designs.oracle_share(scores(model, x, y, treated, new), uplift)


def hillstrom_qini(model, arm, seed):
    """Trained on a random half and measured on the other. Unscaled, times 1,000."""
    frame = pd.read_csv(SHARED / "uplift" / "hillstrom.csv.gz")
    frame = frame[frame["segment"].isin([arm, "No E-Mail"])]
    x, y, treated = frame[HILLSTROM], frame["visit"].to_numpy(), (frame["segment"] == arm).to_numpy(int)
    first = np.random.default_rng(seed).random(len(x)) < 0.5
    score = scores(model, x[first], y[first], treated[first], x[~first])
    return 1000 * qini_coefficient(y[~first], score, treated[~first], normalization="unscaled")


def table(title, measure, cases, seeds, peers, memory):
    names = [f"{peer}, depth {depth}" for peer, depth, _ in peers]
    print("\n|", " | ".join([title, "qini", *names]), "|\n" + "| --- " * (2 + len(peers)) + "|")
    runs = [partial(measure, "qini"), *(partial(memory.cache(measure), peer) for peer in peers)]
    means = []
    for case in cases:
        means.append([np.mean([run(case, seed) for seed in range(seeds)]) for run in runs])
        print("|", " | ".join([case, *(f"{mean:.3f}" for mean in means[-1])]), "|", flush=True)
    print("| Mean |", " | ".join(f"{mean:.3f}" for mean in np.mean(means, axis=0)), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--seeds", type=int, default=3, help="for each design that was not tuned on")
    parser.add_argument("--cache", type=Path, help="keeps the peers' results between runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' deprecations
    memory = Memory(arguments.cache, verbose=0)
    peers = [(peer, *setting) for peer in tree_peers.TUNED for setting in SETTINGS] * arguments.peers
    varying = [name for name in tuning_designs.NAMES if name != "no_heterogeneity"]
    for seeds in (5, 40):
        table(f"Tuning design, {seeds} seeds", share_of_best, varying, seeds, [], memory)
    seeds = arguments.seeds
    table(f"Other design, {seeds} seeds", share_of_best, tree_designs.HELD_OUT, seeds, peers, memory)
    table("Hillstrom, 10 halvings", hillstrom_qini, ["Womens E-Mail", "Mens E-Mail"], 10, peers, memory)


if __name__ == "__main__":
    main()
