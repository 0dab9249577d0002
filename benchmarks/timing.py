"""What the speed benchmarks share: inputs, the stopwatch and Markdown tables."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"
SCORES = {
    "normal": lambda rng, n: rng.normal(0.02, 0.05, n),
    "uniform": lambda rng, n: rng.random(n),
    "20 levels": lambda rng, n: rng.normal(size=20)[rng.integers(20, size=n)],
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "narrow": lambda rng, n: 1 + 1e-9 * rng.random(n),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
}


def race(contestants, rounds):
    """Median seconds a call. Turns alternate, so that a busy moment falls on all alike."""
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, run in contestants.items():
            start, calls = time.perf_counter(), 0
            while not calls or time.perf_counter() - start < 0.05:
                run()
                calls += 1
            times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def header(subject):
    print(f"\n| Rows | Input | `{subject}`, ms | Fastest peer, ms | Times quicker | Sorts | Bytes a row |")
    print("| --- " * 7 + "|")


def compare(label, ours, peers, column, rounds=None):
    """One row of the table. `column` is what `numpy.sort` is timed on."""
    rows = len(column)
    times = race(
        {"qini": ours, "sort": lambda: np.sort(column), **peers}, rounds or (3 if rows > 10**6 else 7)
    )
    peer = min(peers, key=times.get, default=None)
    cells = [
        f"{rows:,}",
        label,
        _milliseconds(times["qini"]),
        *(
            [f"{peer} {_milliseconds(times[peer])}", f"{times[peer] / times['qini']:.1f}"]
            if peer
            else ["", ""]
        ),
        f"{times['qini'] / times['sort']:.1f}",
        f"{_peak_bytes(ours) / rows:.0f}" if rows >= 10**6 else "",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def command(job, file, options):
    """The whole process, beside one that only imports what it must."""
    if not (SHARED / job / file).exists():
        print(f"\nThe command was not timed: there is no {file} in a folder shared beside the checkout.")
        return
    commands = {
        "qini": [Path(sys.executable).with_name("qini"), job, SHARED / job / file, *options.split()],
        "imports": [sys.executable, "-c", "import numpy, duckdb"],
    }
    runs = {
        name: lambda c=c: subprocess.run(c, check=True, capture_output=True) for name, c in commands.items()
    }
    ours, floor = race(runs, rounds=25).values()
    print(f"\n`qini {job}` on {file}: {ours * 1000:.0f} ms, {ours / floor:.2f} times `import numpy, duckdb`.")


def _peak_bytes(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _milliseconds(seconds):
    return f"{seconds * 1000:,.{3 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f}"
