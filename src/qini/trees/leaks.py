"""Signs that a feature was measured after treatment: it differs between arms, or gives away the outcome."""

import numpy as np
from scipy.special import ndtri

from qini.core.arrays import Floats, Mask
from qini.core.tally import SortOrder, rows_of
from qini.data.features import FeatureTable
from qini.trees.binning import Bins, Feature
from qini.trees.training import Training, variance_of_sums
from qini.uplift.diagnostics import gives_away_the_outcome

_FALSE_ALARM = 0.001  # This is the chance of naming any feature of a properly randomized experiment.
_POOLS = 2000  # A union of independent units is a unit too, and this many show a variance well.


def differ_between_arms(training: Training) -> list[bool]:
    """Return whether each feature's treated share differs in a category, or on one side of a cut.

    This is a score test of covariate balance. The assignment residuals, treatment less propensity, are summed
    in each category or up to each cut, and Bonferroni's bound allows for the number of sums. Where a small
    group happens to lack an arm its variance is too low, so it is taken to be at least what a fair coin for
    each unit gives. That floor is ours.
    """
    features, weight, is_treated = training.binning.features, training.weight, training.is_treated
    propensity = np.average(is_treated, weights=weight)
    coins = np.random.default_rng(0).choice([-1, 1], training.units) * np.sqrt(propensity * (1 - propensity))
    residuals = weight * (is_treated - propensity), weight * training.by_row(coins)
    pool = training.by_row(np.arange(training.units)) % _POOLS
    critical = ndtri(_FALSE_ALARM / 2 / sum(feature.bins for feature in features)) ** 2

    def differs(feature: Feature, bins: Bins) -> bool:
        place = pool * feature.bins + bins
        sums = np.array([np.bincount(place, terms, _POOLS * feature.bins) for terms in residuals])
        sums = sums.reshape(2, _POOLS, feature.bins)
        shares = np.bincount(bins, weight, feature.bins) / weight.sum()
        sums -= sums.sum(axis=2, keepdims=True) * shares  # The propensity was estimated from the same rows.
        if feature.categories is None:
            sums, shares = sums.cumsum(axis=2), shares.cumsum()
        observed, by_coins = sums
        variance = np.maximum(variance_of_sums(observed.T), variance_of_sums(by_coins.T))
        return bool((observed.sum(axis=0) ** 2 > critical * variance)[shares < 1 - 1e-9].any())

    return list(map(differs, features, training.bins.T))


def give_away_the_outcome(training: Training, table: FeatureTable, used: Mask) -> list[bool]:
    """Return whether each feature does. `used` marks the table's rows that are in `training`."""
    if not training.is_binary:
        return [False] * len(table.names)
    rows = rows_of(training.y == 1, training.weight, training.is_treated.view(np.uint8))
    squares = np.bincount(training.is_treated, training.weight**2).astype(float)

    def key(place: int) -> Floats:
        feature = training.binning.features[place]
        if feature.categories is None:  # Its bins would blur a rare outcome.
            return np.nan_to_num(feature.numbers(table.column(place).take(used))[training.order], nan=-np.inf)
        bins = training.bins[:, place]
        return (np.bincount(bins, training.y) / np.bincount(bins).clip(1)).take(bins)

    keys = map(key, range(len(table.names)))
    return [gives_away_the_outcome(SortOrder.of(of_rows).tally(rows), squares) for of_rows in keys]
