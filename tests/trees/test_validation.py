from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tree_simulation
from qini import InputError, UndefinedWarning, ranking, trees, uplift
from qini.trees import PessimisticSelector, UpliftForest, UpliftTree


class TwoLines(BaseEstimator):
    """Someone else's estimator."""

    def fit(self, X, y, treatment):
        self.lines_ = [
            np.linalg.lstsq(np.c_[np.ones(len(X)), X][treatment == arm], y[treatment == arm])[0]
            for arm in (0, 1)
        ]
        return self

    def predict(self, X):
        return (np.c_[np.ones(len(X)), X] @ (self.lines_[1] - self.lines_[0]))[:, None]


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.fixture
def numbers(campaign):
    return np.column_stack([campaign["good"], campaign["noise"]]), campaign["y"], campaign["t"]


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("model", [UpliftTree(), UpliftForest(n_estimators=10)], ids=["tree", "forest"])
@pytest.mark.parametrize("scoring", [trees.qini_scorer(), trees.pessimistic_qini_scorer(resamples=20)])
def test_a_search_over_a_pipeline_finds_that_the_region_is_needed(model, scoring, customers):
    x, y, treated, _ = customers
    encode = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    pipeline = make_pipeline(encode, clone(model))
    grid = {"columntransformer__onehotencoder": ["drop", OneHotEncoder()]}
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=2).fit(x, y, treatment=treated)
    assert search.best_index_ == 1


@pytest.mark.usefixtures("routing")
def test_a_search_needs_no_scorer(customers):
    x, y, treated, _ = customers
    search = GridSearchCV(UpliftTree(), {"max_depth": [1, 2]}, cv=2).fit(x, y, treatment=treated)
    assert search.best_params_ == {"max_depth": 2}
    expected = uplift.qini_coefficient(y, search.predict(x), treated, normalization="unscaled")
    assert search.score(x, y, treatment=treated) == expected


def test_a_pipeline_works_without_routing_too(numbers):
    x, y, treated = numbers
    pipeline = make_pipeline(StandardScaler(), UpliftTree()).fit(x, y, uplifttree__treatment=treated)
    assert pipeline.predict([[0.1, 0], [0.9, 0]]) == pytest.approx([0, 0.3], abs=0.07)


@pytest.mark.usefixtures("routing")
def test_scorers_get_each_folds_own_treatment_and_weights(numbers, campaign):
    (x, y, treated), weight = numbers, campaign["w"]
    scoring = {"qini": trees.qini_scorer(normalization="optimum"), "low": trees.pessimistic_qini_scorer()}
    found = cross_validate(
        TwoLines().set_fit_request(treatment=True),
        x,
        y,
        cv=2,
        scoring=scoring,
        params={"treatment": treated, "sample_weight": weight},
    )
    train, test = next(KFold(2).split(x))
    columns = y[test], TwoLines().fit(x[train], y[train], treated[train]).predict(x[test]), treated[test]
    assert found["test_qini"][0] == uplift.qini_coefficient(*columns, weight=weight[test])
    assert found["test_low"][0] == trees.pessimistic_qini(*columns, weight=weight[test])


def test_the_gini_scorer_takes_classifiers_and_regressors(numbers, campaign):
    x, y, _ = numbers
    words = np.where(y, "bought", "left")
    classifier = LogisticRegression().fit(x, words)
    expected = 2 * roc_auc_score(y, classifier.predict_proba(x)[:, 0], sample_weight=campaign["w"]) - 1
    scorer = trees.gini_scorer(positive="bought")
    assert scorer(classifier, x, words, sample_weight=campaign["w"]) == pytest.approx(expected)
    line = LinearRegression().fit(x, campaign["spend"])
    assert trees.gini_scorer()(line, x, campaign["spend"]) == ranking.gini(campaign["spend"], line.predict(x))


def test_a_scorer_without_treatment_says_how_to_route_it(numbers):
    with pytest.raises(InputError, match="enable_metadata_routing"):
        trees.qini_scorer()(UpliftTree().fit(*numbers), *numbers[:2])


def test_no_cluster_scores_itself_and_no_two_folds_score_each_other():
    cluster = np.random.default_rng(0).integers(60, size=900)
    seen = []

    def spy(x, y, treated):
        def predict(new):
            seen.append((set(x["cluster"]), set(new["cluster"])))
            return new["row"]

        return predict

    x = pd.DataFrame({"cluster": cluster, "row": np.arange(900.0)})
    scores = trees.cross_fit(spy, x, x["row"], cluster % 2, cluster=cluster)
    assert sorted(own for _, scored in seen for own in scored) == list(range(60))
    for taught, scored in seen:
        assert (len(taught), len(taught & scored), sum(own % 2 for own in scored)) == (24, 0, 6)
        rows = np.isin(cluster, list(scored))
        assert np.ptp(scores[rows] - x["row"][rows]) < 1e-9
    assert not any(a[0] & b[1] and b[0] & a[1] for a, b in permutations(seen, 2))


@pytest.mark.usefixtures("shared")
@pytest.mark.slow
def test_validated_qini_holds_its_level_where_plain_folds_would_not():
    # Plain folds reject 16% of the time for a linear model. At 5%, more than 17 of 200 has a chance of 1.2%.
    trials = (tree_simulation.no_heterogeneity(1500, seed) for seed in range(200))
    assert sum(trees.validated_qini(TwoLines(), **own).models["model"].p_value < 0.05 for own in trials) <= 17


def test_a_model_that_finds_nothing_gives_everyone_one_score():
    assert np.ptp(trees.cross_fit(UpliftTree(), **tree_simulation.high_baseline(3000, 0))) == 0


def test_validated_qini_compares_any_estimators_and_counts_rows_left_out(numbers, campaign):
    x, y, treated = numbers
    arm = np.where(np.arange(len(y)) % 10, np.where(treated, "mail", "none"), "call")
    arms = {"treated": "mail", "control": "none"}
    models = {
        "forest": make_pipeline(PessimisticSelector(resamples=10), UpliftForest(n_estimators=10, **arms)),
        "lines": TwoLines(),
        "response": LogisticRegression(),
        "noise": lambda *_: lambda new: new[:, 1],
    }
    report = trees.validated_qini(models, x, y, arm, weight=campaign["w"], cost=0.15, **arms)
    assert [own.p_value < 0.05 for own in report.models.values()] == [True, True, True, False]
    assert (report.decision.verdict, report.rows_of_other_arms) == ("target", 300)
    scores = trees.cross_fit(TwoLines(), x, y, arm, **arms)
    assert (np.isnan(scores) == (arm == "call")).all()
    expected = uplift.qini_coefficient(y, scores, arm, weight=campaign["w"], **arms)
    assert report.models["lines"].qini["optimum"].value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": 4}, "folds must be odd"),
        ({"cost": -1}, "cost must be"),
        ({"cluster": np.arange(3000) % 4}, "only 4 clusters, too few for 5 folds"),
        ({"estimator": UpliftTree}, "Give an instance"),
        ({"estimator": make_pipeline(TwoLines())}, "set_fit_request"),
        ({"estimator": "forest"}, "must have fit and predict"),
        ({"estimator": {"outcome": UpliftTree()}}, "Give it another name"),
        ({"estimator": lambda *_: lambda new: [1]}, "one number for each row"),
    ],
)
def test_validation_refuses_what_it_cannot_do(change, message, numbers):
    given = dict(zip(["X", "y", "treatment"], numbers, strict=True), estimator=UpliftTree())
    with pytest.raises(InputError, match=message):
        trees.validated_qini(**given | change)


@pytest.mark.parametrize("normalization", ["unscaled", "optimum"])
def test_pessimistic_qini_is_the_quantile_of_a_bootstrap_that_sorts_each_time(normalization, campaign):
    frame = pd.DataFrame(campaign).assign(home=np.arange(3000) // 100)
    draw, homes = np.random.default_rng(3), [own for _, own in frame.groupby("home")]
    samples = (pd.concat(homes[place] for place in draw.integers(30, size=30)) for _ in range(25))
    options = {"normalization": normalization}
    brute = [uplift.qini_coefficient(own.y, own.graded, own.t, weight=own.w, **options) for own in samples]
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
    assert trees.pessimistic_qini(*(own[::-1] for own in columns), resamples=1000) == low


def test_pessimistic_qini_is_undefined_where_resamples_lose_an_arm():
    with pytest.warns(UndefinedWarning, match="resamples an arm has no row"):
        assert np.isnan(trees.pessimistic_qini([1, 0, 1, 0], [4, 3, 2, 1], [1, 0, 0, 0]))


def test_the_selector_keeps_true_features_and_little_noise(customers):
    x, y, treated, _ = customers
    x = x.join(pd.DataFrame(np.random.default_rng(1).random((len(y), 30))).add_prefix("noise"))
    selector = PessimisticSelector().fit(x, y, treated)
    kept = list(selector.transform(x))
    assert kept == list(selector.get_feature_names_out())
    assert kept[:2] == ["age", "region"]
    assert len(kept) <= 2 + 5
    best = PessimisticSelector(max_features=2).fit(x.to_numpy(), y, treated)
    assert (best.transform(x.to_numpy()) == x[["age", "region"]].to_numpy()).all()
    # Half the people gain 0.15 more than the others, and half are treated: 0.15 / 8 / 2.
    assert best.scores_[1] == pytest.approx(0.15 / 16, rel=0.3)


def test_the_selector_says_when_nothing_passes():
    with pytest.warns(UserWarning, match="No feature ranks by uplift"):
        selector = PessimisticSelector().fit({"a": [1] * 99, "b": [2] * 99}, [0, 1, 1] * 33, [0, 0, 1] * 33)
    assert selector.get_support().tolist() == [True, False]
