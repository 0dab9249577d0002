"""The page and pictures of a ranking report."""

from functools import partial

from qini.ranking.report import Report
from qini.render import ranking_text as text
from qini.render.blocks import joined, paragraph
from qini.render.charts import MOST_SERIES, Chart, draw_curves, short
from qini.render.page import Part

_DEFINITION = (
    "The normalized Gini is the area between the gains curve and the diagonal, over that of a perfect "
    "ranking: 0 for a random score, 1 for a perfect one. With two classes it is 2 AUC - 1."
)


def charts(report: Report) -> dict[str, Chart]:
    shown = sorted(report.models.items(), key=lambda item: -item[1].gini.value)[:MOST_SERIES]
    gains, roc, ordered = {}, {}, {}
    for name, own in shown:
        if own.gains_curve:
            gains[f"{short(name)}: Gini {own.gini.value:.3f}"] = own.gains_curve
        if own.roc_curve:
            roc[f"{short(name)}: AUC {own.auc.value:.3f}"] = own.roc_curve
        if own.ordered_gini and own.ordered_lorenz_curve:
            ordered[f"{short(name)}: ordered Gini {own.ordered_gini.value:.3f}"] = own.ordered_lorenz_curve
    weight = report.settings.weight or report.settings.exposure
    cases = "rows" if weight is None else f"total {short(weight)}"
    kinds = {"gains": gains, "roc": roc, "ordered_lorenz": ordered}
    return {kind: partial(draw_curves, curves=own, cases=cases) for kind, own in kinds.items() if own}


def parts(report: Report) -> list[Part]:
    headline, sample, *comparison, closing = text.sections(report)
    return [
        Part("Ranking", headline),
        Part("The models compared", joined(comparison), list(charts(report).values())),
        Part("The data", sample),
        Part("Definitions and assumptions", paragraph(_DEFINITION) + closing),
    ]
