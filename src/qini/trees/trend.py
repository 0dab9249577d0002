"""A sparse straight-line fit to the bins. Trees alone need many rows to follow a gentle slope.

It is a Bayesian linear regression of the effect on each feature's terms. Setting it beside a forest is ours.
"""

import math
from dataclasses import dataclass

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Ints, blocks
from qini.trees.binning import MAX_BINS, MISSING, Bins, Feature
from qini.trees.compiled import compiled

_FOLDS = 8
_SWEEPS, _WARM_UP = 120, 20  # These are the Gibbs sampler's sweeps in all, and those that it discards.


@dataclass(frozen=True)
class Trend:
    table: Floats  # It holds what each bin adds, as (feature, bin).
    variances: Floats  # These are of what each feature adds.
    out_of_fold: Floats  # This is each row's value by a fit without its fold.

    @classmethod
    def fit(
        cls, features: list[Feature], bins: Bins, signal: Floats, precision: Floats, fold: Bins, seed: int
    ) -> "Trend":
        """A row's `signal` has mean `precision` times its effect, and variance `precision`."""
        fold = fold % np.uint8(_FOLDS)
        sums = _sums_by_bin(bins, fold, signal, precision)
        shares = sums[..., 1].sum(axis=0) / precision.sum()
        feature_of, shapes = _terms(features, shares)
        # The last fit leaves nothing out.
        moments = _without_each(np.einsum("tb,ftb->ft", shapes, sums[..., 0][:, feature_of]))
        chosen = np.argsort(-np.abs(moments), axis=1, kind="stable")[:, : tuned.TREND_MAX_TERMS]
        needed = np.unique(chosen)
        feature_of, shapes, moments = feature_of[needed], shapes[needed], moments[:, needed]
        products = _without_each(_products(bins, fold, precision, feature_of, shapes))

        priors, rng = np.array(tuned.TREND_PRIORS), np.random.default_rng(seed)
        size = len(priors), _SWEEPS, chosen.shape[1]
        draws = rng.logistic(size=size), rng.normal(size=size)
        tables = np.zeros((_FOLDS + 1, len(features), MAX_BINS))
        for table, terms, moment, product in zip(
            tables, np.searchsorted(needed, chosen), moments, products, strict=True
        ):
            slopes = _mean_slopes(
                product[np.ix_(terms, terms)], moment[terms], precision.sum(), priors, *draws
            )
            np.add.at(table, feature_of[terms], slopes[:, None] * shapes[terms])
        return cls(tables[-1], (shares * tables[-1] ** 2).sum(axis=1), look_up(tables, fold, bins))


def _terms(features: list[Feature], shares: Floats) -> tuple[Ints, Floats]:
    """Return the feature of each term, and its standardized value in each bin.

    The terms are a number's rank, its being missing, and each category.
    """
    features_of_terms, shapes, single = [], [], np.eye(MAX_BINS)
    for place, (feature, share) in enumerate(zip(features, shares, strict=True)):
        if feature.categories is None:
            rank = np.cumsum(share) - share / 2
            rank[MISSING] = (1 + share[MISSING]) / 2
            terms = np.array([rank, single[MISSING]])
        else:
            terms = single[: feature.bins]
        terms = terms - (terms @ share)[:, None]
        deviation = np.sqrt(terms**2 @ share)
        terms = terms[deviation > 1e-6] / deviation[deviation > 1e-6, None]
        terms = terms[:1] if np.count_nonzero(share) == 2 else terms  # The second would mirror the first.
        shapes.append(terms * (share > 0))
        features_of_terms += [place] * len(terms)
    return np.array(features_of_terms, np.intp), np.concatenate(shapes)


def _without_each(by_fold: Floats) -> Floats:
    """Return the sums without each fold in turn, and then with all."""
    whole = by_fold.sum(axis=0, keepdims=True)
    return np.concatenate([whole - by_fold, whole])


def _products(bins: Bins, fold: Bins, precision: Floats, feature_of: Ints, shapes: Floats) -> Floats:
    """Return each fold's weighted sums of products of the terms: X'WX."""
    products = np.zeros((_FOLDS, len(feature_of), len(feature_of)))
    for block in blocks(len(bins)):
        _add_products(bins[block], fold[block], precision[block], feature_of, shapes, products)
    return products


@compiled
def _add_products(
    bins: Bins, fold: Bins, precision: Floats, feature_of: Ints, shapes: Floats, products: Floats
) -> None:
    # BLAS is not used, since its sums depend on its number of threads.
    terms = np.empty(len(feature_of))
    for row in range(len(bins)):
        for term in range(len(feature_of)):
            terms[term] = shapes[term, bins[row, feature_of[term]]]
        of_fold = products[fold[row]]
        for term in range(len(feature_of)):
            weighted = precision[row] * terms[term]
            for other in range(len(feature_of)):
                of_fold[term, other] += weighted * terms[other]


@compiled
def _sums_by_bin(bins: Bins, fold: Bins, signal: Floats, precision: Floats) -> Floats:
    """Return the sums of both, as (fold, feature, bin, signal or precision)."""
    sums = np.zeros((_FOLDS, bins.shape[1], MAX_BINS, 2))
    for row in range(len(bins)):
        for feature in range(bins.shape[1]):
            sums[fold[row], feature, bins[row, feature], 0] += signal[row]
            sums[fold[row], feature, bins[row, feature], 1] += precision[row]
    return sums


@compiled
def _mean_slopes(
    products: Floats, moments: Floats, whole: float, priors: Floats, logistic: Floats, normal: Floats
) -> Floats:
    """Return the slopes' posterior means under spike-and-slab priors, averaged over the priors.

    They are found by Gibbs sampling (George and McCulloch 1993). `whole` is a term's precision, and
    `logistic` and `normal` hold the random draws.
    """
    means = np.zeros(len(moments))
    for prior in range(len(priors)):
        inclusion, variance = priors[prior, 0], priors[prior, 1]
        slopes, unexplained = np.zeros(len(moments)), moments.copy()
        for sweep in range(_SWEEPS):
            for term in range(len(moments)):
                moment = unexplained[term] + products[term, term] * slopes[term]
                precision = products[term, term] + whole / variance
                odds = math.log(inclusion / (1 - inclusion))
                odds += (moment**2 / precision - math.log(precision * variance / whole)) / 2
                if sweep >= _WARM_UP:
                    means[term] += moment / precision / (1 + math.exp(-odds))
                slope = moment / precision + normal[prior, sweep, term] / math.sqrt(precision)
                change = slope * (logistic[prior, sweep, term] < odds) - slopes[term]
                slopes[term] += change
                for other in range(len(moments)):
                    unexplained[other] -= products[term, other] * change
    return means / (len(priors) * (_SWEEPS - _WARM_UP))


@compiled
def look_up(tables: Floats, which: Bins, bins: Bins) -> Floats:
    """Return each row's sum over the features, in the table that `which` names for it."""
    sums = np.zeros(len(bins))
    for row in range(len(bins)):
        for feature in range(bins.shape[1]):
            sums[row] += tables[which[row], feature, bins[row, feature]]
    return sums
