"""The part of an uplift report that looks beyond the Qini coefficient."""

from qini.render.blocks import Blocks, labelled, table
from qini.render.text import decimals_for, number, percent, with_intervals
from qini.uplift.report import Report

_QUESTIONS = {
    "reversals": "Steady fall",
    "harm": "No harm",
    "calibration": "Calibrated",
    "spread": "Spread",
    "training": "As in training",
}
_ANSWERS = {"pass": "yes", "fail": "NO", "cannot tell": "?"}
_IN_WORDS = {"pass": "Yes.", "fail": "No.", "cannot tell": "Cannot tell."}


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
        columns.append([_QUESTIONS[check], *(_ANSWERS[model.checks[check].verdict] for model in models)])
    return table(list(zip(*columns, strict=True)), "<" * len(columns))


def _bands(report: Report, name: str) -> Blocks:
    bands = report.models[name].bands
    decimals = decimals_for(bands[0].mean_score - bands[-1].mean_score or bands[0].mean_score)
    columns = [
        [
            f"Band of {name}",
            *(f"{place}: {band.start:.0%} to {band.stop:.0%}" for place, band in enumerate(bands, 1)),
        ],
        ["Mean score", *(number(band.mean_score, decimals) for band in bands)],
        ["Uplift", *with_intervals([band.uplift for band in bands])],
        ["Treated", *(percent(round(band.treated_share, 2)) for band in bands)],
    ]
    return table(list(zip(*columns, strict=True)), "<><>")


def _checks(report: Report, name: str) -> Blocks:
    checks, lines = report.models[name].checks, []
    width = max(len(_QUESTIONS[check]) for check in checks) + 1
    for question, check in checks.items():
        words = f"{_IN_WORDS[check.verdict]} {check.words}"
        if check.estimate is not None:
            figure = with_intervals([check.estimate])[0]
            words += f" {'Slope' if question == 'calibration' else 'Measured'}: {figure}."
        lines += labelled(f"{_QUESTIONS[question]}?".ljust(width), [words])
    return lines
