"""One table that serves every job, and the ways in which users' tables differ from it."""

import numpy as np
import pandas as pd
import polars as pl


def plain(rows):
    rng = np.random.default_rng(rows)
    outcome, home = (rng.random(rows) < 0.1).astype(int), np.sort(rng.integers(rows * 2 // 5, size=rows))
    return {
        "y": outcome,
        "w": rng.integers(2, size=rows),
        **{name: rng.normal(0.02, 0.05, rows) for name in ("score", "b", "c")},
        "income": rng.lognormal(10, 0.8, rows),
        "revenue": outcome * rng.lognormal(3, 1, rows),
        "premium": rng.lognormal(1, 0.3, rows),
        "price": rng.lognormal(1, 0.3, rows),
        "sampling": rng.uniform(50, 900, rows),
        "chance": rng.uniform(0.45, 0.55, rows),
        "arm": rng.integers(4, size=rows),
        "home": home,
        "region": home % 10,
        "group": rng.integers(10_000, size=rows),
    }


def _ranked(change):
    return lambda table: table | {name: change(table[name]) for name in ("score", "income")}


def _as_text(series):
    def words(flags, no, yes):
        return series(np.array([no, yes], object)[flags])

    return lambda table: (
        table | {"y": words(table["y"], "no", "yes"), "w": words(table["w"], "control", "treatment")}
    )


def _as_columns(series):
    return lambda table: table | {name: series(table[name]) for name in ("y", "w", "score", "income")}


INPUTS = {
    "": dict,
    "float32": _ranked(lambda x: x.astype(np.float32)),
    "integers": _ranked(lambda x: (x / x.std() * 1000).astype(np.int32)),
    "20 values": _ranked(lambda x: x[:20][np.random.default_rng(0).integers(20, size=len(x))]),
    "sorted": _ranked(np.sort),
    "reversed": _ranked(lambda x: np.sort(x)[::-1]),
    "narrow range": _ranked(lambda x: 1 + 1e-9 * x / x.std()),
    "weights": lambda table: table | {"weight": table["sampling"]},
    "revenue": lambda table: table | {"y": table["revenue"]},
    "pandas": _as_columns(pd.Series),
    "Polars": _as_columns(pl.Series),
    "pandas text": _as_text(pd.Series),
    "Polars text": _as_text(lambda words: pl.Series(words.tolist())),
    "Python text": _as_text(np.asarray),
}
