"""Features that were measured after treatment, as shown by their arms or their outcomes."""

import numpy as np
from scipy.special import ndtri

from qini.core.arrays import Array
from qini.core.tally import SortOrder, rows_of
from qini.data.features import FeatureTable
from qini.trees.binning import Feature
from qini.trees.training import Training
from qini.uplift.diagnostics import gives_away_the_outcome

_FALSE_ALARMS = 0.001  # over all features
_POOLS = 2000  # a union of independent units is a unit too, and this many show a variance well


def differ_between_arms(training: Training) -> list[bool]:
    """For each feature: whether the treated share differs in a category, or on one side of a cut."""
    features, weight, is_treated = training.binning.features, training.weight, training.is_treated
    chance = np.average(is_treated, weights=weight)
    # Where a small group happens to lack an arm, its own variance is too low. A fair lot's is not.
    lot = np.random.default_rng(0).choice([-1, 1], training.units) * np.sqrt(chance * (1 - chance))
    surprises = weight * (is_treated - chance), weight * training.by_row(lot)
    pool = training.by_row(np.arange(training.units)) % _POOLS
    bar = ndtri(_FALSE_ALARMS / 2 / sum(feature.bins for feature in features)) ** 2

    def differs(feature: Feature, bins: Array) -> bool:
        place = pool * feature.bins + bins
        sums = np.array([np.bincount(place, own, _POOLS * feature.bins) for own in surprises])
        sums = sums.reshape(2, _POOLS, feature.bins)
        shares = np.bincount(bins, weight, feature.bins) / weight.sum()
        sums -= sums.sum(axis=2, keepdims=True) * shares
        if feature.categories is None:
            sums, shares = sums.cumsum(axis=2), shares.cumsum()
        variance = np.square(sums).sum(axis=1).max(axis=0)
        return bool((sums[0].sum(axis=0) ** 2 > bar * variance)[shares < 1 - 1e-9].any())

    return list(map(differs, features, training.bins.T))


def give_away_the_outcome(training: Training, table: FeatureTable, used: Array) -> list[bool]:
    """For each feature. `used` is a mask of the table's rows that are in `training`."""
    if not training.is_binary:
        return [False] * len(table.names)
    rows = rows_of(training.value == 1, training.weight, training.is_treated.view(np.uint8))
    squares = np.bincount(rows.arm, training.weight**2)

    def key(place: int) -> Array:
        feature = training.binning.features[place]
        if feature.categories is None:  # its bins would blur a rare outcome
            return np.nan_to_num(feature.numbers(table.column(place).take(used))[training.order], nan=-np.inf)
        bins = training.bins[:, place]
        return (np.bincount(bins, training.value) / np.bincount(bins).clip(1)).take(bins)

    return [
        gives_away_the_outcome(SortOrder.of(key(own)).tally(rows), squares) for own in range(len(table.names))
    ]
