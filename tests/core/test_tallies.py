"""The core serves tallies from a database, and measures other than uplift."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from qini import uplift
from qini.core.curves import CUMULATIVE, area, area_gradient, half_mean_difference
from qini.core.linearized import mean, total
from qini.core.moments import Statistics
from qini.core.ranked import Ranking
from qini.core.tally import Tally, rows_of, tally_blocks
from qini.data.memory import Memory
from qini.data.sample import Sample
from qini.uplift.coefficients import QINI


def test_a_group_by_gives_the_same_area_and_standard_error(campaign):
    groups = duckdb.from_df(pd.DataFrame(campaign)).aggregate(
        "-graded + 3, t, sum(w), sum(w * spend), sum(w^2), sum(w^2 * spend), sum((w * spend)^2)"
    )
    sums = np.zeros((5, 2, 4))
    for group, arm, *values in groups.fetchall():
        sums[:, arm, group] = values
    value, (by_n, by_y) = area_gradient(Tally.from_groups(("n", "y"), sums[:2]), QINI)
    variance = (by_n**2 * sums[2] + 2 * by_n * by_y * sums[3] + by_y**2 * sums[4]).sum()

    report = uplift.evaluate(campaign, outcome="spend", treatment="t", scores="graded", weight="w")
    in_memory = report.models["graded"].qini["unscaled"]
    assert [value, variance**0.5] == pytest.approx([in_memory.value, in_memory.se])


@pytest.mark.parametrize("outcome", ["y", "spend"])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_arm_gives_the_concentration_index(campaign, outcome, weighted):
    y, score = campaign[outcome][:300], campaign["graded"][:300]
    w = campaign["w"][:300] if weighted else np.ones(300)
    rows = rows_of(y.astype(bool) if outcome == "y" else y, w if weighted else None)
    pairs = np.outer(w, w) * (y[:, None] - y) * np.sign(score[:, None] - score) / (4 * w.sum() ** 2)
    assert area(tally_blocks(score, rows), CUMULATIVE)[0] == pytest.approx(pairs.sum())

    data = Memory(Sample.checked({"outcome": y}))
    (ranked,) = data.tally([Ranking(rows, score)])
    statistic = half_mean_difference(ranked)
    influences = 4 * (pairs.sum(axis=1) - w / w.sum() * pairs.sum())
    powers = data.moments(Statistics(alone=[statistic])).unit_sums(statistic).powers
    assert powers.ravel() == pytest.approx(
        [(influences**power).sum() for power in (2, 3, 4)], rel=1e-9, abs=0
    )


def test_the_chain_rule_gives_a_surveys_variance_of_a_ratio(campaign):
    """The expected value is the textbook formula for clusters in strata."""
    y, w, home = campaign["spend"], campaign["w"], np.arange(len(campaign["w"])) % 40
    data = Memory(Sample.checked({"value": y, "weight": w, "cluster": home, "strata": home % 4}))
    (ranked,) = data.tally([Ranking(rows_of(y, w), campaign["good"])])
    forms = [mean(ranked), total(ranked, "y") / total(ranked, "n"), (mean(ranked) * 3 - mean(ranked)) * 0.5]
    moments = data.moments(Statistics(alone=forms))

    totals = np.bincount(home, w * (y - np.average(y, weights=w))) / w.sum()
    expected = sum(10 * totals[stratum::4].var(ddof=1) for stratum in range(4))
    assert [moments.variance(form).item() for form in forms] == pytest.approx([expected] * 3)
