"""Amounts that are ranked by another column.

A row's influence is linear in its amount. So each row counts as a mixture of two in its bin, one at the
least amount and one at the greatest, and a bin's rows add up to just those two.
"""

from dataclasses import dataclass

import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.data.engines.bins import Tallied
from qini.data.engines.sums import Term, Terms, product


@dataclass(frozen=True)
class Mixture:
    ends: Array
    terms: tuple[Term, Term]  # a row's weight at each end
    squares: tuple[Term, Term, Term]  # of the two, and their product

    @classmethod
    def of(cls, weight: Term, amount: Expr, ends: Array) -> "Mixture":
        least, most = map(float, ends)
        upper = amount if (least, most) == (0, 1) else (amount - least) / ((most - least) or 1.0)
        terms = product(weight, 1 - upper), product(weight, upper)
        return cls(ends, terms, (product(terms[0], terms[0]), product(*terms), product(terms[1], terms[1])))

    def lead_error(self, summed: Terms, tallied: Tallied) -> float:
        """How far the order within bins can move the amounts' lead."""
        low, high, lows, both, highs = (
            np.bincount(tallied.bin, summed.read(tallied.cells, term))
            for term in (*self.terms, *self.squares)
        )
        # A row's step is its weight times its amount's distance from the mean in its bin.
        steps = (lows * high**2 - 2 * both * low * high + highs * low**2).clip(0) / (low + high) ** 2
        least, most = map(float, self.ends)
        return 2 * (most - least) * tallied.bins.order_error(steps / (low + high).sum() ** 2)
