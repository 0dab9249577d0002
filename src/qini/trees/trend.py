"""A sparse straight-line fit to the bins. Trees alone need many rows to follow a gentle slope."""

import math
from dataclasses import dataclass

import numpy as np

from qini.core.arrays import Array, blocks
from qini.trees.binning import MISSING, MOST_BINS, Feature
from qini.trees.compiled import compiled

_FOLDS = 8
_MOST_TERMS = 48  # in each fit: those that show most on their own
_SWEEPS = 120
_WARM_UP = 20
# From few strong terms to many weak ones: the chance that a term matters, and then its variance in
# squared standard errors. The four fits are averaged.
_PRIORS = np.array([[0.05, 20], [0.15, 10], [0.5, 4], [0.9, 1.5]])


@dataclass(frozen=True)
class Trend:
    table: Array  # (feature, bin): what each bin adds
    variances: Array  # of what each feature adds
    left_out: Array  # each row's value, by a fit without its fold

    @classmethod
    def fit(
        cls, features: list[Feature], bins: Array, signal: Array, precision: Array, fold: Array, seed: int
    ) -> "Trend":
        """A row's `signal` has mean `precision` times its effect, and variance `precision`."""
        fold = fold % np.uint8(_FOLDS)
        sums = _sums_by_bin(bins, fold, signal, precision)
        shares = sums[..., 1].sum(axis=0) / precision.sum()
        owner, shapes = _terms(features, shares)
        # The last fit leaves nothing out.
        moments = _without_each(np.einsum("tb,ftb->ft", shapes, sums[..., 0][:, owner]))
        chosen = np.argsort(-np.abs(moments), axis=1, kind="stable")[:, :_MOST_TERMS]
        needed = np.unique(chosen)
        owner, shapes, moments = owner[needed], shapes[needed], moments[:, needed]
        products = _without_each(_products(bins, fold, precision, owner, shapes))

        draw = np.random.default_rng(seed)
        size = len(_PRIORS), _SWEEPS, chosen.shape[1]
        draws = draw.logistic(size=size), draw.normal(size=size)
        tables = np.zeros((_FOLDS + 1, len(features), MOST_BINS))
        for table, terms, moment, product in zip(
            tables, np.searchsorted(needed, chosen), moments, products, strict=True
        ):
            slopes = _mean_slopes(product[np.ix_(terms, terms)], moment[terms], precision.sum(), *draws)
            np.add.at(table, owner[terms], slopes[:, None] * shapes[terms])
        return cls(tables[-1], (shares * tables[-1] ** 2).sum(axis=1), look_up(tables, fold, bins))


def _terms(features: list[Feature], shares: Array) -> tuple[Array, Array]:
    """A number's rank, its being missing, and each category: their features, and standardized values."""
    owners, shapes, single = [], [], np.eye(MOST_BINS)
    for place, (feature, share) in enumerate(zip(features, shares, strict=True)):
        if feature.categories is None:
            rank = np.cumsum(share) - share / 2
            rank[MISSING] = (1 + share[MISSING]) / 2
            own = np.array([rank, single[MISSING]])
        else:
            own = single[: feature.bins]
        own = own - (own @ share)[:, None]
        spread = np.sqrt(own**2 @ share)
        own = own[spread > 1e-6] / spread[spread > 1e-6, None]
        own = own[:1] if np.count_nonzero(share) == 2 else own  # the second would mirror the first
        shapes.append(own * (share > 0))
        owners += [place] * len(own)
    return np.array(owners, np.intp), np.concatenate(shapes)


def _without_each(by_fold: Array) -> Array:
    whole = by_fold.sum(axis=0, keepdims=True)
    return np.concatenate([whole - by_fold, whole])


def _products(bins: Array, fold: Array, precision: Array, owner: Array, shapes: Array) -> Array:
    products = np.zeros((_FOLDS, len(owner), len(owner)))
    for block in blocks(len(bins)):
        _add_products(bins[block], fold[block], precision[block], owner, shapes, products)
    return products


@compiled
def _add_products(
    bins: Array, fold: Array, precision: Array, owner: Array, shapes: Array, products: Array
) -> None:
    # Not by BLAS, whose sums depend on its number of threads.
    terms = np.empty(len(owner))
    for row in range(len(bins)):
        for term in range(len(owner)):
            terms[term] = shapes[term, bins[row, owner[term]]]
        own = products[fold[row]]
        for term in range(len(owner)):
            weighted = precision[row] * terms[term]
            for other in range(len(owner)):
                own[term, other] += weighted * terms[other]


@compiled
def _sums_by_bin(bins: Array, fold: Array, signal: Array, precision: Array) -> Array:
    sums = np.zeros((_FOLDS, bins.shape[1], MOST_BINS, 2))
    for row in range(len(bins)):
        for feature in range(bins.shape[1]):
            sums[fold[row], feature, bins[row, feature], 0] += signal[row]
            sums[fold[row], feature, bins[row, feature], 1] += precision[row]
    return sums


@compiled
def _mean_slopes(products: Array, moments: Array, whole: float, logistic: Array, normal: Array) -> Array:
    """Posterior means under spike-and-slab priors, by Gibbs sampling. `whole` is a term's precision."""
    means = np.zeros(len(moments))
    for prior in range(len(_PRIORS)):
        chance, variance = _PRIORS[prior, 0], _PRIORS[prior, 1]
        slopes, unexplained = np.zeros(len(moments)), moments.copy()
        for sweep in range(_SWEEPS):
            for term in range(len(moments)):
                moment = unexplained[term] + products[term, term] * slopes[term]
                precision = products[term, term] + whole / variance
                odds = math.log(chance / (1 - chance))
                odds += (moment**2 / precision - math.log(precision * variance / whole)) / 2
                if sweep >= _WARM_UP:
                    means[term] += moment / precision / (1 + math.exp(-odds))
                slope = moment / precision + normal[prior, sweep, term] / math.sqrt(precision)
                change = slope * (logistic[prior, sweep, term] < odds) - slopes[term]
                slopes[term] += change
                for other in range(len(moments)):
                    unexplained[other] -= products[term, other] * change
    return means / (len(_PRIORS) * (_SWEEPS - _WARM_UP))


@compiled
def look_up(tables: Array, which: Array, bins: Array) -> Array:
    """Each row's sum over the features, in its own table."""
    sums = np.zeros(len(bins))
    for row in range(len(bins)):
        for feature in range(bins.shape[1]):
            sums[row] += tables[which[row], feature, bins[row, feature]]
    return sums
