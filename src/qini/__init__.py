"""Measures read off a cumulative curve of ranked rows."""

from qini import inequality, ranking, uplift
from qini.core.errors import InputError, UndefinedWarning
from qini.core.results import Comparison, Curve, Estimate
from qini.core.version import __version__

__all__ = [
    "Comparison",
    "Curve",
    "Estimate",
    "InputError",
    "UndefinedWarning",
    "__version__",
    "inequality",
    "ranking",
    "uplift",
]
