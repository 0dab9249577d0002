"""Checks of the options that estimators share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-not-found,import-untyped,unused-ignore]

from qini.core.errors import InputError
from qini.data.features import FeatureTable
from qini.data.names import find_columns
from qini.data.options import check_whole

MOST_DEPTH = 16


def generator(name: str, seed: Any) -> np.random.Generator:
    """From a whole number, NumPy's generators of either kind, or None for a new draw each time."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(check_whole(name, seed, 0, 2**64 - 1))


def thread_count(n_jobs: Any) -> int:
    if n_jobs is not None and not check_whole("n_jobs", n_jobs, -1024, 1024):
        raise InputError("n_jobs is 0. Give a number of threads, or -1 for one on each core.")
    return int(effective_n_jobs(n_jobs))


def category_places(table: FeatureTable, categorical: Any) -> set[int]:
    """Those typed as categories, and those given by name or position."""
    is_several = isinstance(categorical, Iterable) and not isinstance(categorical, str)
    return table.typed_as_categories | {
        find_columns([own], table.names, "X")[0]
        if isinstance(own, str)
        else check_whole("A position in categorical", own, 0, len(table.names) - 1)
        for own in (categorical if is_several else [] if categorical is None else [categorical])
    }
