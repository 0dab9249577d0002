"""Uplift models: which to deploy, to how many people, and how sure that is."""

from qini.uplift.evaluation import evaluate
from qini.uplift.measures import (
    autoc,
    qini_coefficient,
    qini_curve,
    rate_qini,
    toc_curve,
    uplift_at,
    uplift_auc,
    uplift_curve,
)
from qini.uplift.reference import reference_population
from qini.uplift.report import Decision, Model, Plan, Report
from qini.uplift.sizing import SampleSize, plan

__all__ = [
    "Decision",
    "Model",
    "Plan",
    "Report",
    "SampleSize",
    "autoc",
    "evaluate",
    "plan",
    "qini_coefficient",
    "qini_curve",
    "rate_qini",
    "reference_population",
    "toc_curve",
    "uplift_at",
    "uplift_auc",
    "uplift_curve",
]
