"""Time, memory and passes where the rows stay in an engine.

    pip install ".[spark]" polars
    python benchmarks/engine_speed.py [command] [passes] [spark] [--rows 20000000]

The command is timed on that many rows, and on ten times as many: 5 GB of temporary Parquet by default.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb

from qini import uplift
from qini.core import progress

FILES = 20
evaluate = partial(uplift.evaluate, outcome="y", treatment="t", cost=0.01)


def write(folder, rows, models=3):
    folder = Path(folder, f"{rows}x{models}")
    if not folder.exists():
        folder.mkdir()
        scores = ", ".join(f"trait + {model / 2} * random() AS m{model}" for model in range(models))
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            for part in range(FILES):
                people = f"SELECT random() AS trait, random() < 0.5 AS t FROM range({rows // FILES})"
                outcome = "(random() < 0.1 + 0.02 * t::INT * trait)::TINYINT AS y"
                table = f"SELECT {outcome}, t, {scores} FROM ({people})"
                database.sql(table).write_parquet(str(folder / f"{part}.parquet"))
    return folder


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command(folder, rows):
    print("\n| Rows, 3 models | Seconds | Peak memory, MB | Stated error over se |\n" + "| --- " * 4 + "|")
    for size in (rows, 10 * rows):
        scores = (f"--score=m{model}" for model in range(3))
        options = ["--outcome=y", "--treatment=t", *scores, "--cost=0.01", "--json"]
        line = [sys.executable, "-m", "qini", "uplift", write(folder, size), *options]
        start = time.perf_counter()
        with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
            report = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        error = max((own["error_over_se"] for own in report["binned"].values()), default=0)
        print(
            f"| {report['rows']:,} | {seconds:.1f} | {usage.ru_maxrss / 1024:.0f} | {error:.2%} |", flush=True
        )


def passes(folder, rows):
    import polars

    print(
        f"\n| Models, {rows // 10:,} rows | Passes | DuckDB, s | Polars, s | In memory, s |\n"
        + "| --- " * 5
        + "|"
    )
    for models in (1, 3, 10):
        path, scores = (
            write(folder, rows // 10, models) / "*.parquet",
            [f"m{model}" for model in range(models)],
        )
        stages = []
        progress.listener.set(stages.append)
        sources = duckdb.read_parquet(str(path)), polars.scan_parquet(path), path
        seconds = [f"{timed(partial(evaluate, data, scores=scores))[0]:.1f}" for data in sources]
        count = sum(stage.startswith("Summing") for stage in stages) // 2
        print(f"| {models} | {count} | {' | '.join(seconds)} |", flush=True)


def area_by_sorting(frame):
    """The unscaled Qini the usual way: running sums over one global order."""
    from pyspark.sql import Window
    from pyspark.sql import functions as f

    so_far = Window.orderBy(f.desc("m0")).rowsBetween(Window.unboundedPreceding, 0)
    treated, outcome = f.col("t").cast("double"), f.col("y")
    n_t, n_c, y_t, y_c = (
        f.sum(term).over(so_far)
        for term in (treated, 1 - treated, outcome * treated, outcome * (1 - treated))
    )
    curve = frame.select(
        (y_t - f.coalesce(f.try_divide(y_c * n_t, n_c), f.lit(0.0))).alias("height"), (n_t + n_c).alias("x")
    )
    under, last, rows = curve.agg(f.sum("height"), f.max_by("height", "x"), f.max("x")).first()
    return (under - last / 2 - rows * last / 2) / rows**2


def spark(folder, rows):
    from spark_cluster import local_cluster

    session = local_cluster(folder, megabytes=3072)
    frame = session.read.parquet(str(write(folder, rows)))
    print(f"\n| Spark, {rows:,} rows | Full report, s | Area by sorting, s | Times quicker | Gap over se |")
    print("| --- " * 5 + "|")
    for turn in ("first", "second", "third"):
        ours, report = timed(lambda: evaluate(frame, scores="m0"))
        theirs, area = timed(lambda: area_by_sorting(frame))
        qini = report.models["m0"].qini["unscaled"]
        gap = abs(qini.value - area) / qini.se
        print(f"| {turn} run | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} | {gap:.3%} |", flush=True)
    session.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["command", "passes", "spark"])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--folder", help="where to keep the Parquet files for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            {"command": command, "passes": passes, "spark": spark}[part](
                arguments.folder or scratch, arguments.rows
            )


if __name__ == "__main__":
    main()
