"""The page and picture of an inequality report."""

from functools import partial

from matplotlib.axes import Axes

from qini.core.results import Curve
from qini.inequality.report import DistributionReport, GroupedReport, Report, Summary
from qini.render import inequality_text as text
from qini.render.blocks import Blocks, aside, joined, paragraphs
from qini.render.charts import MOST_SERIES, Chart, draw_curves, draw_dots, short
from qini.render.page import Part

_MOST_GROUP_CURVES = 3  # more lie on top of each other
_MOST_GROUP_DOTS = 30
_DEFINITION = (
    "The Lorenz curve shows the share of the total that the poorest hold. The Gini is twice the area between "
    "it and the line of equality: 0 if all are equal, near 1 if one has everything."
)


def charts(report: Report | GroupedReport | DistributionReport) -> dict[str, Chart]:
    curves = _curves(report)
    kinds: dict[str, Chart] = {"lorenz": partial(draw_curves, curves=curves)} if curves else {}
    if isinstance(report, Report) and _most_unequal_first(report):
        kinds["groups"] = partial(_draw_groups, report)
    return kinds


def _most_unequal_first(report: Report) -> list[tuple[str, Summary]]:
    groups = [(name, own) for name, own in (report.groups or {}).items() if own.gini.reason is None]
    return sorted(groups, key=lambda group: -group[1].gini.value)


def _curves(report: Report | GroupedReport | DistributionReport) -> dict[str, Curve]:
    """By their labels."""
    if not isinstance(report, Report):
        label = f"Gini {report.gini.value:.3f}"
        if isinstance(report, GroupedReport):
            label = f"As drawn, all equal within a group: Gini {report.trapezoid.value:.3f}"
            if report.gini.value > report.trapezoid.value:
                label += f"\nWith inequality within groups: about {report.gini.value:.3f}"
        return {label: report.lorenz} if report.lorenz else {}
    groups = _most_unequal_first(report)
    if len(groups) > _MOST_GROUP_CURVES:
        groups = [groups[0], groups[-1]]
    whole = "All" if report.groups else report.settings.value
    shown = list(report.columns.items())[:MOST_SERIES] if report.columns else [(whole, report), *groups]
    labelled = {f"{short(name)}: Gini {own.gini.value:.3f}": own.lorenz_curve for name, own in shown}
    return {label: curve for label, curve in labelled.items() if curve}


def _draw_groups(report: Report, ax: Axes) -> None:
    rows = [(short(name), own.gini) for name, own in _most_unequal_first(report)]
    whole = None if report.gini.reason else (report.gini.value, f"All: Gini {report.gini.value:.3f}")
    draw_dots(ax, rows, "Gini", whole, most=_MOST_GROUP_DOTS, noun="groups")


def _about_the_curves(report: Report) -> Blocks:
    if len(report.columns or ()) > MOST_SERIES:
        return aside(f"The picture shows the first {MOST_SERIES} curves.")
    if len(_most_unequal_first(report)) > _MOST_GROUP_CURVES:
        return aside("The picture shows the whole, and the groups of highest and lowest Gini.")
    return []


def parts(report: Report | GroupedReport | DistributionReport) -> list[Part]:
    drawn = {kind: [chart] for kind, chart in charts(report).items()}
    picture = drawn.get("lorenz", [])
    closing = Part("Definitions", paragraphs(_DEFINITION, f"qini {report.version}"))
    if not isinstance(report, Report):
        headline, *facts, _ = text.sections(report)
        return [Part("Inequality", headline), Part("The Lorenz curve", joined(facts), picture), closing]
    compared = text.side_by_side(report) + text.contrasts(report)
    return [
        Part("Inequality", text.headline(report)),
        Part("The Lorenz curve", _about_the_curves(report), picture),
        Part(f"Measures of {report.settings.value}", text.measures(report)),
        Part("Side by side", compared, drawn.get("groups", [])),
        Part("Within and between groups", text.splits(report)),
        Part("By source", text.sources(report)),
        Part("The data", text.sample(report)),
        closing,
    ]
