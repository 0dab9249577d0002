"""The part of an uplift report that looks beyond the Qini coefficient."""

import math
from itertools import pairwise
from statistics import median_low

from qini.render.blocks import Blocks, labelled, table_of_columns
from qini.render.text import decimals_for, number, percent, with_interval, with_intervals
from qini.uplift.report import Check, Report

# Each check's question, and the answers to it on a pass and on a fail.
_QUESTIONS = {
    "reversals": ("Reversals?", "none seen", "YES"),
    "harm": ("Harm?", "none seen", "YES"),
    "calibration": ("Calibrated?", "yes", "NO"),
    "spread": ("Spread?", "yes", "NO"),
    "training": ("Unlike training?", "not seen", "YES"),
}

DEFINITIONS = (
    "AUTOC: how far the uplift of a top share exceeds the average uplift, averaged over all shares.",
    "RATE Qini: as AUTOC, but each share is weighted by its size, so the very top counts for less.",
)


def _answer(name: str, check: Check) -> str:
    return dict(zip(["pass", "fail"], _QUESTIONS[name][1:], strict=True)).get(check.verdict, "unclear")


def sections(report: Report, leader: str) -> list[Blocks]:
    return [_all_models(report), _bands(report, leader), _checks(report, leader)]


def _all_models(report: Report) -> Blocks:
    models = report.models.values()
    columns = [
        ["Model", *report.models],
        ["AUTOC", *with_intervals([model.autoc for model in models])],
        ["RATE Qini", *with_intervals([model.rate_qini for model in models])],
    ]
    for check in next(iter(models)).checks:
        columns.append([_QUESTIONS[check][0], *(_answer(check, model.checks[check]) for model in models)])
    return table_of_columns(columns)


def _bands(report: Report, name: str) -> Blocks:
    bands = report.models[name].bands
    scores = [band.mean_score for band in bands]
    step = median_low([above - below for above, below in pairwise(scores)] or [0])
    # One band of huge scores must not round the others to nothing.
    decimals = decimals_for(min(scores[0] - scores[-1], 100 * step or math.inf) or scores[0])
    stretches = [f"{place}: {band.start:.0%} to {band.stop:.0%}" for place, band in enumerate(bands, 1)]
    columns = [
        [f"Band of {name}", *stretches],
        ["Mean score", *(number(score, decimals) for score in scores)],
        ["Uplift", *with_intervals([band.uplift for band in bands])],
        ["Treated", *(percent(round(band.treated_share, 2)) for band in bands)],
    ]
    return table_of_columns(columns, "<><>")


def _checks(report: Report, name: str) -> Blocks:
    checks, lines = report.models[name].checks, []
    width = max(len(_QUESTIONS[check][0]) for check in checks)
    for question, check in checks.items():
        words = check.words
        if check.estimate is not None and check.p_value != 1:
            figure = with_interval(check.estimate)
            kind = {"calibration": "Slope", "harm": "Uplift there"}.get(question, "Difference")
            words += f" {kind}: {figure}."
        lines += labelled(_QUESTIONS[question][0].ljust(width), [words])
    return lines
