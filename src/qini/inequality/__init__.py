"""Lorenz curves, the Gini and its relatives, from records, grouped tables and distributions."""

from qini.inequality.brackets import from_brackets
from qini.inequality.distributions import from_distribution
from qini.inequality.evaluation import evaluate
from qini.inequality.grouped import from_groups
from qini.inequality.metrics import (
    atkinson,
    concentration_index,
    entropy,
    generalized_entropy,
    generalized_lorenz_curve,
    gini,
    hoover,
    lorenz_curve,
    mean_log_deviation,
    palma,
    s80_s20,
    theil,
    top_share,
)
from qini.inequality.report import DistributionReport, GroupedReport, Report, Summary

__all__ = [
    "DistributionReport",
    "GroupedReport",
    "Report",
    "Summary",
    "atkinson",
    "concentration_index",
    "entropy",
    "evaluate",
    "from_brackets",
    "from_distribution",
    "from_groups",
    "generalized_entropy",
    "generalized_lorenz_curve",
    "gini",
    "hoover",
    "lorenz_curve",
    "mean_log_deviation",
    "palma",
    "s80_s20",
    "theil",
    "top_share",
]
