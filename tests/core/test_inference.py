"""Intervals and tests, against closed forms."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from qini.core.inference import VarianceFunction, Z, fieller_interval, holm
from qini.core.selection import critical_value, draw_errors


def function(variance, *rest, **named):
    return VarianceFunction.of(np.array([variance], float), *rest, **named)


def test_interval_reaches_the_poisson_score_bound():
    count = 7
    (estimate,) = function(count, slope=1).intervals(np.array([count]))
    assert (estimate.high - count) / estimate.high**0.5 == pytest.approx(NormalDist().inv_cdf(0.975))
    assert estimate.low == pytest.approx(count - Z * count**0.5)


@pytest.mark.parametrize(("df", "tabled"), [(1, 12.706), (2, 4.303), (10, 2.228), (60, 2.000)])
def test_few_units_take_students_quantiles(df, tabled):
    assert function(1, df=df).above().item() == pytest.approx(tabled, abs=5e-4)
    assert function(1, df=df).p_values(np.array([1.5])) == pytest.approx([stats.f.sf(1.5**2, 1, df)])


@pytest.mark.parametrize("slope", [-0.4, 0, 0.4])
@pytest.mark.parametrize("df", [5, np.inf])
def test_p_value_is_five_percent_where_an_interval_ends_at_zero(slope, df):
    top = function(2, 0.5, slope, df)
    assert top.p_values(top.below()) + top.p_values(-top.above()) == pytest.approx([0.05, 0.05])
    ratio = fieller_interval(top.below().item(), top, 9.0, function(3, 0.2), 1.1)
    assert ratio.low == pytest.approx(0, abs=1e-12)


def test_fieller_ends_solve_their_equation_or_are_absent():
    estimate = fieller_interval(3.0, function(2), 5.0, function(1.5), 0.7)
    for end in (estimate.low, estimate.high):
        assert (3 - 5 * end) ** 2 == pytest.approx(Z**2 * (2 - 2 * 0.7 * end + 1.5 * end**2))
    unbounded = fieller_interval(3.0, function(2), 2.0, function(1.5), 0.7)
    assert (unbounded.value, unbounded.low, unbounded.high) == (1.5, None, None)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_critical_value_for_independent_and_for_identical_estimates():
    sidak = NormalDist().inv_cdf(0.975 ** (1 / 20))
    assert critical_value(draw_errors(np.diag(np.arange(1.0, 21)))) == pytest.approx(sidak, abs=0.07)
    assert critical_value(draw_errors(np.ones((20, 20)))) == pytest.approx(Z, abs=0.07)
