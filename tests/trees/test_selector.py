"""Choosing features."""

import numpy as np
import pandas as pd
import pytest

from qini import trees
from qini.trees import PessimisticSelector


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


def test_fit_transform_takes_the_treatment_by_position(customers):
    x, y, treated, _ = customers
    kept = trees.PessimisticSelector(max_features=2).fit_transform(x, y, treated)
    pd.testing.assert_frame_equal(kept, x[["age", "region"]])
