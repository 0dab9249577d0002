"""Measures read off a cumulative curve of ranked rows."""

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
