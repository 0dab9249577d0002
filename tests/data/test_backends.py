"""Memory and an engine answer the same questions, also ones that no report asks."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from qini import InputError, ranking
from qini.core.linearized import mean
from qini.core.moments import Statistics
from qini.core.ranked import Ranking
from qini.core.tally import Rows
from qini.data.sample import Sample
from qini.data.tables import load

ROUTES = [pd.DataFrame, lambda table: duckdb.from_df(pd.DataFrame(table))]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("cluster", [None, "home"])
def test_a_statistic_may_span_two_groups(route, cluster):
    rng = np.random.default_rng(0)
    x, group, home = rng.integers(50, size=300).astype(float), rng.integers(3, size=300), np.arange(300) // 3
    table, roles = {"x": x, "group": group, "home": home}, {"value": "x", "by": "group", "cluster": cluster}
    with load(route(table), roles, keys=lambda numbers: numbers("value")) as (given, backend_of):
        data = backend_of(Sample.checked(given))
        by = data.sample.required("by")
        rows = Rows({"y": data.amounts(data.sample.required("value"))})
        (ranked,) = data.tally([Ranking(rows, None, data.labelled(by, by.categories()[1]))])
        gap = mean(ranked.domains[0]) - mean(ranked.domains[2])
        moments = data.moments(Statistics(alone=[gap]))

    first, last = ((group == code) * (x - x[group == code].mean()) / (group == code).sum() for code in (0, 2))
    totals = np.bincount(home, first - last) if cluster else first - last
    assert moments.variance(gap).item() == pytest.approx(len(totals) * totals.var(ddof=1))
    with pytest.raises(AssertionError, match="Declare"):
        moments.variance(gap * 2)


def test_an_engine_refuses_whole_numbers_that_it_would_round_into_ties():
    table = {"y": np.arange(200) % 3 == 0, "close": 2**62 + np.arange(200), "apart": 2**54 * np.arange(200)}
    memory, engine = (route(table) for route in ROUTES)
    with pytest.raises(InputError, match="too long for an engine"):
        ranking.evaluate(engine, outcome="y", scores="close")
    found, expected = (ranking.evaluate(data, outcome="y", scores="apart") for data in (engine, memory))
    assert found.models["apart"].gini.value == pytest.approx(expected.models["apart"].gini.value)
