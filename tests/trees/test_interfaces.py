"""Where the trees meet scikit-learn's conventions and Numba's cache."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

from qini import trees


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


def test_fit_transform_takes_the_treatment_by_position(customers):
    x, y, treated, _ = customers
    kept = trees.PessimisticSelector(max_features=2).fit_transform(x, y, treated)
    pd.testing.assert_frame_equal(kept, x[["age", "region"]])


KERNEL = """
from qini.trees.compiled import compiled

@compiled
def twice(number):
    return 2 * number

print(twice(21), sum(twice.stats.cache_hits.values()))
"""


def test_a_truncated_cache_is_compiled_again_and_mended(tmp_path):
    (script := tmp_path / "kernel.py").write_text(KERNEL)

    def answer_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, script], env=environment, text=True).split()

    assert answer_and_hits() == ["42", "0"]
    for pattern, size in (("*.nbi", 0), ("*.nbc", 100)):
        (file,) = tmp_path.rglob(pattern)
        os.truncate(file, size)
        assert answer_and_hits() == ["42", "0"]
    assert answer_and_hits() == ["42", "1"]
