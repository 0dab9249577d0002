"""Records: against brute force, numerical derivatives and closed forms."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import brute
from qini import InputError, UndefinedWarning, inequality

MEASURES = [
    "gini",
    "theil",
    "mean_log_deviation",
    "generalized_entropy",
    "atkinson",
    "hoover",
    "palma",
    "s80_s20",
]


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    wage, rent = rng.lognormal(0, 0.7, (2, 90)).round(1) + 0.1
    return {
        "income": wage + rent,
        "wage": wage,
        "w": rng.uniform(0.5, 2, 90),
        "region": np.arange(90) % 3,
        "home": np.arange(90) // 9,  # numbered afresh in each region
        "sex": rng.choice(["f", "m"], 90),
        "age": rng.integers(8, size=90),
    }


def brute_gini(x, w):
    return np.sum(np.outer(w, w) * np.abs(np.subtract.outer(x, x))) / (2 * w.sum() * (w @ x))


@pytest.mark.parametrize("seed", range(15))
def test_gini_and_its_corrections_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.integers(-3, 12, rng.integers(2, 30)), [60, 70])
    n, w = len(x), rng.random(len(x)) + 0.5
    for weight, used in ((None, np.ones(n)), (w, w)):
        plain = brute_gini(x, used)
        left_out = np.mean([brute_gini(np.delete(x, i), np.delete(used, i)) for i in range(n)])
        assert inequality.gini(x, weight=weight) == pytest.approx(plain)
        assert inequality.gini(x, weight=weight, correction="jackknife") == pytest.approx(
            n * plain - (n - 1) * left_out
        )
    assert inequality.gini(x, correction="sample") == pytest.approx(brute_gini(x, np.ones(n)) * n / (n - 1))


@pytest.mark.parametrize("rows", [4096, 5000, 10_001, 450_000])
def test_gini_of_long_columns(rows):
    values = np.random.default_rng(0).permutation(rows) + 1
    assert inequality.gini(values) == pytest.approx((rows - 1) / (3 * rows), rel=1e-12)
    assert inequality.gini(np.full(rows, 0.1)) == 0


@pytest.mark.parametrize("name", [*MEASURES, "top_share"])
def test_scale_order_and_repetition_change_nothing(survey, name):
    measure, x, counts = getattr(inequality, name), survey["income"], survey["age"]
    expected = pytest.approx(measure(np.repeat(x, counts)), rel=1e-10)
    for value_scale, weight_scale in [(1, 1), (1e300, 1e-200), (1e-300, 0.1)]:
        assert measure(x[::-1] * value_scale, weight=counts[::-1] * weight_scale) == expected


def test_rounding_does_not_put_those_at_the_mean_on_one_side():
    whole = np.array([1, 2, 3, 3, 3, 3, 6] * 3)
    errors = [
        inequality.evaluate({"x": whole * unit}, value="x").hoover.se for unit in (1, 0.1, 0.3, 0.7, 1.1)
    ]
    assert errors == pytest.approx([errors[0]] * 5)


def test_limits_at_zero_and_at_extreme_parameters():
    assert inequality.theil([0, 0, 0, 5]) == pytest.approx(math.log(4))
    assert (inequality.mean_log_deviation([0, 1]), inequality.atkinson([0, 1], epsilon=1)) == (math.inf, 1)
    x = np.array([1, 2, 3, 4, 10])
    assert inequality.atkinson(1e4 * x, epsilon=1000) == pytest.approx(1 - 5 ** (1 / 999) / 4)
    assert inequality.generalized_entropy(x, alpha=1 + 1e-12) == pytest.approx(inequality.theil(x))
    assert inequality.generalized_entropy(x, alpha=1e-12) == pytest.approx(inequality.mean_log_deviation(x))


def test_entropy():
    expected = stats.entropy([3, 1, 0, 4])
    assert inequality.entropy([3, 1, 0, 4]) == pytest.approx(expected)
    assert inequality.entropy({"a": 3, "b": 1, "c": 0, "d": 4}, normalized=True) == pytest.approx(
        expected / math.log(4)
    )
    assert inequality.entropy(["NA", "NA", "NA", "EU", "AS", "AS", "AS", "AS"]) == pytest.approx(expected)
    assert inequality.entropy(labels=[7, 8, 9], weight=[3, 1, 4], base=2) == pytest.approx(
        expected / math.log(2)
    )
    with pytest.warns(UndefinedWarning, match="only one category"):
        assert math.isnan(inequality.entropy([5], normalized=True))
    with pytest.raises(InputError, match="counts has a negative value in row 2"):
        inequality.entropy([1, -1])


def test_every_standard_error_is_that_of_its_numerical_derivative(survey):
    def estimates(weight):
        options = {"strata": "region", "cluster": "home", "by": "sex", "sources": "wage", "category": "age"}
        report = inequality.evaluate(
            survey | {"w": weight}, value="income", weight="w", rank_by="age", **options
        )
        found = [
            getattr(report, name) for name in [*MEASURES, "mean", "concentration_index", "normalized_entropy"]
        ]
        found += [*report.top_shares.values(), report.groups["f"].gini, report.comparisons[0].difference]
        found += [
            own.difference for name, own in report.comparisons[0].others.items() if "entropy" not in name
        ]
        parts = [*report.decomposition.values(), *report.sources.values()]
        return found + [estimate for part in parts for estimate in vars(part).values() if estimate]

    influences = brute.influences(lambda w: np.array([e.value for e in estimates(w)]), survey["w"])
    expected = [brute.design_se(own, survey["home"], survey["region"]) for own in influences.T]
    assert [estimate.se for estimate in estimates(survey["w"])] == pytest.approx(expected, rel=1e-5)


def test_sources_add_up_and_marginal_effects_are_derivatives(survey):
    survey["income"] += survey["w"]  # where incomes tie, the Gini has a corner and no derivative
    report = inequality.evaluate(survey, value="income", sources="wage")
    assert sum(source.contribution.value for source in report.sources.values()) == pytest.approx(
        report.gini.value
    )
    assert list(report.sources) == ["wage", "(the rest)"]
    up, down = (inequality.gini(survey["income"] + step * survey["wage"]) for step in (1e-6, -1e-6))
    assert report.sources["wage"].marginal_effect.value == pytest.approx((up - down) / 2e-6, rel=1e-6)


def test_columns_are_compared_row_by_row_and_curves_ordered():
    gross = np.random.default_rng(1).lognormal(0, 0.8, 3000)
    data = {"gross": gross, "net": gross**0.97, "euros": gross * 0.9, "cut": np.clip(gross, 0, 2) ** 2}
    pairs = {(pair.a, pair.b): pair for pair in inequality.evaluate(data, value=list(data)).comparisons}
    taxed, rescaled, crossing = (pairs["gross", other] for other in ("net", "euros", "cut"))
    assert taxed.difference.value == pytest.approx(inequality.gini(gross) - inequality.gini(data["net"]))
    assert taxed.p_value < 1e-6
    assert (taxed.dominance, taxed.dominance_in_sample) == ("b", "b")
    assert (rescaled.p_value, rescaled.dominance, rescaled.dominance_in_sample) == (1, "neither", "neither")
    assert crossing.dominance_in_sample == "cross"


def test_the_report_counts_negatives_and_says_what_they_leave_undefined():
    report = inequality.evaluate({"x": [-6, 0, 2, 9, 15, 40]}, value="x")
    assert (report.negative_values, report.zero_values) == (1, 1)
    assert report.gini.value == pytest.approx(brute_gini(np.array([-6, 0, 2, 9, 15, 40]), np.ones(6)))
    assert report.to_dict()["theil"] == {"value": None, "reason": "some values are negative"}
    assert all(words in str(report) for words in ("1 negative and 1 zero", "Corrected for the small sample"))


@pytest.mark.parametrize(
    "values",
    [
        [5],
        [0, 0, 0],
        [-3, 1, 2],
        [-9, 1, 1],
        [0.1] * 7,
        [0, 0, 0, 9],
        [1e30, 6e29, 1],
        [1e-320, 1e-30, 0],
    ],
)
def test_awkward_samples_give_a_report(values):
    data = {"x": values, "g": np.arange(len(values)) % 2}
    report = inequality.evaluate(data, value="x", by="g", sources="x", rank_by="g", category="g", alpha=-3)
    json.dumps(report.to_dict(), allow_nan=False)
    assert "nan" not in str(report)
    assert (report.gini.reason is None) == (sum(values) > 0)


def test_identifiers_in_a_file_are_text(tmp_path):
    homes = ["007", "7", "12345678901234567890", "12345678901234567891"]
    pd.DataFrame({"x": [4, 2, 3, 1], "home": homes, "area": ["NA", "NA", "EU", "EU"]}).to_csv(
        tmp_path / "a.csv"
    )
    report = inequality.evaluate(tmp_path / "a.csv", value="x", cluster="home", by="area")
    assert (report.sampling_units, list(report.groups)) == (4, ["EU", "NA"])


def test_a_file_of_one_column_is_read_but_not_its_total(tmp_path):
    path = tmp_path / "incomes.csv"
    path.write_text("income\n1\n2\n3\n4\n")
    assert inequality.evaluate(path, value="income").gini.value == pytest.approx(0.25)
    path.write_text("income\n1\n2\n3\n4\n10\n")  # So few add up by chance.
    assert inequality.evaluate(path, value="income").gini.value == pytest.approx(0.4)
    path.write_text("\n".join(map(str, ["income", *range(1, 11), 55])))
    with pytest.raises(InputError, match="holds the total of value column 'income'"):
        inequality.evaluate(path, value="income")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"strata": "region", "cluster": "region"},
            "Stratum '0' of strata column 'region' has only one cluster",
        ),
        ({"value": ["income", "wage"], "by": "sex"}, "one at a time"),
        ({"value": "sex"}, "value column 'sex' has text"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"top": 10}, "top must be"),
    ],
)
def test_bad_input(survey, options, message):
    with pytest.raises(InputError, match=message):
        inequality.evaluate(survey, **{"value": "income"} | options)


def test_a_small_group_is_not_taken_for_the_more_equal():
    data = {
        "x": np.append(np.random.default_rng(0).lognormal(size=300), [1, 1.1]),
        "g": ["a"] * 300 + ["b"] * 2,
    }
    report = inequality.evaluate(data, value="x", by="g")
    assert (report.comparisons[0].p_value, report.comparisons[0].dominance) == (1, "neither")
    assert report.groups["b"].gini.low is None


def test_the_interval_of_an_entropy_allows_for_its_bias():
    samples = (
        {"x": np.ones(2000), "k": np.random.default_rng(seed).integers(200, size=2000)} for seed in range(60)
    )
    entropies = [inequality.evaluate(data, value="x", category="k").entropy for data in samples]
    assert np.mean([entropy.low <= math.log(200) <= entropy.high for entropy in entropies]) > 0.93


def test_a_total_that_may_be_zero_bounds_nothing():
    report = inequality.evaluate({"x": np.linspace(-1, 1.05, 300)}, value="x")
    assert report.gini.value > 1
    assert report.gini.high is None


def gini_by_pairs(income, weight):
    return weight @ np.abs(income[:, None] - income) @ weight / (2 * weight.sum() * (weight @ income))


@pytest.mark.parametrize("design", [["strata", "cluster"], ["cluster"], ["strata"]], ids="+".join)
@pytest.mark.parametrize("emptied_by", ["w", "income"])
def test_emptied_units_stay_in_the_design_with_totals_of_zero(design, emptied_by):
    rng, home = np.random.default_rng(0), np.arange(150) // 5
    data = {
        "income": rng.lognormal(size=150),
        "w": rng.uniform(1, 3, 150),
        "strata": home // 6,
        "cluster": home,
    }
    is_kept = (home % 4 > 0) & (home > 4)  # The first stratum is left with one home.
    influence = brute.influences(lambda w: gini_by_pairs(data["income"], w), data["w"] * is_kept)
    expected = brute.design_se(
        influence,
        home if "cluster" in design else np.arange(150),
        data["strata"] if "strata" in design else np.zeros(150),
    )
    data[emptied_by] = np.where(is_kept, data[emptied_by], 0 if emptied_by == "w" else np.nan)
    roles = {role: role for role in design}
    report = inequality.evaluate(data, value="income", weight="w", drop_missing=True, **roles)
    assert report.gini.se == pytest.approx(expected, rel=1e-6)
    assert (report.rows, report.sampling_units) == (is_kept.sum(), 30 if "cluster" in design else 150)


def test_a_stratum_drawn_with_one_unit_is_refused_only_if_it_has_rows():
    data = {"x": [1, 2, 3, 4, 5, 6], "w": [0, 1, 1, 1, 0, 1], "region": list("abbccd")}
    with pytest.raises(InputError, match=r"Stratum 'd' .* only one row"):
        inequality.evaluate(data, value="x", weight="w", strata="region")
    report = inequality.evaluate(data | {"w": [0, 1, 1, 1, 0, 0]}, value="x", weight="w", strata="region")
    assert (report.strata, report.sampling_units) == (2, 4)


def test_one_cluster_left_among_emptied_ones_has_no_standard_error():
    data = {"x": np.arange(1, 41), "w": np.arange(40) < 20, "home": np.maximum(np.arange(40), 19)}
    assert inequality.evaluate(data, value="x", weight="w", cluster="home").gini.se is None


def test_curves_that_cross_between_the_deciles_show_no_dominance():
    # The population Ginis are 0.294 and 0.273, but the Pareto's poor have the greater share.
    middles = (np.arange(400) + 0.5) / 400
    wages = np.append(stats.pareto(2.2).ppf(middles), stats.gamma(4).ppf(middles))
    report = inequality.evaluate({"wage": wages, "job": np.repeat(["a", "b"], 400)}, value="wage", by="job")
    assert report.groups["a"].lorenz["0.2"].low > report.groups["b"].lorenz["0.2"].high
    assert report.groups["a"].gini.value > report.groups["b"].gini.value
    assert report.comparisons[0].dominance == "neither"
    assert "more equal" not in str(report)


def test_one_pauper_does_not_undo_a_dominance_and_the_words_allow_for_it():
    middles = (np.arange(1000) + 0.5) / 1000
    wages = np.concatenate([stats.lognorm(sigma).ppf(middles) for sigma in (0.4, 0.8)])
    wages[0] = 0.01
    report = inequality.evaluate({"wage": wages, "job": np.repeat(["a", "b"], 1000)}, value="wage", by="job")
    assert (report.comparisons[0].dominance, report.comparisons[0].dominance_in_sample) == ("a", "cross")
    assert "a is more equal (outside the top and bottom 1%)" in str(report)
