"""Ways to validate and choose anyone's uplift model. They need scikit-learn, and never Numba.

`qini.trees` exports the same names.
"""

from qini.learn.cross_fitting import cross_fit, validated_qini
from qini.learn.pessimistic import pessimistic_qini
from qini.learn.scorers import gini_scorer, pessimistic_qini_scorer, qini_scorer

__all__ = [
    "cross_fit",
    "gini_scorer",
    "pessimistic_qini",
    "pessimistic_qini_scorer",
    "qini_scorer",
    "validated_qini",
]
