"""Uplift models: which to deploy, to how many people, and how sure that is."""

from qini.uplift.evaluation import evaluate
from qini.uplift.measures import qini_coefficient, qini_curve, uplift_at, uplift_auc, uplift_curve
from qini.uplift.reference import reference_population
from qini.uplift.report import Decision, Model, Plan, Report

__all__ = [
    "Decision",
    "Model",
    "Plan",
    "Report",
    "evaluate",
    "qini_coefficient",
    "qini_curve",
    "reference_population",
    "uplift_at",
    "uplift_auc",
    "uplift_curve",
]
