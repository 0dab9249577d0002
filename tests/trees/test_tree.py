from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import tree_simulation
from qini import uplift
from qini.trees import UpliftTree

UNPRUNED = {"significance": None, "holdout": 0, "max_depth": 1, "min_share": 0}


def interaction_t_squared(y, treated, side):
    design = np.column_stack([np.ones(len(y)), treated, side, treated * side])
    coefficients, (error,), *_ = np.linalg.lstsq(design, y)
    return coefficients[3] ** 2 / (error / (len(y) - 4) * np.linalg.inv(design.T @ design)[3, 3])


def amounts(seed, rows=600):
    rng = np.random.default_rng(seed)
    return rng, rng.lognormal(size=rows), (rng.random(rows) < 0.6).astype(int)


def test_t_squared_of_a_table_worked_by_hand():
    cells = [(0, 0, 200, 20), (0, 1, 300, 36), (1, 0, 100, 10), (1, 1, 400, 100)]
    side, treated, y = np.transpose([(s, t, row < k) for s, t, n, k in cells for row in range(n)])
    tree = UpliftTree(**UNPRUNED).fit({"side": side}, y, treated)
    assert tree.segments_.splits[0].t_squared == pytest.approx(996 * 0.13**2 * 48 / 133.68, rel=1e-12)
    assert tree.predict({"side": [0, 1]}) == pytest.approx([0.02, 0.15])


@pytest.mark.parametrize("seed", range(8))
def test_the_split_is_the_best_by_least_squares_with_missing_values_on_either_side(seed):
    rng, y, treated = amounts(seed)
    x = np.where(rng.random(600) < 0.25, np.nan, rng.integers(4, size=600))
    sides = [np.isnan(x), *(side for cut in range(3) for side in (x <= cut, x > cut))]
    best = max(sides, key=lambda side: interaction_t_squared(y, treated, side))
    tree = UpliftTree(**UNPRUNED).fit({"x": x}, y + 1e6, treated)
    assert tree.segments_.splits[0].t_squared == pytest.approx(interaction_t_squared(y, treated, best))
    assert len(set(zip(tree.apply({"x": x}), best, strict=True))) == 2


def test_splits_below_the_root_match_least_squares_too():
    rng, y, treated = amounts(0, 4000)
    x = pd.DataFrame(rng.integers(2, size=(4000, 3)), columns=list("abc"))
    splits = UpliftTree(**UNPRUNED | {"max_depth": 3}).fit(x, y, treated).segments_.splits
    assert len(splits) == 7
    for split in splits:
        rows = x.eval(split.within.replace(" is ", "==").replace(",", "").replace("Everyone", "a>=0"))
        side = x[split.feature][rows]
        assert split.t_squared == pytest.approx(interaction_t_squared(y[rows], treated[rows], side))


def test_a_p_value_is_the_more_cautious_statistic_times_the_tries():
    rng, y, treated = amounts(1, 2000)
    x = rng.integers(3, size=2000)
    y = y * (1 + 4 * (x == 0)) + 3 * treated * (x == 0)
    (split,) = UpliftTree(**UNPRUNED).fit({"x": x, "same": 0 * x}, y, treated).segments_.splits
    cells = [y[(treated == arm) & ((x == 0) == side)] for arm in (0, 1) for side in (0, 1)]
    gap = np.dot([1, -1, -1, 1], [cell.mean() for cell in cells])
    welch = abs(gap) / np.sqrt(sum(cell.var(ddof=1) / len(cell) for cell in cells))
    assert welch**2 < split.t_squared
    assert split.p_value == pytest.approx(2 * stats.t.sf(welch, min(map(len, cells)) - 1) * 2 * 2, rel=1e-9)


def test_the_true_segment_is_found_and_put_in_words(customers):
    x, y, treated, truth = customers
    tree = UpliftTree().fit(x, y, treated)
    first, *others = tree.segments_.segments
    assert sorted(first.conditions) == ["age is above 40", "region is East or North"]
    assert ((tree.apply(x) == 1) == (truth > 0)).all()
    assert first.share == (truth > 0).mean()
    assert first.uplift.low < 0.3 < first.uplift.high
    assert all(leaf.uplift.low < 0 < leaf.uplift.high for leaf in others)
    assert str(tree).startswith("3 segments differ in uplift.")
    assert f"1. {first.conditions[0]}, and" in str(tree)
    assert tree.segments_.to_pandas()["uplift"].tolist() == sorted(set(tree.predict(x)), reverse=True)


def test_rules_describe_exactly_the_rows_of_their_segments(customers):
    x, y, treated, _ = customers
    tree = UpliftTree(significance=None).fit(x, y + np.random.default_rng(0).normal(size=len(y)), treated)

    def holds(condition):
        name, words = condition.split(" is ")
        if name == "region":
            return x[name].isin(words.replace(" or ", ", ").split(", "))
        known = (
            words.removesuffix(" or missing").replace("above", f"{name} >").replace("at most", f"{name} <=")
        )
        known = {"missing": f"{name} < 0", "known": f"{name} > 0"}.get(known, known)
        return x.eval(known) | (x[name].isna() & words.endswith("missing"))

    assert len(tree.segments_.segments) > 10
    for segment in tree.segments_.segments:
        assert (
            np.all(list(map(holds, segment.conditions)), axis=0) == (tree.apply(x) == segment.number)
        ).all()
    assert any("missing" in segment.rule for segment in tree.segments_.segments)


@pytest.mark.parametrize("null", tree_simulation.NULLS, ids=lambda null: null.__name__)
@pytest.mark.usefixtures("shared")
def test_no_segments_are_invented(null):
    # At a true rate of 5%, more than 5 of 40 has a chance of 1.4%.
    assert sum(tree_simulation.splits(null(5000, seed)) for seed in range(40)) <= 5


@pytest.mark.usefixtures("shared")
def test_segments_chosen_from_noise_are_measured_without_bias():
    def top_uplifts(holdout):
        for seed in range(10):
            trial = tree_simulation.no_heterogeneity(6000, seed)
            tree = UpliftTree(significance=None, max_depth=2, holdout=holdout).fit(**trial)
            yield from (
                (leaf.uplift.value - 0.03) ** 2 * leaf.rows_measured for leaf in tree.segments_.segments
            )

    # Rows times an honest uplift's variance is 4 p (1 - p), which is 0.55 here.
    assert np.mean(list(top_uplifts(0.5))) < 0.9 < 2 < np.mean(list(top_uplifts(0)))


def test_without_held_out_rows_there_is_no_interval(customers):
    tree = UpliftTree(holdout=0).fit(*customers[:3])
    assert [leaf.uplift.low for leaf in tree.segments_.segments] == [None] * 3
    assert "overstated" in str(tree)


def test_variance_pruning_keeps_a_split_just_when_both_sides_are_sure_enough():
    rng, y, treated = amounts(2)
    x = rng.random(600) < 0.3
    worst = max(
        np.hypot(*(stats.sem(y[(x == side) & (treated == arm)]) for arm in (0, 1))) for side in (False, True)
    )
    for limit, segments in ((worst * 1.001, 2), (worst * 0.999, 1)):
        tree = UpliftTree(**UNPRUNED, max_standard_error=limit).fit({"x": x}, y, treated)
        assert len(tree.segments_.segments) == segments


def test_uplifts_are_weighted_means(customers):
    x, y, treated, _ = customers
    weight = np.random.default_rng(0).integers(4, size=len(y))
    tree = UpliftTree(holdout=0).fit(x, y, treated, sample_weight=weight)
    for segment in tree.segments_.segments:
        rows = np.repeat(np.arange(len(y)), weight * (tree.apply(x) == segment.number))
        assert segment.uplift.value == pytest.approx(np.polyfit(treated[rows], y[rows], 1)[0])
        assert segment.share == pytest.approx(len(rows) / weight.sum())


@pytest.mark.parametrize("clusters", [None, 6, 40])
def test_segments_have_the_interval_of_a_report_on_their_rows(clusters):
    rng = np.random.default_rng(0)
    data = {"outcome": rng.lognormal(size=600), "treatment": np.arange(600) % 2, "weight": rng.random(600)}
    data |= {"cluster": np.arange(600) % clusters} if clusters else {}
    report = uplift.evaluate(data | {"same": np.zeros(600)}, scores="same", **{role: role for role in data})
    design = {"sample_weight": data["weight"], "cluster": data.get("cluster")}
    tree = UpliftTree().fit({"same": np.zeros(600)}, data["outcome"], data["treatment"], **design)
    (everyone,) = tree.segments_.segments
    # Six clusters are too few for an interval, and its ends then come as NaN.
    estimates = everyone.uplift, report.experiment.average_uplift
    found, expected = (np.array(astuple(estimate)[:4], float) for estimate in estimates)
    assert found == pytest.approx(expected, rel=1e-9, nan_ok=True)
    assert np.isnan(found).sum() == 2 * (clusters == 6)


def test_a_category_of_many_kinds_does_not_hide_a_real_split(customers):
    x, y, treated, _ = customers
    shop = np.random.default_rng(0).integers(60, size=len(y))
    tree = UpliftTree(categorical="shop").fit(x.assign(shop=shop), y, treated)
    assert {split.feature for split in tree.segments_.splits} == {"age", "region"}


def test_a_long_list_of_categories_is_put_as_its_opposite():
    rng, y, treated = amounts(0, 4000)
    shop = rng.choice(list("abcdefghij"), 4000)
    tree = UpliftTree().fit({"shop": shop}, y + 9 * treated * np.isin(shop, ["c", "f"]), treated)
    assert [leaf.rule for leaf in tree.segments_.segments] == ["shop is c or f", "shop is not c or f"]


@pytest.mark.parametrize(
    ("words", "rule"),
    [
        ([0.0, 1.0], "1"),
        ([False, True], "true"),
        (["No", "YES"], "yes"),
        (["a b", "Cafe\u0301"], "Cafe\u0301"),
    ],
)
def test_rules_use_the_words_of_the_data(words, rule):
    rng, y, treated = amounts(0)
    member = rng.integers(2, size=600)
    tree = UpliftTree().fit({"member": np.array(words)[member]}, y + 9 * treated * member, treated)
    assert tree.segments_.segments[0].rule == f"member is {rule}"
    respelled = ["A\u00a0B", "caf\u00e9"] if words[0] == "a b" else ["false", "1"]
    assert tree.apply({"member": respelled}).tolist() == [2, 1]


def test_the_picture_and_page_show_each_segment_and_keep_names_as_text(customers):
    x, y, treated, _ = customers
    tree = UpliftTree().fit(x.rename(columns={"age": "<b>$a^$"}), y, treated)
    ax = tree.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    drawn = [line.get_xdata() for line in ax.lines if line.get_marker() == "o"]
    assert np.ravel(drawn) == pytest.approx([100 * leaf.uplift.value for leaf in tree.segments_.segments])
    page = tree.segments_.to_html()
    assert "&lt;b&gt;$a^$" in page
    assert "<b>" not in page


def with_few_non_responders(seed, extra_uplift, people=60_000):
    """Every responder is kept, and 1 in 20 of the others with a weight of 20."""
    rng = np.random.default_rng(seed)
    x, treated = rng.random((people, 6)), rng.random(people) < 0.5
    x[:, 1] = x[:, 1] > 0.5  # A flag has one cut, so it wins a search whose t squared is too small.
    y = rng.random(people) < 0.01 + treated * (0.002 + extra_uplift * (x[:, 0] > 0.5))
    kept = y | (rng.random(people) < 1 / 20)
    features = pd.DataFrame(x[kept], columns=list("abcdef"))
    return {
        "X": features,
        "y": y[kept],
        "treatment": treated[kept],
        "sample_weight": np.where(y, 1, 20)[kept],
    }


@pytest.mark.parametrize("seed", range(5))
def test_a_clear_split_is_found_when_weights_depend_on_the_outcome(seed):
    splits = UpliftTree().fit(**with_few_non_responders(seed, 0.03)).segments_.splits
    assert [split.feature for split in splits[:1]] == ["a"]


def test_no_segments_are_invented_when_weights_depend_on_the_outcome():
    trees = (UpliftTree().fit(**with_few_non_responders(seed, 0, 30_000)) for seed in range(40))
    assert sum(bool(tree.segments_.splits) for tree in trees) <= 5
