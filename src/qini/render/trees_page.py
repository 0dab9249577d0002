"""The page and picture of segments, alone or within what `fit` found."""

import sys
from functools import partial
from textwrap import wrap

from matplotlib.axes import Axes

from qini.render import trees_text as text
from qini.render import uplift_page
from qini.render.blocks import joined, printable
from qini.render.charts import ZERO, Chart, draw_dots
from qini.render.page import Part
from qini.render.text import percent
from qini.trees.fitting import FitReport
from qini.trees.segments import Segments

_MOST_DRAWN = 16


def charts(result: Segments | FitReport) -> dict[str, Chart]:
    if isinstance(result, Segments):
        return {"segments": partial(_draw, result, 0)}
    if result.experiment.is_unsound:
        return uplift_page.charts(result)
    if text.is_spoiled(result):
        return {}
    main, *others = uplift_page.charts(result).items()
    return dict([main, ("segments", partial(_draw, result.segments, result.terms.break_even)), *others])


def parts(result: Segments | FitReport) -> list[Part]:
    found = result if isinstance(result, Segments) else result.segments
    blocks = text.segments(found, width=sys.maxsize) + text.how_found(found)
    drawn = [chart for kind, chart in charts(result).items() if kind == "segments"]
    if isinstance(result, Segments):
        return [Part("Segments", text.headline(found)), Part("Uplift by segment", blocks, drawn)]
    if result.experiment.is_unsound:
        return uplift_page.parts(result)
    if text.is_spoiled(result):
        warning, *facts = text.sections(result)
        return [Part("The decision", warning), Part("The experiment", joined(facts))]
    answer, *evidence = uplift_page.parts(result)
    return [
        Part(answer.title, answer.blocks + text.validation(result)),
        Part("Segments", text.headline(found) + blocks, drawn),
        Part("Features", text.features(result)),
        *evidence,
    ]


def _draw(found: Segments, break_even: float, ax: Axes) -> None:
    scale, rows = 100 if found.outcome_is_binary else 1, []
    for segment in found.segments:
        uplift = segment.uplift.times(scale)
        lines = wrap(printable(f"{segment.number}. {segment.rule}"), 30, max_lines=4, placeholder=" …")
        undefined = "; uplift undefined" * (uplift.reason is not None)
        rows.append(("\n".join([*lines, f"{percent(segment.share)} of people{undefined}"]), uplift))
    ax.axvline(0, **ZERO)
    mark = (break_even * scale, "Break-even") if break_even else None
    measure = "Uplift in points" if found.outcome_is_binary else "Uplift"
    draw_dots(ax, rows, measure, mark, most=_MOST_DRAWN, noun="segments")
