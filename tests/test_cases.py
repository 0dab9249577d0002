"""Small inputs of the kinds that break other libraries, with exact answers."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from qini import InputError, UndefinedWarning, inequality, ranking, uplift


def delong(**columns):
    return ranking.evaluate(columns, outcome="outcome", scores="score").models["score"].gini.se


MEASURES = {
    "qini default": uplift.qini_coefficient,
    "qini zero-downlift": partial(uplift.qini_coefficient, normalization="zero_downlift"),
    "qini unscaled": partial(uplift.qini_coefficient, normalization="unscaled"),
    "2*AUC-1": lambda **columns: 2 * ranking.auc(**columns) - 1,
    "ks": ranking.ks,
    "DeLong standard error of 2*AUC-1": delong,
    "normalized gini": ranking.gini,
    "exposure-weighted lorenz gini": partial(ranking.gini, normalized=False),
    "ordered lorenz gini": lambda outcome, **columns: ranking.ordered_gini(outcome, **columns),
    "gini": lambda value, **columns: inequality.gini(value, **columns),
    "gini times n/": lambda value: inequality.gini(value, correction="sample"),
}


def columns_of(case):
    columns = {}
    for name, values in case["columns"].items():
        values = [float(value) if value in ("inf", "-inf") else value for value in values] * case.get(
            "repeat", 1
        )
        if name in case.get("dtypes", {}):
            values = np.array(values, case["dtypes"][name])
        if name in case.get("shape", {}):
            values = np.reshape(values, case["shape"][name])
        columns[name] = pd.Series(values, case["index"][name]) if "index" in case else values
    return columns


def behaves_as(expected, case):
    try:
        value = MEASURES[case["measure"].split("(")[0].strip()](**columns_of(case), **case.get("options", {}))
    except InputError as error:
        return "error_mentions" in expected and expected["error_mentions"] in str(error)
    except UndefinedWarning:
        return "undefined" in expected
    return "value" in expected and value == pytest.approx(expected["value"], rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("job", ["uplift", "rank", "lorenz"])
def test_cases(shared, job):
    cases = [case for case in json.loads((shared / "cases" / "cases.json").read_text()) if case["job"] == job]
    assert len(cases) > 20
    failed = [
        c["id"] for c in cases if not (behaves_as(c["expect"], c) or behaves_as(c.get("also_ok", {}), c))
    ]
    assert failed == []
