"""The Lorenz curve of the generalized beta distribution of the second kind (GB2), fitted to a table."""

from functools import partial

import numpy as np
from scipy.integrate import tanhsinh
from scipy.optimize import least_squares
from scipy.special import betainc, betaincinv

from qini.core.arrays import Floats
from qini.inequality.grouped import Classes

_MAX_POINTS = 40  # to fit: more add time and nothing else
# Parameters are the logs of 1/a, p and q - 1/a. Where a table has too few points to fix all three, a
# faint pull towards a usual shape of incomes does.
_USUAL = np.log([0.4, 1.0, 0.8])
_PULL = 1e-5
_REACH = 4.0


def hidden_inequality(people: Floats, held: Floats) -> float:
    """How much of the fitted distribution's Gini a trapezoid through these fractions of people misses."""
    used = np.linspace(1, len(people) - 2, min(len(people) - 2, _MAX_POINTS)).round().astype(int)

    def misfit(parameters: Floats) -> Floats:
        return np.append(_lorenz(parameters, people[used]) - held[used], _PULL * (parameters - _USUAL))

    fitted = least_squares(misfit, _USUAL, bounds=(_USUAL - _REACH, _USUAL + _REACH), max_nfev=60).x
    sizes = np.diff(people)
    means = np.divide(np.diff(_lorenz(fitted, people)), sizes, out=np.zeros(len(sizes)), where=sizes > 0)
    under = float(tanhsinh(partial(_lorenz, fitted), 0, 1, atol=1e-9).integral)
    return max(0.0, 1 - 2 * under - Classes.of(sizes, means).gini)


def _lorenz(parameters: Floats, people: Floats) -> Floats:
    inverse_a, p, spare = np.exp(parameters)
    q = spare + inverse_a
    # From the nearer end, where the beta variable keeps its digits.
    low, high = betaincinv(p, q, people), betaincinv(q, p, 1 - people)
    return np.where(low < high, betainc(p + inverse_a, spare, low), 1 - betainc(spare, p + inverse_a, high))
