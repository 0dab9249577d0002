"""How well a score ranks events or amounts: AUC, Gini and KS, and their curves."""

from qini.ranking.evaluation import evaluate
from qini.ranking.metrics import (
    auc,
    gains_curve,
    gini,
    ks,
    lift_curve,
    ordered_gini,
    ordered_lorenz_curve,
    roc_curve,
)
from qini.ranking.report import Model, Report

__all__ = [
    "Model",
    "Report",
    "auc",
    "evaluate",
    "gains_curve",
    "gini",
    "ks",
    "lift_curve",
    "ordered_gini",
    "ordered_lorenz_curve",
    "roc_curve",
]
