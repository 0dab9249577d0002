"""What each plan is expected to gain: its measured gain, smoothed by a prior on the shape of gain curves.

The prior is ours, and `core.tuned` holds its weights. It says nothing of the average uplift, so treating
everyone is expected to gain what was measured. About that average, uplift follows one *shape* of unknown
amplitude, plus a random walk along each ranking, of unknown *roughness*. Each choice of these is a Gaussian
prior, so the posterior is a mixture of Gaussians in closed form. Strong evidence favours a rough walk, which
leaves the gains as measured.

Any such uplift is a sum of steps at the plans' cuts. A step at one cut adds to another plan's gain in
proportion to the people whom both treat, and the covariance C of their measured gains is in that proportion
too. So steps of heights w give the gains C w, and the log-likelihood of measured gains d is w'd - w'C w / 2.
That needs no inverse of C, which is singular where models are alike.

The algebra is that of the normal linear model with a normal prior (Gelman and others 2013, chapter 14). Let S
be the walk's standard deviations, and S C S = U L U'. Writing w = S U h, each direction h_k is independent,
with log-likelihood e_k h_k - L_k h_k² / 2 for the *evidence* e = U' S d. The gains are (S⁻¹ U) L h, which
names the *loadings*. Given a roughness r and a shape v of amplitude a, h_k has the prior N(a v_k, r²), and so
the mean

    u_k (a v_k + r² e_k),  where u_k = 1 / (1 + r² L_k) is the part that the walk leaves *unexplained*.

With the walk integrated out, a has the log-likelihood a * score - a² * information / 2, for the score Σ u v e
and the information Σ u L v². Its own normal prior is updated in the same way. The two integrals are the
marginal likelihood by which each choice is weighted.
"""

import math
from statistics import NormalDist

import numpy as np

from qini.core import tuned
from qini.core.arrays import Floats, Ints
from qini.core.inference import VarianceFunction, Z

_ROUNDING = 1e-12


class Posterior:
    """Of the plans' true gains. The first plan treats everyone, and each ranking's others rise in share."""

    def __init__(
        self, rankings: Ints, shares: Floats, gains: Floats, covariance: Floats, function: VarianceFunction
    ) -> None:
        self._shares, self._average = shares, float(gains[0])
        # With few clusters the errors are Student's, so the unit is widened as an interval would be.
        variance = float(covariance[0, 0] + function.offset[0])
        self._unit = math.sqrt(variance) * float(np.max(function[:1].quantiles())) / Z
        self._is_flat = len(shares) == 1 or covariance[0, 0] <= _ROUNDING * variance
        self.means = shares * self._average
        if self._is_flat:
            self.means = gains
            return

        # From here on a plan's gain is its excess over treating as many people at random.
        cuts, with_everyone = shares[1:], covariance[1:, 0] / variance
        self._with_average = with_everyone - cuts * covariance[0, 0] / variance
        excess = (gains[1:] - cuts * self._average) / self._unit
        # This is C, the covariance of those excesses.
        overlap = covariance[1:, 1:] / variance - np.outer(cuts, with_everyone)
        overlap -= np.outer(self._with_average, cuts)
        # Unseen responses, and a covariance from few clusters, leave each plan some noise of its own.
        unseen = function.offset[1:] / variance * (1 - cuts) + _ROUNDING
        self._variances = overlap.diagonal().clip(0) * (1 + 1 / function.df[1:]) + unseen
        np.fill_diagonal(overlap, self._variances)

        walk, shapes, shape_priors = _prior(rankings[1:], cuts, overlap)
        strengths, directions = np.linalg.eigh(overlap * walk * walk[:, None])
        # In this basis both the walk and the noise are independent from one direction to the next.
        self._strengths = strengths.clip(0)
        self._loadings = directions / walk[:, None]
        self._shapes = np.vstack(
            [self._loadings / np.sqrt(self._variances)[:, None], shapes @ self._loadings]
        )
        self._update(directions.T @ (walk * excess), shape_priors)

    def _update(self, evidence: Floats, shape_priors: Floats) -> None:
        """Apply Bayes' rule. Tables are by (roughness, shape, amplitude), or by (roughness, direction)."""
        roughness, roughness_priors = np.array(list(tuned.ROUGHNESS.items())).T
        amplitude, amplitude_priors = np.array(list(tuned.AMPLITUDES.items())).T
        self._unexplained = 1 / (1 + np.outer(roughness**2, self._strengths))  # by the walk
        self._walk_variance = roughness[:, None] ** 2 * self._unexplained
        self._walk = self._walk_variance * evidence
        of_walk = (self._walk * evidence + np.log(self._unexplained)).sum(axis=1) / 2

        score = ((self._unexplained * evidence) @ self._shapes.T)[..., None]
        information = ((self._unexplained * self._strengths) @ (self._shapes**2).T)[..., None]
        prior_variance, surprise = (tuned.AMPLITUDE_SPREAD * amplitude) ** 2, score - amplitude * information
        self._amplitude_variance = prior_variance / (1 + prior_variance * information)
        self._amplitude = amplitude + self._amplitude_variance * surprise
        of_shape = amplitude * (score + surprise) + self._amplitude_variance * surprise**2
        of_shape -= np.log1p(prior_variance * information)

        log_weights = of_shape / 2 + np.log(np.outer(shape_priors, amplitude_priors))
        log_weights += (of_walk + np.log(roughness_priors))[:, None, None]
        self._weights = np.exp(log_weights - log_weights.max())
        self._weights /= self._weights.sum()

        of_shapes = self._unexplained * ((self._weights * self._amplitude).sum(axis=2) @ self._shapes)
        heights = self._weights.sum(axis=(1, 2)) @ self._walk + of_shapes.sum(axis=0)
        self.means[1:] += self._unit * (self._loadings @ (self._strengths * heights))

    def chance_above(self, plan: int, least: float) -> float:
        """Return the chance that the plan's true gain is above `least`."""
        share = float(self._shares[plan])
        if not self._unit:
            return float(self.means[plan] > least)
        if self._is_flat or not plan:
            return NormalDist().cdf(float(self.means[plan] - least) / (self._unit * math.sqrt(share)))
        loading = self._loadings[plan - 1] * self._strengths
        of_shape = ((self._unexplained * loading) @ self._shapes.T)[..., None]
        excess = (self._walk @ loading)[:, None, None] + of_shape * self._amplitude
        variance = (self._walk_variance @ loading**2)[:, None, None]
        variance = variance + of_shape**2 * self._amplitude_variance
        # The average's error adds to that. It covaries with the excess's noise, of which the posterior keeps
        # the part `left`. That is an approximation of ours.
        left = np.minimum(variance / self._variances[plan - 1], 1)
        variance += share**2 + 2 * share * self._with_average[plan - 1] * left
        z = (excess + (share * self._average - least) / self._unit) / np.sqrt(variance.clip(_ROUNDING))
        matters = self._weights > _ROUNDING
        return min(float(self._weights[matters] @ list(map(NormalDist().cdf, z[matters].tolist()))), 1.0)


def _prior(rankings: Ints, cuts: Floats, overlap: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the walk's standard deviation at each cut, the smooth shapes' steps, and each shape's chance.

    The chances start with those of a sharp step at each cut. Each shape gives uplift a variance of 1.
    """
    members = [np.flatnonzero(rankings == ranking) for ranking in np.unique(rankings)]
    smooth_priors = np.array([tuned.LINE, *tuned.CENTRES.values()])
    walk, step_priors = np.empty((2, len(cuts)))
    shapes = np.zeros((len(members) + 1, len(smooth_priors), len(cuts)))
    for ranking, plans in enumerate(members):
        widths, z = _bands(cuts[plans])
        reach = widths[1:] + widths[:-1]
        step_priors[plans] = reach / reach.sum() / len(members)
        # The walk's clock is between the rank and the normal score, so that the ends may stray further.
        pace = np.sqrt(np.abs(np.diff(z)) * reach) + _ROUNDING
        walk[plans] = np.sqrt(pace / (pace @ (cuts[plans] * (1 - cuts[plans]))) / len(members))
        steps = -np.diff(np.vstack([z, np.tanh(z - np.array(list(tuned.CENTRES))[:, None])]))
        shapes[ranking][:, plans] = _standardized(steps, overlap[np.ix_(plans, plans)])
    shapes[-1] = _standardized(shapes.sum(axis=0), overlap)
    kinds = np.outer(
        [tuned.SHAPE_OF_ONE_RANKING / len(members)] * len(members) + [tuned.SHAPE_OF_ALL_RANKINGS],
        smooth_priors,
    )
    return walk, shapes.reshape(-1, len(cuts)), np.append(tuned.SHARP_STEP * step_priors, kinds)


def _standardized(steps: Floats, overlap: Floats) -> Floats:
    return steps / np.sqrt(((steps @ overlap) * steps).sum(axis=1, keepdims=True).clip(_ROUNDING**2))


def _bands(cuts: Floats) -> tuple[Floats, Floats]:
    """Return each band's width between rising cuts, and a standard normal's mean in it, highest first."""
    normal, widths = NormalDist(), np.diff(cuts, prepend=0, append=1)
    density = [0.0, *(normal.pdf(normal.inv_cdf(cut)) for cut in cuts.tolist()), 0.0]
    return widths, np.diff(density) / widths
