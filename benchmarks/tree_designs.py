"""Simulated experiments with known uplift, on which the forest's defaults were not tuned."""

import numpy as np
import pandas as pd
from scipy.special import expit

import tuning_designs


def correlated(rng, rows):
    """Twenty normal features, neighbours correlated at 0.8. Baseline and uplift share some."""
    correlation = 0.8 ** np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
    x = rng.normal(size=(rows, 20)) @ np.linalg.cholesky(correlation).T
    baseline = 0.05 + 0.3 * expit(x[:, 3] + 0.5 * x[:, 10] - 1)
    return pd.DataFrame(x).add_prefix("x"), baseline, 0.1 * expit(1.5 * x[:, 4] - x[:, 12]) - 0.02


def categorical(rng, rows):
    """Uplift by region (12 kinds), by channel for the young, and where income is missing."""
    sizes = {"region": 12, "channel": 4, "shop": 40, "plan": 3, "device": 6}
    codes = {}
    for name, size in sizes.items():
        chances = 1 / np.sqrt(1 + np.arange(size))
        codes[name] = rng.choice(size, rows, p=chances / chances.sum())
    frame = pd.DataFrame({name: np.char.add(name, code.astype(str)) for name, code in codes.items()})
    frame["age"], frame["income"] = rng.integers(18, 80, rows), rng.lognormal(10, 0.6, rows)
    frame.loc[rng.random(rows) < 0.2, "income"] = np.nan
    frame[[f"x{place}" for place in range(5)]] = rng.normal(size=(rows, 5))
    by_region = np.array([0, 4, -2, 1, 6, 0, 3, -1, 5, 0, 2, -2]) / 100
    uplift = by_region[codes["region"]] + 0.04 * (codes["channel"] == 1) * (frame["age"] < 45)
    baseline = 0.08 + 0.05 * codes["plan"] + 0.02 * (codes["shop"] % 4)
    return frame, baseline, np.asarray(uplift + 0.03 * frame["income"].isna())


def deep(rng, rows):
    """One segment takes four conditions, and another three."""
    x = rng.random((rows, 20))
    gain = (x[:, 0] > 0.3) & (x[:, 1] > 0.4) & (x[:, 2] < 0.6) & (x[:, 3] > 0.35)
    harm = (x[:, 0] < 0.3) & (x[:, 4] > 0.5) & (x[:, 5] < 0.6)
    return pd.DataFrame(x).add_prefix("x"), 0.15 + 0.1 * x[:, 6] + 0.1 * x[:, 1], 0.18 * gain - 0.1 * harm


def crossed(rng, rows):
    """Two features matter mostly together: each alone shows little."""
    x = rng.random((rows, 20))
    uplift = 0.02 + 0.06 * np.sign(x[:, 0] - 0.42) * np.sign(x[:, 1] - 0.45)
    return pd.DataFrame(x).add_prefix("x"), 0.1 + 0.2 * x[:, 2], uplift


def diffuse(rng, rows):
    """Twelve features each add a little."""
    x = rng.normal(size=(rows, 20))
    uplift = 0.04 + 0.08 * np.tanh(x[:, :12].sum(axis=1) / 6)
    return pd.DataFrame(x).add_prefix("x"), 0.1 + 0.2 * expit(x[:, 0] - x[:, 15]), uplift


HELD_OUT = {design.__name__: design for design in (correlated, categorical, deep, crossed, diffuse)}


def make(name, rows, seed):
    """Features, who was treated, outcomes and the true uplift."""
    if name not in HELD_OUT:
        x, *rest = tuning_designs.make(name, rows, seed)
        return pd.DataFrame(x).add_prefix("x"), *rest
    rng = np.random.default_rng(seed)
    frame, baseline, uplift = HELD_OUT[name](rng, rows)
    treated = (rng.random(rows) < 0.5).astype(int)
    return frame, treated, (rng.random(rows) < baseline + treated * uplift).astype(int), uplift
