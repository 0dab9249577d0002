"""The core serves tallies from a database, and measures other than uplift."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from qini import uplift
from qini.core.cells import Sampling, Statistic
from qini.core.concentration import TOTAL
from qini.core.curve import area, area_gradient
from qini.core.influence import Spread, Squares
from qini.core.tally import Order, Rows, Tally, tally_blocks
from qini.uplift.heights import QINI


def test_a_group_by_gives_the_same_area_and_standard_error(campaign):
    groups = duckdb.from_df(pd.DataFrame(campaign)).aggregate(
        "-graded + 3, t, sum(w), sum(w * spend), "
        "sum(w^2), sum(w^2 * spend), sum((w * spend)^2), sum(w^3), sum(w^4)"
    )
    sums = np.zeros((7, 2, 4))
    for group, arm, *values in groups.fetchall():
        sums[:, arm, group] = values
    tally = Tally.from_groups(sums[:2])
    noise = Squares(sums[2:], Spread(0, 0, 0)).noise(area_gradient(tally, QINI)[1])

    report = uplift.evaluate(campaign, outcome="spend", treatment="t", scores="graded", weight="w")
    in_memory = report.models["graded"].qini["unscaled"]
    assert [area([tally], QINI)[0], noise.variance**0.5] == pytest.approx([in_memory.value, in_memory.se])


@pytest.mark.parametrize("outcome", ["y", "spend"])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_arm_gives_the_concentration_index(campaign, outcome, weighted):
    y, score = campaign[outcome][:300], campaign["graded"][:300]
    w = campaign["w"][:300] if weighted else np.ones(300)
    rows = Rows(
        y.astype(bool) if outcome == "y" else y, w if weighted else None, np.zeros(300, np.uint8), arms=1
    )
    pairs = np.outer(w, w) * (y[:, None] - y) * np.sign(score[:, None] - score) / (4 * w.sum() ** 2)
    assert area(tally_blocks(score, rows), TOTAL)[0] == pytest.approx(pairs.sum())

    order = Order.of(score)
    cells = Sampling(rows, None).cells(order.group_of_rows(np.flatnonzero(order.ends)), 4)
    influence = Statistic.of(*area_gradient(order.tally(rows), TOTAL), cells).of_rows(slice(None))[0]
    assert influence == pytest.approx(2 * (pairs.sum(axis=1) - w / w.sum() * pairs.sum()))
