"""Other libraries' forests behind one call: fit, and return a function that predicts.

All draw half the rows and half the features where they have such a setting. In an environment of their own:

    pip install ".[trees]" pandas causalml==0.18.0 econml==0.17.1 utboost==0.1.7 "scikit-learn==1.9.*"
"""

import numpy as np
import pandas as pd


def econml(x, y, treated, *, depth, leaf, threads, trees=100):
    from econml.grf import CausalForest

    forest = CausalForest(
        trees, max_depth=depth, min_samples_leaf=leaf, max_features=0.5, n_jobs=threads, random_state=0
    )
    forest.fit(x, treated, y)
    return lambda new: forest.predict(new).ravel()


def causalml(x, y, treated, *, depth, leaf, threads, trees=100):
    from causalml.inference.tree import UpliftRandomForestClassifier

    forest = UpliftRandomForestClassifier(
        "control",
        trees,
        max_features=x.shape[1] // 2,
        max_depth=depth,
        min_samples_leaf=leaf,
        n_jobs=threads,
        random_state=0,
    )
    forest.fit(X=x, treatment=np.where(treated, "treated", "control"), y=y)
    return lambda new: forest.predict(new).ravel()


def utboost(x, y, treated, *, depth, leaf, threads, trees=100):
    from utboost import UTBClassifier

    forest = UTBClassifier(
        ensemble_type="bagging",
        criterion="ddp",
        iterations=trees,
        max_depth=depth,
        num_leaves=2**depth,
        min_data_leaf=leaf,
        subsample=0.5,
        subsample_freq=1,
        colsample=0.5,
        n_threads=threads,
    )
    forest.fit(X=x, ti=treated, y=y)
    return lambda new: np.diff(forest.predict(new)).ravel()


def centred_econml(x, y, treated, **settings):
    """On outcomes less a cross-fitted baseline, as econml's CausalForestDML would have them."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_predict

    baseline = cross_val_predict(HistGradientBoostingRegressor(max_depth=3, random_state=0), x, y, cv=3)
    return econml(x, y - baseline, treated, **settings)


def as_numbers(frame):
    """A column for each category, and missing values below all others."""
    numbers = pd.get_dummies(frame).astype(float)
    return np.ascontiguousarray(numbers.fillna(numbers.min() - 1))


PEERS = {peer.__name__: peer for peer in (econml, causalml, utboost)}
TUNED = PEERS | {"econml": centred_econml}
