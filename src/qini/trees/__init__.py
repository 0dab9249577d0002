"""Uplift trees and forests, and ways to validate and choose any uplift model. Needs the `trees` extra."""

try:
    import numba  # noqa: F401
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"Trees need scikit-learn and Numba, and {error.name} is missing. Install the extra: "
        'pip install "qini[trees]", or pip install ".[trees]" in a clone.',
        name=error.name,
    ) from None

from qini.trees.fitting import FitReport, fit
from qini.trees.forest import UpliftForest
from qini.trees.model import Model
from qini.trees.model_file import load, save
from qini.trees.pessimistic import pessimistic_qini
from qini.trees.scorers import gini_scorer, pessimistic_qini_scorer, qini_scorer
from qini.trees.segments import Segment, Segments
from qini.trees.selector import PessimisticSelector
from qini.trees.tree import UpliftTree
from qini.trees.validation import cross_fit, validated_qini

__all__ = [
    "FitReport",
    "Model",
    "PessimisticSelector",
    "Segment",
    "Segments",
    "UpliftForest",
    "UpliftTree",
    "cross_fit",
    "fit",
    "gini_scorer",
    "load",
    "pessimistic_qini",
    "pessimistic_qini_scorer",
    "qini_scorer",
    "save",
    "validated_qini",
]
