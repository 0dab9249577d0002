"""A table in each engine, and the comparison of two reports."""

import os
import shutil
import sys
from importlib.util import find_spec

import duckdb
import polars as pl
import pytest

ENGINES = ["duckdb", "polars", pytest.param("spark", marks=pytest.mark.slow)]
DATABASE = duckdb.connect()  # not the default one, which hides a query that reaches for it

_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
_FOR_SMALL_TABLES = {
    "spark.sql.shuffle.partitions": 2,
    "spark.driver.extraJavaOptions": _QUICK_START,
    "spark.executor.extraJavaOptions": _QUICK_START,
}


def start_spark(folder):
    """Real PySpark on loopback, with two executors in processes of their own."""
    if find_spec("pyspark") is None or not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        reason = 'Spark needs Java 17 and pip install ".[spark]"'
        (pytest.fail if os.environ.get("QINI_NEEDS_SPARK") else pytest.skip)(reason)
    from spark_cluster import local_cluster

    os.environ["PYSPARK_PYTHON"] = sys.executable
    return local_cluster(folder, more_settings=_FOR_SMALL_TABLES)


def lazy(engine, path, spark=None):
    if engine == "duckdb":
        return DATABASE.read_parquet(str(path))
    return pl.scan_parquet(path) if engine == "polars" else spark.read.parquet(str(path))


def flattened(item, path=""):
    if isinstance(item, dict):
        return {
            key: leaf for name, own in item.items() for key, leaf in flattened(own, f"{path}.{name}").items()
        }
    if isinstance(item, list):
        return flattened(dict(enumerate(item)), path)
    return {path: item}


def differences(found, expected, tolerance=1e-7):
    found, expected = flattened(found.to_dict()), flattened(expected.to_dict())
    pairs = {key: (found.get(key, "absent"), expected.get(key, "absent")) for key in found | expected}
    return {
        key: (ours, theirs)
        for key, (ours, theirs) in pairs.items()
        if ours != (pytest.approx(theirs, rel=tolerance, abs=1e-10) if isinstance(theirs, float) else theirs)
    }
