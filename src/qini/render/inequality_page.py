"""The page and picture of an inequality report."""

from functools import partial

from qini.inequality.report import DistributionReport, GroupedReport, Report
from qini.render import inequality_text as text
from qini.render.blocks import paragraph, paragraphs
from qini.render.charts import MOST_SERIES, Chart, draw_curves, short
from qini.render.page import Part

_DEFINITION = (
    "The Lorenz curve shows the share of the total that the poorest hold. The Gini is twice the area between "
    "it and the line of equality: 0 if all are equal, near 1 if one has everything."
)


def charts(report: Report | GroupedReport | DistributionReport) -> dict[str, Chart]:
    if isinstance(report, Report):
        whole = {"All" if report.groups else report.settings.value: report}
        shown = list((report.columns or whole | (report.groups or {})).items())[:MOST_SERIES]
        curves = {
            f"{short(name)}: Gini {own.gini.value:.3f}": own.lorenz_curve
            for name, own in shown
            if own.lorenz_curve
        }
    else:
        curves = {f"Gini {report.gini.value:.3f}": report.lorenz} if report.lorenz else {}
    return {"lorenz": partial(draw_curves, curves=curves)} if curves else {}


def parts(report: Report | GroupedReport | DistributionReport) -> list[Part]:
    picture = list(charts(report).values())
    closing = Part("Definitions", paragraphs(_DEFINITION, f"qini {report.version}"))
    if not isinstance(report, Report):
        headline, *facts, _ = text.sections(report)
        return [
            Part("Inequality", headline),
            Part("The Lorenz curve", facts[0] if facts else [], picture),
            closing,
        ]
    series = len(report.columns or ()) or len(report.groups or ()) + 1
    some = paragraph(f"The picture shows the first {MOST_SERIES} curves.", "  ") * (series > MOST_SERIES)
    return [
        Part("Inequality", text.headline(report)),
        Part("The Lorenz curve", some, picture),
        Part(f"Measures of {report.settings.value}", text.measures(report)),
        Part("Side by side", text.side_by_side(report) + text.contrasts(report)),
        Part("Within and between groups", text.splits(report)),
        Part("By source", text.sources(report)),
        Part("The data", text.sample(report)),
        closing,
    ]
