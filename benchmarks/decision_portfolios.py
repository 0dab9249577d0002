"""Random campaigns whose true profits are known, by quadrature and with no help from the library."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

TRAIT = np.linspace(-5, 5, 1001)
MASS = np.exp(-(TRAIT**2) / 2) / np.exp(-(TRAIT**2) / 2).sum()


@dataclass(frozen=True)
class Problem:
    """People have a normal trait, which sets their uplift. Each score is normal, and correlates with it."""

    data: dict
    cost: float
    uplift: np.ndarray  # at each point of TRAIT
    correlations: dict

    def profit(self, model, share):
        """For each member of the audience."""
        treated = 1.0
        if share < 1:
            correlation = self.correlations[model]
            treated = ndtr((correlation * TRAIT + ndtri(share)) / np.sqrt(1 - correlation**2))
        return float(MASS @ (treated * (self.uplift - self.cost)))


def standardized(shape):
    centred = shape - MASS @ shape
    return centred / np.sqrt(MASS @ centred**2)


def place_on_grid(trait):
    return np.rint((trait.clip(-5, 5) + 5) * 100).astype(int)


FIRST_SHAPES = [TRAIT, ndtri(0.9) < TRAIT, ndtri(0.2) < TRAIT, ndtri(0.6) < TRAIT, np.exp(0.7 * TRAIT)]


def first(rows, seed):
    """Equal arms, a base rate of 13%, break-even at 2 points, and three scores with independent errors."""
    rng = np.random.default_rng([17, rows, seed])
    shape = standardized(FIRST_SHAPES[rng.integers(len(FIRST_SHAPES))].astype(float))
    spread = rng.uniform(0.005, 0.03) * (rng.random() > 0.2)
    uplift = (0.02 + rng.normal(0, 0.012) + spread * shape).clip(-0.13, 0.87)
    quality = rng.choice([0.5, 0.7, 0.85, 0.95]) * rng.permutation([1, 0.8, 0.35])
    correlations = dict(zip("abc", quality, strict=True))
    trait, treated = rng.normal(size=rows), rng.random(rows) < 0.5
    data = {name: r * trait + np.sqrt(1 - r**2) * rng.normal(size=rows) for name, r in correlations.items()}
    data |= {"t": treated, "y": rng.random(rows) < 0.13 + treated * uplift[place_on_grid(trait)]}
    return Problem(data, 0.02, uplift, correlations)


SECOND_SHAPES = [
    np.digitize(TRAIT, [-1, 0.3, 1.1]),  # a staircase
    np.where(TRAIT > 1.4, -0.5, TRAIT),  # those at the very top would have bought anyway
    np.abs(TRAIT + 0.8),  # a valley
    TRAIT.clip(-2.5, 2.5) ** 3,
    TRAIT + np.sin(3 * TRAIT),
    -np.exp(-0.8 * TRAIT.clip(-2.5)),  # a long tail of harm
]


def second(rows, seed):
    """Other shapes, base rates, arms and numbers of models. The prior was not tuned on these.

    The base rate varies with the trait, the scores share their errors, one in ten runs backwards, and a
    quarter of the outcomes are skewed amounts.
    """
    rng = np.random.default_rng([18, rows, seed])
    rate = rng.choice([0.03, 0.06, 0.25, 0.5])
    base, scale = rate * (1 + rng.uniform(-0.5, 0.5) * np.tanh(TRAIT)), np.sqrt(rate * (1 - rate))
    shape = standardized(SECOND_SHAPES[rng.integers(len(SECOND_SHAPES))].astype(float))
    cost, spread = 0.08 * scale, rng.exponential(0.07) * (rng.random() > 0.1)
    uplift = (base + cost + scale * (rng.uniform(-0.08, 0.08) + spread * shape)).clip(0, 1) - base
    models = rng.choice([1, 2, 5])
    quality = rng.uniform(0.2, 0.95, models) * np.where(rng.random(models) < 0.1, -1, 1)
    correlations = {f"model {number}": r for number, r in enumerate(quality)}
    (trait, shared), treated = rng.normal(size=(2, rows)), rng.random(rows) < rng.choice([0.2, 0.35, 0.85])
    data = {
        name: r * trait + np.sqrt(1 - r**2) * (0.6 * shared + 0.8 * rng.normal(size=rows))
        for name, r in correlations.items()
    }
    place = place_on_grid(trait)
    outcome = rng.random(rows) < base[place] + treated * uplift[place]
    if rng.random() < 0.25:
        outcome = outcome * rng.lognormal(-0.32, 0.8, rows)
    return Problem(data | {"t": treated, "y": outcome}, cost, uplift, correlations)
