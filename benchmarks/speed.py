"""Times qini beside its peers, in one process, on the same inputs.

    python3.12 benchmarks/speed.py [--quick]

It makes its own environment, .venv-benchmarks, the first time. libuplift needs Python 3.12, and
scikit-uplift and causalml do not import beside a scikit-learn newer than 1.9.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc
import venv
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-benchmarks"
PEERS = ["causalml==0.18.0", "libuplift==0.6", "scikit-uplift==0.5.1", "scikit-learn==1.9.*", "polars"]
HILLSTROM = ROOT.parent / "shared" / "uplift" / "hillstrom_scored.csv"


def enter_environment():
    if Path(sys.prefix).resolve() == ENVIRONMENT:
        return
    if sys.version_info < (3, 12):
        sys.exit("Run this with Python 3.12 or newer, which libuplift needs.")
    venv.create(ENVIRONMENT, with_pip=True)
    python = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    # Installed as users have it, compiled, and afresh each time.
    subprocess.run([python, "-m", "pip", "install", "--quiet", ROOT, *PEERS], check=True)
    sys.exit(subprocess.run([python, *sys.argv]).returncode)


if __name__ == "__main__":
    enter_environment()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import polars as pl  # noqa: E402
from causalml.metrics import qini_score  # noqa: E402
from libuplift.metrics import Qini_coefficient  # noqa: E402
from sklift.metrics import qini_auc_score  # noqa: E402

from qini import uplift  # noqa: E402

SCORES = {
    "normal": lambda rng, n: rng.normal(0.02, 0.05, n),
    "uniform": lambda rng, n: rng.random(n),
    "20 levels": lambda rng, n: rng.normal(size=20)[rng.integers(20, size=n)],
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "narrow": lambda rng, n: 1 + 1e-9 * rng.random(n),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
}


def experiment(rows, scores="normal", models=1, revenue=False):
    rng = np.random.default_rng(rows)
    outcome = (rng.random(rows) < 0.1).astype(int)
    columns = {
        "y": outcome * rng.lognormal(3, 1, rows) if revenue else outcome,
        "w": rng.integers(2, size=rows),
    }
    return columns | {f"m{model}": SCORES[scores](rng, rows) for model in range(models)}


def race(contestants, rounds, calls=1):
    """Median seconds a call. Turns alternate, so that a busy moment falls on all alike."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            start = time.perf_counter()
            for _ in range(calls):
                run()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def ms(seconds):
    return f"{seconds * 1000:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def coefficient(rows, scores="normal", revenue=False, weighted=False):
    columns = experiment(rows, scores, revenue=revenue)
    y, t, s = columns.values()
    frame = pd.DataFrame(columns)
    weight = np.random.default_rng(0).lognormal(size=rows) if weighted else None
    normalization = "unscaled" if revenue else "optimum"

    def ours():
        return uplift.qini_coefficient(y, s, t, normalization=normalization, weight=weight)

    peers = {"libuplift": lambda: Qini_coefficient(y, s, t, sample_weight=weight)}
    if not weighted:
        peers["causalml"] = lambda: qini_score(frame)
    if not weighted and not revenue:
        peers["scikit-uplift"] = lambda: qini_auc_score(y, s, t)
    times = race(
        {"qini": ours, "sort": lambda: np.sort(s), **peers},
        rounds=3 if rows > 10**6 else 7,
        calls=max(1, min(50, 500_000 // rows)),
    )
    peer = min(peers, key=times.get)
    row(
        f"{rows:,}",
        scores + ", revenue" * revenue + ", weights" * weighted,
        ms(times["qini"]),
        f"{peer} {ms(times[peer])}",
        f"{times[peer] / times['qini']:.1f}",
        f"{times['qini'] / times['sort']:.1f}",
        f"{peak_bytes(ours) / rows:.0f}" if rows >= 10**6 else "",
    )


def evaluation(rows, table, models=3, revenue=False, peer=False):
    columns = experiment(rows, models=models, revenue=revenue)
    data = table(columns)

    def ours():
        return uplift.evaluate(data, outcome="y", treatment="w", scores=list(columns)[2:], cost=0.01)

    seconds = race({"qini": ours}, rounds=5 if rows * models <= 3 * 10**6 else 1)["qini"]
    theirs = peer and race({"peer": lambda: qini_score(pd.DataFrame(columns), return_ci=True)}, 1)["peer"]
    row(
        f"{rows:,}",
        f"{models} models, {table.__module__.split('.')[0].replace('builtins', 'dict')}"
        + ", revenue" * revenue,
        ms(seconds),
        *((ms(theirs), f"{theirs / seconds:.0f}") if peer else ("", "")),
        f"{peak_bytes(ours) / rows:.0f}" if rows >= 10**6 else "",
    )


def command(trial):
    scores = [f"--score={name}" for name in ("t_learner", "s_learner", "response", "tree", "random")]
    options = ["--outcome=visit", "--treatment=treated", *scores, "--cost=0.10", "--value=3"]
    commands = {
        "qini": [Path(sys.executable).with_name("qini"), "uplift", trial, *options],
        "imports": [sys.executable, "-c", "import numpy, duckdb"],
    }
    runs = {
        name: lambda c=c: subprocess.run(c, check=True, capture_output=True) for name, c in commands.items()
    }
    times = race(runs, rounds=25)
    header("Command on the Hillstrom trial, ms", "`import numpy, duckdb`, ms", "Ratio")
    row(ms(times["qini"]), ms(times["imports"]), f"{times['qini'] / times['imports']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip 10 million rows and the slowest peer run")
    parser.add_argument("--trial", type=Path, default=HILLSTROM, help="the scored Hillstrom file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' deprecations
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {os.cpu_count()} cores")

    header(
        "Rows", "Input", "`qini_coefficient`, ms", "Fastest peer, ms", "Times quicker", "Sorts", "Bytes a row"
    )
    for rows in [10**power for power in range(3, 7 if arguments.quick else 8)]:
        coefficient(rows)
    for scores in list(SCORES)[1:]:
        coefficient(10**6, scores)
    coefficient(10**6, revenue=True)
    coefficient(10**6, weighted=True)

    header("Rows", "Input", "`evaluate`, ms", "causalml with intervals, ms", "Times quicker", "Bytes a row")
    evaluation(1000, pd.DataFrame, peer=True)
    evaluation(10**5, pd.DataFrame, peer=True)
    evaluation(10**6, pd.DataFrame, peer=not arguments.quick)
    evaluation(10**6, pl.DataFrame)
    evaluation(10**6, dict, revenue=True)
    evaluation(10**5, dict, models=50)
    if not arguments.quick:
        evaluation(10**7, dict)

    if arguments.trial.exists():
        command(arguments.trial)
    else:
        print(f"\nThe command was not timed: there is no {arguments.trial}.")


if __name__ == "__main__":
    main()
