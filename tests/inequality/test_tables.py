"""Grouped tables and distributions."""

import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, special, stats

from grouped_accuracy import counties, mean_error, world_bank
from qini import InputError, inequality
from qini.cli import main


def test_the_trapezoid_formula_in_any_unit_and_order():
    people, income = np.array([4, 3, 2, 1]), np.array([10, 20, 30, 40])
    a, b = np.append(0, people.cumsum()) / 10, np.append(0, income.cumsum()) / 100
    expected = np.sum((a - b)[1:-1] * (a[2:] - a[:-2]))
    report = inequality.from_groups(people, income)
    assert report.trapezoid.value == report.gini.low == pytest.approx(expected)
    for same in (
        inequality.from_groups(people[::-1] / 10, income[::-1]),
        inequality.from_groups(people, means=income / people),
    ):
        assert [same.gini.value, same.gini.high] == pytest.approx(
            [report.gini.value, report.gini.high], rel=1e-6
        )


@pytest.mark.parametrize("seed", range(12))
def test_bounds_hold_the_records_gini_and_the_estimate(seed):
    rng = np.random.default_rng(seed)
    draws = [
        rng.lognormal(0, 1.5, 500),
        rng.pareto(1.2, 500),
        rng.choice([0, 1, 1.1, 50], 500),
        rng.random(500),
    ]
    x = np.sort(draws[seed % 4])
    starts = np.append(0, np.sort(rng.choice(np.arange(1, 500), rng.integers(1, 12), replace=False)))
    limits = np.unique(x[starts])
    counts, totals = (np.bincount(np.digitize(x, limits) - 1, weights) for weights in (None, x))
    reports = [inequality.from_groups(np.diff(starts, append=500), np.add.reduceat(x, starts))]
    if len(limits) > 1:
        reports.append(inequality.from_brackets(limits, counts, means=np.maximum(totals / counts, limits)))
    for gini in (report.gini for report in reports):
        assert gini.low - 1e-12 <= inequality.gini(x) <= gini.high + 1e-12
        assert gini.low <= gini.value <= gini.high


def test_the_upper_bound_is_the_greatest_over_all_cuts():
    shares, means = np.array([0.1, 0.3, 0.2, 0.25, 0.15]), np.array([1, 2, 4, 5, 14.0])

    def hidden(cuts):
        x, y = means - np.append(0, cuts), cuts - means[:-1]
        return shares**2 @ np.append(x[:-1] * y / (x[:-1] + y), x[-1]) / (shares @ means)

    ranges = np.column_stack([means[:-1] + 1e-9, means[1:] - 1e-9])
    best = optimize.minimize(lambda cuts: -hidden(cuts), ranges.mean(axis=1), bounds=ranges, tol=1e-14)
    gini = inequality.from_groups(shares, means=means).gini
    assert gini.high - gini.low == pytest.approx(-best.fun, rel=1e-6)


def test_tables_that_say_little():
    assert inequality.from_groups([1, 1, 1], [5, 5, 5]).gini.high == pytest.approx(0)
    assert "one group" in inequality.from_groups([10], [50]).gini.reason
    assert "zero" in inequality.from_groups([1, 1], [0, 0]).gini.reason
    assert inequality.from_groups([1, 1, 1], [-1, 2, 9]).gini.high is None
    assert inequality.from_brackets([0, 10, 20], [5, 3, 1], overall_mean=11).gini.low is None


def test_brackets_of_an_even_spread():
    for known in ({}, {"means": [5, 15, None]}):
        assert inequality.from_brackets([0, 10, 20], [1, 1, 0], **known).gini.value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("tables", "argument", "target"),
    [(world_bank, 10, 0.0007), (world_bank, 5, 0.0015), (counties, True, 0.0035)],
)
def test_published_ginis(shared, tables, argument, target):
    published, reports = tables(shared / "inequality", argument, every=13)
    assert mean_error(published, [report.gini for report in reports]) <= target


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: inequality.from_groups([1, 2]), "either income"),
        (lambda: inequality.from_groups([0.2, 0.6, 1], [0.05, 0.3, 1]), "running shares"),
        (lambda: inequality.from_groups([1, -2], [1, 1]), "population has a negative value in row 2"),
        (lambda: inequality.from_groups([1, 0], [1, 1]), "income has an amount but no population in row 2"),
        (lambda: inequality.from_brackets([0, 5, 5], [1, 1, 1]), "a different limit"),
        (lambda: inequality.from_brackets([0, 5], [0, 0]), "counts is zero in every row"),
        (
            lambda: inequality.from_brackets([0, 5], [1, 1], means=[6, 9]),
            "means has a value outside its bracket",
        ),
        (
            lambda: inequality.from_brackets([0, 5000], [1, 1], overall_mean=6),
            "at least 2,500. Check its unit",
        ),
        (lambda: inequality.from_distribution(stats.norm()), "reaches down to -inf"),
        (lambda: inequality.from_distribution(stats.poisson(3)), "continuous"),
        (lambda: inequality.from_distribution(stats.gamma), "needs its parameters"),
        (lambda: inequality.from_distribution(stats.gamma([1, 2])), "one valid value"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


CLOSED_FORMS = [
    *(
        (stats.pareto, {"b": b}, 1 / (2 * b - 1), lambda p, b=b: 1 - (1 - p) ** (1 - 1 / b))
        for b in (1.05, 1.5, 8)
    ),
    *(
        (stats.lognorm, {"s": s}, math.erf(s / 2), lambda p, s=s: special.ndtr(special.ndtri(p) - s))
        for s in (0.01, 1, 5)
    ),
    *(
        (
            stats.gamma,
            {"a": a},
            special.poch(a + 1, -0.5) / math.pi**0.5,
            lambda p, a=a: special.gammainc(a + 1, special.gammaincinv(a, p)),
        )
        for a in (0.05, 2, 300)
    ),
    *(
        (
            stats.weibull_min,
            {"c": c},
            1 - 2 ** (-1 / c),
            lambda p, c=c: special.gammainc(1 + 1 / c, -np.log1p(-p)),
        )
        for c in (0.2, 4)
    ),
    (stats.uniform, {}, 1 / 3, np.square),
]


@pytest.mark.parametrize("interface", ["old", "new"])
@pytest.mark.parametrize(("family", "shape", "gini", "lorenz"), CLOSED_FORMS)
def test_distributions(interface, family, shape, gini, lorenz):
    distribution = (
        family(**shape, scale=1e6) if interface == "old" else stats.make_distribution(family)(**shape) * 1e-3
    )
    report = inequality.from_distribution(distribution)
    assert report.gini.value == pytest.approx(gini, abs=1e-9)
    assert report.lorenz.y == pytest.approx([*lorenz(report.lorenz.x[:-1]), 1], abs=1e-9)
    assert report.lorenz_at(0.9999) == pytest.approx(lorenz(0.9999), abs=1e-9)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.pareto(1),
        stats.pareto(0.5),
        stats.halfcauchy,
        stats.burr12(2, 0.4),
        stats.fisk(0.9),
        stats.levy(),
    ],
)
def test_an_infinite_mean_is_undefined(distribution):
    result = inequality.from_distribution(distribution).to_dict()
    assert result["gini"] == {"value": None, "reason": "the distribution's mean is infinite"}


def test_groups_are_equal_unless_told_and_their_numbers_are_not_sizes():
    shares = [6.5, 11, 15.5, 22, 45]
    assert inequality.from_groups(income=shares).gini == inequality.from_groups([7] * 5, shares).gini
    with pytest.raises(InputError, match="as the groups' numbers do"):
        inequality.from_groups(pd.Series([1, 2, 3, 4, 5], name="Quintile"), shares)
    with pytest.raises(InputError, match="running shares"):
        inequality.from_groups(income=np.cumsum(shares))


def trapezoid(sizes, totals):
    """Of groups in rising order."""
    people, held = (np.append(0, np.cumsum(own)) / np.sum(own) for own in (sizes, totals))
    return 1 - 2 * np.trapezoid(held, people)


QUINTILES = [3.1, 8.3, 14.1, 22.6, 51.9]


@pytest.mark.parametrize(
    ("sizes", "shares", "row"),
    [
        (None, [*QUINTILES, 22.0], 6),
        (None, [22.0, *QUINTILES[::-1]], 1),
        (None, np.array([*QUINTILES, 22.0, 9.5]) / 100, 6),
        (None, [1.0, *QUINTILES, 35.0], 7),
        (None, [3, 8, 14, 23, 51, 22], 6),
        ([20, 20, 20, 20, 20, 5], [*QUINTILES, 22.0], 6),
        ([25_717, 25_716, 25_716, 25_716, 25_716, 6_429], [*QUINTILES, 22.0], 6),
        ([40, 30, 20, 10, 1], [12, 23, 30, 35, 12], 5),
    ],
)
def test_a_top_group_inside_another_is_refused_unless_overruled(sizes, shares, row):
    with pytest.raises(InputError, match=f"row {row} seems to be a part of another group"):
        inequality.from_groups(sizes, shares)
    assert inequality.from_groups(sizes, shares, as_given=True).rows == len(shares)


@pytest.mark.parametrize(
    ("sizes", "totals"),
    [
        ([1, 2, 3, 4, 5], [2, 6, 12, 24, 56]),
        (pd.Series([1, 2, 3, 4, 5], name="group size"), [2, 6, 12, 24, 56]),
        ([1] * 5, [1, 2, 3, 4, 10]),
        ([1] * 5, [3.73, 9.39, 14.72, 22.23, 49.93]),
        ([1] * 5, [10, 20, 30, 40, 50]),
        ([1] * 5, [10, 20, 30, 40, 100]),
        ([1] * 5, [20, 40, 60, 80, 100]),
        ([1] * 5, [5, 10, 20, 30, 40]),
        ([20, 20, 20, 20, 15, 5], [3.1, 8.3, 14.1, 22.6, 29.9, 22.0]),
    ],
)
def test_a_coincidence_is_not_taken_for_a_mistake(sizes, totals):
    assert inequality.from_groups(sizes, totals).trapezoid.value == pytest.approx(trapezoid(sizes, totals))


def test_the_command_can_overrule_a_guess(tmp_path):
    path = tmp_path / "table.csv"
    pd.DataFrame({"decile": [1, 2, 3, 4, 5], "total": [2, 6, 12, 24, 70]}).to_csv(path, index=False)
    words = ["inequality", str(path), "--population=decile", "--income=total"]
    assert "--as-given" in CliRunner().invoke(main, words).stderr
    expected = trapezoid([1, 2, 3, 4, 5], [2, 6, 12, 24, 70])
    assert f"trapezoid value is {expected:.4f}" in CliRunner().invoke(main, [*words, "--as-given"]).stdout


def test_a_negative_share_gives_only_a_lower_bound():
    shares = [-2, 1, 5, 14, 82]
    words = str(inequality.from_groups(income=shares))
    assert words.startswith(f"The Gini is at least {trapezoid([1] * 5, shares):.4f}.")


@pytest.mark.parametrize(
    ("distribution", "gini"),
    [
        (stats.exp(stats.Normal()), math.erf(0.5)),
        (stats.truncate(stats.Normal(), 0), math.sqrt(2) - 1),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=2), 1 / 5),
    ],
)
def test_transformed_distributions(distribution, gini):
    assert inequality.from_distribution(distribution).gini.value == pytest.approx(gini, abs=1e-9)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="SciPy's new interface has no discrete ones yet")
def test_a_discrete_distribution_of_the_new_interface_is_refused():
    with pytest.raises(InputError, match="must be continuous"):
        inequality.from_distribution(stats.Binomial(n=10, p=0.3))
