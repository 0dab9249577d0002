"""Run by speed.py."""

import numpy as np
import pandas as pd
from inequality.gini import Gini
from quantecon import gini_coefficient

from qini import inequality
from timing import command, compare, header


def survey(rows):
    rng = np.random.default_rng(rows)
    household = np.sort(rng.integers(rows * 2 // 5, size=rows))
    columns = {"x": rng.lognormal(10, 0.8, rows), "w": rng.uniform(50, 900, rows)}
    return columns | {"home": household, "region": household % 40, "group": rng.integers(10, size=rows)}


def gini(label, values):
    peers = {"PySAL": lambda: Gini(values).g}
    if len(values) <= 10**5:  # its time grows with the square of the rows
        gini_coefficient(values[:10])  # compiles
        peers["quantecon"] = lambda: gini_coefficient(values)
    compare(label, lambda: inequality.gini(values), peers, values, rounds=3 if len(values) == 10**5 else None)


def run(sizes):
    header("inequality.gini")
    for rows in sizes:
        gini("lognormal", survey(rows)["x"])
    gini("whole numbers", survey(10**6)["x"].astype(int))
    for rows in sizes[2:]:
        x, w, *_ = survey(rows).values()
        compare("weights", lambda x=x, w=w: inequality.gini(x, weight=w), {}, x)

    header("inequality.evaluate")
    design = {"weight": "w", "strata": "region", "cluster": "home"}
    reports = [(rows, "survey design", design) for rows in sizes[2:]]
    for rows, label, options in [
        *reports,
        (10**6, "plain", {}),
        (10**6, "design, 10 groups", design | {"by": "group"}),
    ]:
        data = pd.DataFrame(survey(rows))
        compare(
            label, lambda d=data, o=options: inequality.evaluate(d, value="x", **o), {}, data["x"].to_numpy()
        )
    command(
        "inequality", "eusilc.csv", "--value eq_income --weight weight --strata region --cluster household_id"
    )
