"""The pessimistic Qini."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qini import UndefinedWarning, trees, uplift


@pytest.mark.parametrize("normalization", ["unscaled", "optimum"])
def test_pessimistic_qini_is_the_quantile_of_a_bootstrap_that_sorts_each_time(normalization, campaign):
    frame = pd.DataFrame(campaign).assign(home=np.arange(3000) // 100)
    draw, homes = np.random.default_rng(3), [home for _, home in frame.groupby("home")]
    samples = (pd.concat(homes[place] for place in draw.integers(30, size=30)) for _ in range(25))
    options = {"normalization": normalization}
    brute = [
        uplift.qini_coefficient(rows.y, rows.graded, rows.t, weight=rows.w, **options) for rows in samples
    ]
    options |= {"weight": frame.w, "cluster": frame.home, "resamples": 25, "seed": 3}
    assert trees.pessimistic_qini(frame.y, frame.graded, frame.t, **options) == pytest.approx(
        np.quantile(brute, 0.1)
    )


def test_pessimistic_qini_agrees_with_the_standard_error_whatever_the_row_order(campaign):
    estimate = (
        uplift.evaluate(campaign, outcome="y", treatment="t", scores="good").models["good"].qini["unscaled"]
    )
    columns = [campaign[name] for name in ("y", "good", "t")]
    low = trees.pessimistic_qini(*columns, resamples=1000)
    assert (low - estimate.value) / estimate.se == pytest.approx(stats.norm.ppf(0.1), abs=0.2)
    assert trees.pessimistic_qini(*(column[::-1] for column in columns), resamples=1000) == low


def test_pessimistic_qini_is_undefined_where_resamples_lose_an_arm():
    with pytest.warns(UndefinedWarning, match="resamples an arm has no row"):
        assert np.isnan(trees.pessimistic_qini([1, 0, 1, 0], [4, 3, 2, 1], [1, 0, 0, 0]))
