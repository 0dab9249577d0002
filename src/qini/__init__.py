"""Measures read off a cumulative curve of ranked rows."""

from importlib import import_module
from types import ModuleType

from qini import inequality, ranking, uplift
from qini.core.errors import InputError, UndefinedWarning
from qini.core.results import Comparison, Curve, Estimate
from qini.core.version import __version__
from qini.data.file import File

__all__ = [
    "Comparison",
    "Curve",
    "Estimate",
    "File",
    "InputError",
    "UndefinedWarning",
    "__version__",
    "inequality",
    "ranking",
    "uplift",
]


def __getattr__(name: str) -> ModuleType:
    # Only when asked for: it loads scikit-learn and Numba, which are slow to import and may be absent.
    if name == "trees":
        return import_module("qini.trees")
    raise AttributeError(f"module 'qini' has no attribute {name!r}")
