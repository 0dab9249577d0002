"""The scorers, in scikit-learn's searches and pipelines."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from qini import InputError, ranking, trees, uplift
from qini.trees import UpliftForest, UpliftTree


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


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
def test_scorers_get_each_folds_own_treatment_and_weights(two_lines, numbers, campaign):
    (x, y, treated), weight = numbers, campaign["w"]
    scoring = {"qini": trees.qini_scorer(normalization="optimum"), "low": trees.pessimistic_qini_scorer()}
    found = cross_validate(
        two_lines.set_fit_request(treatment=True),
        x,
        y,
        cv=2,
        scoring=scoring,
        params={"treatment": treated, "sample_weight": weight},
    )
    train, test = next(KFold(2).split(x))
    columns = y[test], two_lines.fit(x[train], y[train], treated[train]).predict(x[test]), treated[test]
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


@pytest.mark.parametrize("learner", [LogisticRegression, GaussianNB])
@pytest.mark.parametrize("labels", [("no", "Yes"), ("No", "yes"), ("false", "TRUE"), (False, True)])
def test_the_gini_scorer_scores_the_event_however_its_label_sorts(campaign, learner, labels):
    x, y = np.column_stack([campaign["good"], campaign["t"]]), campaign["y"]
    words = pd.Series(np.take(labels, y))
    model = learner().fit(x, words)
    chance = model.predict_proba(x)[:, list(model.classes_).index(labels[1])]
    expected = 2 * roc_auc_score(y, chance) - 1
    assert trees.gini_scorer()(model, x, words) == pytest.approx(expected)
    assert trees.gini_scorer(normalized=False)(model, x, words) == pytest.approx(expected * (1 - y.mean()))


@pytest.mark.parametrize("labels", [(1, 0), ("good", "bad")])
def test_the_gini_scorer_takes_a_classifier_that_only_predicts_labels(campaign, labels):
    x, y = np.column_stack([campaign["good"], campaign["t"]]), campaign["y"]
    words = np.take(labels, y)
    model = VotingClassifier([("bayes", GaussianNB(priors=[0.5, 0.5]))]).fit(x, words)
    expected = 2 * roc_auc_score(y, model.predict(x) == labels[1]) - 1
    assert expected > 0.1
    assert trees.gini_scorer(positive=labels[1])(model, x, words) == pytest.approx(expected)
