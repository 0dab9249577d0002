"""A quick form of benchmarks/coverage_study.py."""

import pandas as pd
import pytest

import decision_portfolios
import decision_study
import inequality_simulation
import offers_simulation
import ranking_simulation
from uplift_simulation import Design, misses, simulate

pytestmark = pytest.mark.slow

RUNS = 500


@pytest.mark.parametrize(
    "design",
    [
        Design(2000, 0.5, 0.15),
        Design(3000, 0.5, 0.15, clusters=36, effect="flat"),
        Design(2000, 0.85, 0.01, effect="flat"),
        Design(2000, 0.85, 0.05, amounts=1, weighted=True, effect="none"),
    ],
    ids=str,
)
def test_intervals_tests_and_verdicts_keep_their_word(design):
    one_standard_error = (0.05 * 0.95 / RUNS) ** 0.5
    assert list(misses(design, simulate(design, RUNS), slack=one_standard_error)) == []


@pytest.mark.parametrize("design", [offers_simulation.DESIGNS[i] for i in (1, 4)], ids=str)
def test_intervals_of_offers_cover_with_rare_outcomes_and_few_clusters(design):
    assert offers_simulation.study(design, RUNS, slack=(0.05 * 0.95 / RUNS) ** 0.5)[1] == []


@pytest.mark.parametrize("design", [inequality_simulation.DESIGNS[i] for i in (0, 4, 9)], ids=str)
def test_intervals_of_inequality_cover(design):
    assert inequality_simulation.study(design, 400)[1] == []


@pytest.mark.parametrize("design", [ranking_simulation.DESIGNS[i] for i in (2, 4, 7)], ids=str)
def test_intervals_of_rankings_cover(design):
    assert ranking_simulation.study(design, 1000, slack=0.005)[1] == []


@pytest.mark.parametrize(
    ("portfolio", "least"), [(decision_portfolios.first, 0.71), (decision_portfolios.second, None)]
)
def test_the_action_earns_more_than_the_peak_and_pays_as_often_as_it_says(portfolio, least):
    """It needs the full study's runs: 2% of plans fall in the lowest fifth, and a handful show no spread."""
    seen = pd.DataFrame(decision_study.observe(portfolio, 5000, seed) for seed in range(1000))
    assert seen["earned"].sum() > seen["peak"].sum()
    assert (
        decision_study.portfolio_misses("", seen, least) + decision_study.calibration_misses("", seen) == []
    )
