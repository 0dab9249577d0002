"""What the tests of cross-fitting and the scorers share."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator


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
def two_lines():
    return TwoLines()


@pytest.fixture
def numbers(campaign):
    return np.column_stack([campaign["good"], campaign["noise"]]), campaign["y"], campaign["t"]
