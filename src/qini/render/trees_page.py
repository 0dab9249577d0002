"""The page and picture of segments, alone or within what `fit` found."""

import sys
from functools import partial
from textwrap import wrap

from matplotlib.axes import Axes

from qini.render import trees_text as text
from qini.render import uplift_page
from qini.render.blocks import printable
from qini.render.charts import Chart, amounts_along, finish, label_rows, style
from qini.render.page import Part
from qini.render.text import percent
from qini.trees.fitting import FitReport
from qini.trees.segments import Segments

_MOST_DRAWN = 16


def charts(result: Segments | FitReport) -> dict[str, Chart]:
    if isinstance(result, Segments):
        return {"segments": partial(_draw, result)}
    main, *others = uplift_page.charts(result).items()
    is_sound = not result.experiment.unbalanced_scores
    return dict([main, *list(charts(result.segments).items()) * is_sound, *others])


def parts(result: Segments | FitReport) -> list[Part]:
    found = result if isinstance(result, Segments) else result.segments
    blocks, drawn = (
        text.segments(found, width=sys.maxsize) + text.how_found(found),
        list(charts(found).values()),
    )
    if isinstance(result, Segments):
        return [Part("Segments", text.headline(found)), Part("Uplift by segment", blocks, drawn)]
    answer, *evidence = uplift_page.parts(result)
    if result.experiment.unbalanced_scores:
        return [Part(answer.title, text.leaks(result) + answer.blocks), *evidence]
    return [
        Part(answer.title, text.leaks(result) + answer.blocks + text.validation(result)),
        Part("Segments", text.headline(found) + blocks, drawn),
        Part("Features", text.features(result)),
        *evidence,
    ]


def _draw(found: Segments, ax: Axes) -> None:
    shown, scale = found.segments, 100 if found.outcome_is_binary else 1
    if len(shown) > _MOST_DRAWN:
        shown = shown[: _MOST_DRAWN // 2] + shown[-_MOST_DRAWN // 2 :]
        ax.set_title(f"The first and last of {len(found.segments)} segments", fontsize=10, loc="left")
    labels = []
    for row, segment in enumerate(shown):
        uplift, colour = segment.uplift.times(scale), style(0)["color"]
        ax.plot(uplift.value, row, "o", color=colour)
        if uplift.low is not None and uplift.high is not None:
            ax.plot([uplift.low, uplift.high], [row, row], color=colour, linewidth=2)
        lines = wrap(printable(f"{segment.number}. {segment.rule}"), 30, max_lines=4, placeholder=" …")
        undefined = "; uplift undefined" * (uplift.reason is not None)
        labels.append("\n".join([*lines, f"{percent(segment.share)} of people{undefined}"]))
    ax.axvline(0, color="#444444", linewidth=0.8)
    label_rows(ax, labels)
    amounts_along(ax.xaxis)
    has_intervals = any(segment.uplift.low is not None for segment in shown)
    finish(ax, "Uplift" + " in points" * found.outcome_is_binary + ", 95% interval" * has_intervals, "")
