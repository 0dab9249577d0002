"""Uplift models: which to deploy, to how many people, and how sure that is."""

from qini.uplift.assignment import assign
from qini.uplift.evaluation import evaluate
from qini.uplift.metrics import (
    autoc,
    qini_coefficient,
    qini_curve,
    rate_qini,
    toc_curve,
    uplift_at,
    uplift_auc,
    uplift_curve,
)
from qini.uplift.offer_decision import OffersDecision
from qini.uplift.offers import OffersReport, evaluate_offers
from qini.uplift.power import SampleSize, plan
from qini.uplift.reference import reference_population
from qini.uplift.report import Decision, Model, Plan, Report

__all__ = [
    "Decision",
    "Model",
    "OffersDecision",
    "OffersReport",
    "Plan",
    "Report",
    "SampleSize",
    "assign",
    "autoc",
    "evaluate",
    "evaluate_offers",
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
