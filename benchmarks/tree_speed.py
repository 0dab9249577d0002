"""Times the forest beside other libraries' forests, in one process. docs/benchmarks.md has the results.

    python benchmarks/tree_speed.py [econml] [causalml] [utboost]

The peers named need the libraries that tree_peers.py lists.
"""

import os
import sys
import warnings
from functools import partial

import tuning_designs
from qini.trees import UpliftForest
from timing import race
from tree_peers import PEERS

SETTINGS = {"depth": 6, "leaf": 100, "threads": os.cpu_count()}


def qini(x, y, treated, *, depth, leaf, threads, trees=100):
    options = {"max_depth": depth, "min_samples_leaf": leaf, "max_features": 0.5, "n_jobs": threads}
    return UpliftForest(n_estimators=trees, **options).fit(x, y, treated)


def fitting(forest, rows):
    x, treated, y, _ = tuning_designs.make("step", rows, 0)
    return partial(forest, x, y, treated, **SETTINGS)


def main(peers):
    warnings.simplefilter("ignore")  # the peers' deprecations
    fitting(qini, 1000)()  # which may compile
    print("| Peer | Seconds | qini, seconds | Times quicker |\n| --- | --- | --- | --- |")
    for name in peers:
        fitting(PEERS[name], 1000)()  # which imports it
        fits = {"qini": fitting(qini, 100_000), name: fitting(PEERS[name], 100_000)}
        ours, theirs = race(fits, 7 if name == "utboost" else 1).values()
        print(f"| {name} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
