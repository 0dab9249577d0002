"""What anything that learns from an experiment is given: columns that go with an X, arms and a seed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from qini.core.arrays import Floats, Ints, Mask
from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.features import FeatureTable
from qini.data.memory import Memory
from qini.data.options import check_whole
from qini.uplift.experiment import Experiment, in_memory

NOT_ROUTED = (
    "To pass it through a Pipeline, a search or cross-validation, first call "
    "sklearn.set_config(enable_metadata_routing=True)."
)


class NamesArms(BaseEstimator):  # type: ignore[misc]
    """An estimator with options for the arms' labels. Cross-fitting clears them, as it passes 1 and 0."""

    treated: object
    control: object


def by_role(
    outcome: object, treatment: object, weight: object, propensity: object, cluster: object = None
) -> dict[str, object]:
    """Return the columns that were given."""
    for role, column in (("outcome", outcome), ("treatment", treatment)):
        if column is None:
            raise InputError(f"No {role} was given. Give X, y and treatment. {NOT_ROUTED}")
    design = {"weight": weight, "propensity": propensity, "cluster": cluster}
    given = {role: column for role, column in design.items() if column is not None}
    return {"outcome": outcome, "treatment": treatment, **given}


def check_with_features(
    columns: Mapping[str, object],
    features: Any,
    *,
    treated: object,
    control: object,
    drop_missing: bool | None = None,
) -> tuple[Experiment[Floats], Mask]:
    """Return the experiment, and a mask of the rows of X that are in it.

    Only the length and the index of X are read, since another library's estimator may take any kind.
    """
    features = FeatureTable.of(features) if isinstance(features, Mapping) else features
    if isinstance(features, FeatureTable):
        rows, index = features.rows, features.index
    else:
        rows = features.shape[0] if hasattr(features, "shape") else len(features)
        index = features.index if hasattr(features, "iloc") else None
    given = {**columns, "row": Column("X", np.arange(rows, dtype=np.uint32), index=index)}
    experiment = in_memory(given, treated=treated, control=control, drop_missing=drop_missing)
    used = np.zeros(rows, bool)
    used[experiment.data.sample.required("row").values] = True
    return experiment, used


def clusters_of(experiment: Experiment[Floats]) -> Ints | None:
    """Return the code of each row's cluster, from 0 without gaps, or None if rows were assigned singly."""
    assert isinstance(experiment.data, Memory)
    return experiment.data.clusters


def generator(name: str, seed: object) -> np.random.Generator:
    """Return a generator, given a whole number, either kind of NumPy's generators, or None for a new draw."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(check_whole(name, seed, 0, 2**64 - 1))
