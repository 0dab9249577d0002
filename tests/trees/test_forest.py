import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

import tree_quality
import tuning_designs
from qini import InputError
from qini.trees import UpliftForest, UpliftTree


def small_forest(**options):
    return UpliftForest(**{"n_estimators": 20} | options)


both = pytest.mark.parametrize("make", [UpliftTree, small_forest])


@pytest.mark.usefixtures("shared")
@pytest.mark.slow
def test_the_default_forest_captures_most_of_the_best_possible_qini():
    designs = [name for name in tuning_designs.NAMES if name != "no_heterogeneity"]
    assert (
        np.mean([tree_quality.share_of_best("qini", name, seed) for name in designs for seed in range(5)])
        >= 0.82
    )


def test_predictions_are_uplifts_in_the_outcomes_unit(customers):
    x, y, treated, truth = customers
    forest = UpliftForest().fit(x, 50 * y - 7, treated)
    assert np.sqrt(np.mean((forest.predict(x) - 50 * truth) ** 2)) < 0.25 * (50 * truth).std()
    assert forest.feature_importances_[2] < 0.05
    assert forest.feature_importances_.sum() == pytest.approx(1)


def test_complexity_follows_the_data():
    rng = np.random.default_rng(0)
    x, treated, noise = rng.random((6000, 4)), rng.random(6000) < 0.5, rng.normal(size=6000)
    deep = 4.0 * (x > 0.4).all(axis=1)
    assert np.corrcoef(UpliftForest().fit(x, noise + treated * deep, treated).predict(x), deep)[0, 1] > 0.95
    flat = UpliftForest().fit(x, noise + treated, treated).predict(x)
    assert np.abs(flat - 1).mean() < 0.06  # one leaf of 50 rows would err by 0.28


def test_a_strong_baseline_does_not_drown_the_uplift():
    rng = np.random.default_rng(0)
    x, treated = rng.random((6000, 6)), rng.random(6000) < 0.5
    truth = 1.0 * (x[:, 0] > 0.5)
    y = 30 * x[:, 1] + 20 * (x[:, 2] > 0.5) * x[:, 3] + treated * truth + rng.normal(size=6000)
    assert roc_auc_score(truth, UpliftForest().fit(x, y, treated).predict(x)) > 0.985


@both
def test_propensities_undo_unequal_assignment(make):
    rng = np.random.default_rng(0)
    hidden, x = rng.random(20_000) < 0.5, rng.random((20_000, 2))
    chance = np.where(hidden, 0.8, 0.3)
    treated = rng.random(20_000) < chance
    y = 3 * hidden + treated + rng.normal(size=20_000)
    assert make().fit(x, y, treated).predict(x).mean() > 2
    assert make().fit(x, y, treated, propensity=chance).predict(x).mean() == pytest.approx(1, abs=0.1)


def test_weights_say_whose_uplift_is_wanted():
    rng = np.random.default_rng(0)
    hidden, x, treated = rng.random(8000) < 0.5, rng.random((8000, 2)), rng.random(8000) < 0.5
    y = treated * hidden * (x[:, 0] > 0.5) + rng.normal(0, 0.1, 8000)
    forest = small_forest().fit(x, y, treated, sample_weight=1 + 8 * hidden)
    assert forest.predict([[0.2, 0.5], [0.8, 0.5]]) == pytest.approx([0, 0.9], abs=0.07)


def test_clusters_keep_the_forest_from_learning_each_stores_luck():
    rng = np.random.default_rng(0)
    store = np.arange(10_000) // 50
    x, treated = rng.random((200, 5))[store], (rng.random(200) < 0.5)[store]
    y = rng.normal(size=200)[store] + rng.normal(size=10_000)
    spreads = [small_forest().fit(x, y, treated, cluster=unit).predict(x).std() for unit in (store, None)]
    assert spreads[0] < 0.15 < spreads[1]


def test_a_seed_gives_one_result_on_any_number_of_threads(customers):
    x, y, treated, _ = customers
    first, *others = (small_forest(n_jobs=n).fit(x, y, treated).predict(x) for n in (1, 2, 5))
    assert all((other == first).all() for other in others)
    assert (small_forest(random_state=1).fit(x, y, treated).predict(x) != first).any()


@both
@pytest.mark.parametrize("columns", [["age", "region", "income"], ["region"]])
def test_row_order_units_and_rows_of_weight_zero_change_nothing(make, columns, customers):
    x, y, treated, _ = customers
    x, rng = x[columns], np.random.default_rng(1)
    weight, order = rng.integers(3, size=len(y)), rng.permutation(len(y))
    y = y * rng.lognormal(size=len(y))
    expected = make().fit(x, y, treated, sample_weight=weight).predict(x)
    order = order[weight[order] > 0]
    other = make().fit(x.iloc[order], 1e28 * y[order], treated[order], sample_weight=weight[order] / 1e5)
    assert other.predict(x) / 1e28 == pytest.approx(expected, abs=1e-6)


@both
def test_every_kind_of_table_gives_one_result_and_is_left_unchanged(make, customers):
    x, y, treated, _ = customers
    before, expected = x.copy(), make().fit(x, y, treated).predict(x)
    table = pa.Table.from_pandas(x)
    kinds = [
        table,
        pl.from_arrow(table),
        x.to_dict("list"),
        x.to_numpy(),
        x.to_numpy().tolist(),
        x.convert_dtypes(),
    ]
    kinds += [x.astype({"region": "category"}), pl.from_arrow(table).cast({"region": pl.Categorical})]
    for kind in kinds:
        assert (make().fit(kind, y, treated).predict(kind) == expected).all()
    numbers = pd.get_dummies(x.fillna(0)).to_numpy(float)
    model = make().fit(sparse.csr_matrix(numbers), y, treated)
    assert (model.predict(numbers) == make().fit(numbers, y, treated).predict(numbers)).all()
    assert (pickle.loads(pickle.dumps(model)).predict(numbers) == model.predict(numbers)).all()
    pd.testing.assert_frame_equal(x, before)


@both
def test_new_rows_are_matched_by_name_and_may_hold_new_things(make, customers):
    x, y, treated, _ = customers
    model = make().fit(x, y, treated)
    respelled = x.assign(extra=1, region=" " + x["region"].str.upper()).rename(columns=str.title)
    assert (model.predict(respelled[respelled.columns[::-1]]) == model.predict(x)).all()
    new = model.predict({"age": [None, 900, 50], "region": ["Moon", None, 7], "income": [1, 1, None]})
    assert ((new > -0.05) & (new < 0.4)).all()
    assert model.predict(x[:0]).shape == (0,)


def test_codes_are_categories_when_named_or_typed_so(customers):
    x, y, treated, truth = customers
    coded = x.assign(region=x["region"].map({"North": 1, "South": 2, "East": 3, "West": 4}))
    for data, categorical in ((coded, ["region"]), (coded, 1), (coded.astype({"region": "category"}), None)):
        tree = UpliftTree(categorical=categorical).fit(data, y, treated)
        assert "region is 1 or 3" in tree.segments_.segments[0].conditions
        assert (
            (tree.apply(coded.astype({"region": float}).astype({"region": str})) == 1) == (truth > 0)
        ).all()


@both
def test_arms_may_be_named_and_others_are_not_used(make, customers):
    x, y, treated, _ = customers
    arm = np.where(np.arange(len(y)) % 5, np.where(treated, "mail", "none"), "call")
    kept = arm != "call"
    named = make(treated="mail", control="none").fit(x, y, arm)
    assert (named.predict(x) == make().fit(x[kept], y[kept], treated[kept]).predict(x)).all()


@both
@pytest.mark.parametrize(
    ("x", "y", "uplift"),
    [
        (np.arange(8.0), [0, 1, 0, 1, 0, 0, 1, 1], 0.5),
        (np.arange(400.0), [0] * 400, 0),
        (np.arange(400.0), [0, 1] * 200, 1),
        (np.full(400, np.nan), [3, 5] * 200, 2),
        ([f"id{row}" for row in range(400)], [3, 5] * 200, 2),
        (np.tile([-1.7e308, 5e-324, 0, 1.7e308, 1], 80), [3, 5] * 200, 2),
    ],
    ids=["tiny", "no response", "no noise", "all missing", "identifiers", "extremes"],
)
def test_with_nothing_to_split_on_the_prediction_is_the_average_uplift(make, x, y, uplift):
    predicted = make().fit({"x": x}, y, [0, 1] * (len(y) // 2)).predict({"x": x})
    assert predicted == pytest.approx(uplift, abs=0.3 if len(y) < 10 else 1e-9)


@both
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: {"treatment": None}, "No treatment was given.*enable_metadata_routing"),
        (lambda x: {"treatment": np.arange(4000) % 3}, "treatment has 3 arms"),
        (lambda x: {"y": [np.nan] + [1] * 3999}, "outcome has a missing value in row 1"),
        (lambda x: {"y": pd.Series(range(4000))[::-1]}, "X and outcome have different pandas indexes"),
        (lambda x: {"X": x[:10]}, "X has length 10 but outcome has length 4,000"),
        (lambda x: {"X": x["age"]}, "X is a Series of shape"),
        (lambda x: {"X": x[[]]}, "X has no columns"),
        (lambda x: {"X": x[["age", "age"]]}, "columns of the same name"),
        (lambda x: {"X": {"a": x["age"], "b": [1]}}, "'b' has length 1 but"),
        (lambda x: {"X": x.fillna(np.inf)}, "'income' has an infinite value"),
        (
            lambda x: {"X": x.assign(income=[*x["income"][1:], "?"])},
            "'income' has text such as '.' among its numbers",
        ),
        (lambda x: {"X": x.assign(wait=pd.Timedelta(1))}, "'wait' must be one column of numbers or labels"),
        (lambda x: {"y": 1e30 * x["age"]}, "outcome has a value of size .*, beyond 1e30"),
        (lambda x: {"sample_weight": -x["age"]}, "weight has a negative value"),
    ],
)
def test_bad_input_is_refused_by_name(make, change, message, customers):
    x, y, treated, _ = customers
    with pytest.raises(InputError, match=message):
        make().fit(**{"X": x, "y": y, "treatment": treated} | change(x))


@pytest.mark.parametrize(
    ("make", "option", "value"),
    [
        *((UpliftForest, *slip) for slip in [("n_estimators", 0), ("max_depth", 99), ("max_features", 3)]),
        *((UpliftForest, *slip) for slip in [("n_jobs", 0), ("random_state", -1), ("min_samples_leaf", 0.5)]),
        *((UpliftTree, *slip) for slip in [("significance", 5), ("holdout", 1), ("categorical", [9])]),
    ],
)
def test_bad_options_are_refused_by_name(make, option, value, customers):
    with pytest.raises(InputError, match=option):
        make(**{option: value}).fit(*customers[:3])


@both
def test_rows_that_do_not_fit_the_model_are_refused(make, customers):
    x, y, treated, _ = customers
    with pytest.raises(NotFittedError):
        make().predict(x)
    model = make().fit(x, y, treated)
    for new, message in [
        (x.drop(columns="age"), "no column 'age'"),
        (x.to_numpy()[:, :2], "X has 2 columns, but the model was fitted to 3"),
        (x.assign(age="old"), "'age' has text such as 'old'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(new)
