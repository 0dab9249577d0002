"""Run by speed.py."""

import numpy as np
import pandas as pd
import polars as pl
from causalml.metrics import qini_score
from libuplift.metrics import Qini_coefficient
from sklift.metrics import qini_auc_score

from qini import uplift
from timing import SCORES, command, compare, header, race


def experiment(rows, scores="normal", models=1, revenue=False):
    rng = np.random.default_rng(rows)
    outcome = (rng.random(rows) < 0.1).astype(int)
    columns = {
        "y": outcome * rng.lognormal(3, 1, rows) if revenue else outcome,
        "w": rng.integers(2, size=rows),
    }
    return columns | {f"m{model}": SCORES[scores](rng, rows) for model in range(models)}


def coefficient(rows, scores="normal", revenue=False, weighted=False):
    columns = experiment(rows, scores, revenue=revenue)
    (y, t, s), frame = columns.values(), pd.DataFrame(columns)
    weight = np.random.default_rng(0).lognormal(size=rows) if weighted else None
    peers = {"libuplift": lambda: Qini_coefficient(y, s, t, sample_weight=weight)}
    if not weighted:
        peers["causalml"] = lambda: qini_score(frame)
    if not weighted and not revenue:
        peers["scikit-uplift"] = lambda: qini_auc_score(y, s, t)
    options = {"normalization": "unscaled" if revenue else "optimum", "weight": weight}
    label = scores + ", revenue" * revenue + ", weights" * weighted
    compare(label, lambda: uplift.qini_coefficient(y, s, t, **options), peers, s)


def evaluation(rows, label, table, models=3, revenue=False, peer=False):
    columns = experiment(rows, models=models, revenue=revenue)
    data, scores = table(columns), list(columns)[2:]
    compare(
        f"{models} models, {label}",
        lambda: uplift.evaluate(data, outcome="y", treatment="w", scores=scores, cost=0.01),
        {"causalml": lambda: qini_score(data, return_ci=True)} if peer else {},
        columns["m0"],
        rounds=3,
    )


def designs(rows):
    rng = np.random.default_rng(0)
    data = experiment(rows, models=3)
    data |= {"home": np.sort(rng.integers(rows // 2, size=rows)), "store": rng.integers(50, size=rows)}
    data |= {
        "chance": rng.uniform(0.4, 0.6, rows),
        "two": rng.integers(2, size=rows),
        "four": rng.integers(4, size=rows),
    }

    def evaluate(scores=("m0", "m1", "m2"), **design):
        return lambda: uplift.evaluate(data, outcome="y", treatment="w", scores=scores, cost=0.01, **design)

    def offers(arms, count):
        menu = {
            "scores": {i + 1: f"m{i}" for i in range(count)},
            "costs": {i + 1: 1 + i / 2 for i in range(count)},
        }
        return lambda: uplift.evaluate_offers(data, outcome="y", treatment=arms, control=0, **menu)

    print(f"\n| At {rows:,} rows | ms | Beside | ms | Ratio |\n" + "| --- " * 5 + "|")
    plain, three = ("3 models", evaluate()), ("3 offers", offers("four", 3))
    for pair in [
        [("3 models, households", evaluate(cluster="home")), plain],
        [("3 models, 50 stores", evaluate(cluster="store")), plain],
        [("3 models, propensities", evaluate(propensity="chance")), plain],
        [three, ("1 offer", offers("two", 1))],
        [three, ("`evaluate`, 1 model", evaluate("m0"))],
    ]:
        (a, slow), (b, quick) = race(dict(pair), rounds=7).items()
        print(f"| {a} | {slow * 1000:.0f} | {b} | {quick * 1000:.0f} | {slow / quick:.2f} |")


def run(sizes):
    header("qini_coefficient")
    for rows in sizes:
        coefficient(rows)
    for scores in list(SCORES)[1:]:
        coefficient(10**6, scores)
    coefficient(10**6, revenue=True)
    coefficient(10**6, weighted=True)

    header("uplift.evaluate")
    is_full = 10**7 in sizes
    for rows in (1000, 10**5, 10**6):
        evaluation(rows, "pandas", pd.DataFrame, peer=is_full or rows < 10**6)
    evaluation(10**6, "Polars, revenue", pl.DataFrame, revenue=True)
    evaluation(10**5, "dict", dict, models=50)
    if is_full:
        evaluation(10**7, "dict", dict)

    designs(10**6)

    scores = " ".join(f"--score {name}" for name in ("t_learner", "s_learner", "response", "tree", "random"))
    command(
        "uplift",
        "hillstrom_scored.csv",
        f"--outcome visit --treatment treated {scores} --cost 0.10 --value 3",
    )
