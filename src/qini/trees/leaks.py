"""Features that differ between the arms. What was known before a lot was drawn does not."""

import numpy as np
from scipy.special import ndtri

from qini.trees.training import Training

_FALSE_ALARMS = 0.001  # over all features
_POOLS = 2000  # a union of independent units is a unit too, and this many show a variance well


def differ_between_arms(training: Training) -> list[bool]:
    """For each feature: whether the treated share differs in a category, or on one side of a cut."""
    features, is_treated = training.binning.features, training.is_treated
    surprise = training.weight * (is_treated - np.average(is_treated, weights=training.weight))
    pool = training.by_row(np.arange(training.units)) % _POOLS
    bar = ndtri(_FALSE_ALARMS / 2 / sum(feature.bins for feature in features)) ** 2
    found = []
    for feature, bins in zip(features, training.bins.T, strict=True):
        sums = np.bincount(pool * feature.bins + bins, surprise, _POOLS * feature.bins).reshape(_POOLS, -1)
        shares = np.bincount(bins, training.weight, feature.bins) / training.weight.sum()
        sums -= np.outer(sums.sum(axis=1), shares)
        if feature.categories is None:
            sums = sums.cumsum(axis=1)[:, np.cumsum(shares) < 1 - 1e-9]
        found.append(bool((sums.sum(axis=0) ** 2 > bar * np.square(sums).sum(axis=0)).any()))
    return found
