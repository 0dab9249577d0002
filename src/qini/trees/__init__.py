"""Uplift trees and forests, and ways to validate and choose any uplift model. Needs the `trees` extra.

Each name is imported when it is first used, so that those of `qini.learn` do not load Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qini.learn import (
        cross_fit,
        gini_scorer,
        pessimistic_qini,
        pessimistic_qini_scorer,
        qini_scorer,
        validated_qini,
    )
    from qini.trees.fitting import FitReport, fit
    from qini.trees.forest import UpliftForest
    from qini.trees.model import Model
    from qini.trees.model_file import load, save
    from qini.trees.segments import Segment, Segments
    from qini.trees.selector import PessimisticSelector
    from qini.trees.tree import UpliftTree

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

# The names that are not here are those of `qini.learn`.
_MODULES = {
    "FitReport": "qini.trees.fitting",
    "Model": "qini.trees.model",
    "PessimisticSelector": "qini.trees.selector",
    "Segment": "qini.trees.segments",
    "Segments": "qini.trees.segments",
    "UpliftForest": "qini.trees.forest",
    "UpliftTree": "qini.trees.tree",
    "fit": "qini.trees.fitting",
    "load": "qini.trees.model_file",
    "save": "qini.trees.model_file",
}
_EXTRA = ("joblib", "llvmlite", "numba", "sklearn")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'qini.trees' has no attribute {name!r}")
    try:
        return getattr(import_module(_MODULES.get(name, "qini.learn")), name)
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _EXTRA:
            raise
        raise ModuleNotFoundError(
            f"Trees need scikit-learn and Numba, and {package} is missing. Install the extra: "
            'pip install "qini[trees]", or pip install ".[trees]" in a clone.',
            name=package,
        ) from None


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
