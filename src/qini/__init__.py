"""Measures read off a cumulative curve of ranked rows."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from qini.core import __version__
from qini.core.errors import InputError, UndefinedWarning
from qini.core.results import Comparison, Curve, Estimate
from qini.data import File

if TYPE_CHECKING:
    from qini import inequality, ranking, uplift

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
    # Only when asked for: importing is half of a command's time, and what trees need may be absent.
    if name in ("inequality", "ranking", "trees", "uplift"):
        return import_module(f"qini.{name}")
    raise AttributeError(f"module 'qini' has no attribute {name!r}")
