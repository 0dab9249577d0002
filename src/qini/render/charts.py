"""What all pictures share. Names are drawn as text, never as formulas."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import ScaledTranslation

from qini.core.errors import InputError
from qini.core.results import Curve, Estimate
from qini.render.blocks import printable

Chart = Callable[[Axes], None]

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes repeat the difference.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES = ["-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1.2, 1.2))]
REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1, "linestyle": (0, (2, 2))}
ZERO: dict[str, Any] = {"color": "#444444", "linewidth": 0.8}
MOST_SERIES = 10

_JAPANESE = ["Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic", "IPAGothic"]
_SIZE = 4.8, 4.4  # inches: small enough that the text can be read on a phone
_LONGEST_NAME = 28
_ROWS = "rows"
_LARGEST = 1e300  # matplotlib's margins and transforms overflow not far above
_OPENING = 0.05  # the share of a curve of means that rests on too few rows to set its axis

# matplotlib's settings and Python's warning filters belong to the whole process. Two threads that each
# changed and restored them would leave the other's changes behind.
_SETTINGS_LOCK = threading.RLock()

_CURVE_AXES = {
    "qini": ("People, by falling score", "Extra outcomes among the treated", "Random"),
    "uplift": ("People treated, by falling score", "Extra outcomes", "Random"),
    "toc": ("Share of people, by falling score", "Uplift above the average", "Random"),
    "lorenz": ("Share of people, poorest first", "Share of the total", "Equality"),
    "generalized_lorenz": ("Share of people, poorest first", "Their total, over all people", "Equality"),
    "roc": ("False positive rate", "True positive rate", "Random"),
    "gains": ("Share of {cases}, by falling score", "Share of outcomes", "Random"),
    "lift": ("Share of {cases}, by falling score", "Mean outcome over the overall mean", "Random"),
    "ordered_lorenz": ("Share of premiums, by rising relativity", "Share of losses", "Fair prices"),
}
_CURVE_NAMES = {
    "toc": "TOC",
    "roc": "ROC",
    "generalized_lorenz": "Generalized Lorenz",
    "ordered_lorenz": "Ordered Lorenz",
}
_LEVEL_AT_RANDOM = {"lift": 1, "toc": 0}


def style(place: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[place % len(_COLOURS)],
        "linestyle": _DASHES[place % len(_DASHES)],
        "linewidth": 1.8,
    }


def short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}…{name[-8:]}"


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _JAPANESE if name in installed), "sans-serif"]


def _as_plain_text() -> dict[str, Any]:
    """Properties under which a name's `$`, `_` and `%` are not markup."""
    return {"parse_math": False, "usetex": False, "fontfamily": _fonts()}


def finish(ax: Axes, x_label: str, y_label: str, lines: Sequence[tuple[Any, str]] = ()) -> None:
    """Labels, a quiet frame, and a legend below."""
    ax.set_xlabel(x_label, **_as_plain_text())
    ax.set_ylabel(y_label, **_as_plain_text())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    ax.set_axisbelow(True)
    if lines:
        # Labelled afterwards, since matplotlib hides a label that starts with an underscore.
        legend = ax.legend(
            [line for line, _ in lines],
            ["-"] * len(lines),
            loc="upper center",
            bbox_to_anchor=(0.45, 0),
            bbox_transform=ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans),
            ncols=1 if max(len(label) for _, label in lines) > 28 else 2,
            frameon=False,
            fontsize=9,
            columnspacing=1,
        )
        for text, (_, label) in zip(legend.get_texts(), lines, strict=True):
            text.set(text=label, **_as_plain_text())


def draw_dots(
    ax: Axes,
    rows: Sequence[tuple[str, Estimate]],
    measure: str,
    mark: tuple[float, str] | None,
    *,
    most: int,
    noun: str,
) -> None:
    """Labelled estimates from the top down, and a line at `mark`. A figure made here grows to hold them."""
    if len(rows) > most:
        ax.set_title(f"The first and last of {len(rows):,} {noun}", fontsize=10, loc="left")
        rows = [*rows[: most // 2], *rows[-most // 2 :]]
    labels, estimates = zip(*rows, strict=True)
    (value, low, high), places = values_and_ends(estimates), range(len(rows))
    ax.plot(value, places, "o", color=_COLOURS[0])
    ax.hlines(places, low, high, color=_COLOURS[0], linewidth=2)
    ax.set_yticks(places, labels, fontsize=8.5, **_as_plain_text())
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_gid(_ROWS)
    amounts_along(ax.xaxis)
    lines = [] if mark is None else [(ax.axvline(mark[0], **REFERENCE), mark[1])]
    finish(ax, measure + ", 95% interval" * bool(np.isfinite(low).any()), "", lines)


def values_and_ends(estimates: Sequence[Estimate]) -> Any:
    return np.array([[estimate.value, estimate.low, estimate.high] for estimate in estimates], float).T


def _height_for_rows(ax: Axes) -> float:
    if ax.get_gid() != _ROWS:
        return 0
    lines = [label.get_text().count("\n") + 1 for label in ax.get_yticklabels()]
    return 1.1 + 0.145 * len(lines) * (max(lines) + 0.8)


def shares_along_x(ax: Axes) -> None:
    ax.set_xlim(0, 1)
    _percents_along(ax.xaxis)


def _percents_along(axis: Any) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
    for label in axis.findobj(Text):
        label.set_usetex(False)  # LaTeX would take the percent sign for a comment.


def amounts_along(axis: Any) -> None:
    def label(value: float, _: int) -> str:
        return f"{value:,.10g}" if abs(value) > 1e-15 else "0"

    axis.set_major_formatter(FuncFormatter(label))


def draw_curves(ax: Axes, curves: dict[str, Curve], cases: str = "rows or of their weight") -> None:
    """Of one kind, each under its label."""
    first = next(iter(curves.values()))
    x_label, y_label, reference = _CURVE_AXES.get(first.name, ("", "Undefined", ""))
    lines: list[tuple[Line2D, str]] = [
        (ax.plot(*curve, **style(place))[0], label) for place, (label, curve) in enumerate(curves.items())
    ]
    if first.name in _LEVEL_AT_RANDOM:
        lines.append((ax.axhline(_LEVEL_AT_RANDOM[first.name], **REFERENCE), reference))
        steady = np.append(first.y[first.x >= _OPENING], _LEVEL_AT_RANDOM[first.name])
        if room := 0.25 * np.ptp(steady):
            bottom, top = ax.get_ylim()
            ax.set_ylim(max(bottom, steady.min() - room), min(top, steady.max() + room))
    elif reference:
        lines.append((ax.plot([0, first.x[-1]], [0, first.y[-1]], **REFERENCE)[0], reference))
    if first.name not in ("qini", "uplift"):
        shares_along_x(ax)
    if first.name in ("lorenz", "roc", "gains", "ordered_lorenz"):
        ax.set_ylim(min(0, *(curve.y.min() for curve in curves.values())), max(1, first.y.max()))
        _percents_along(ax.yaxis)
        ax.set_box_aspect(1)
    finish(ax, x_label.format(cases=cases), y_label, lines)


def draw_curve(ax: Axes, curve: Curve) -> None:
    label = _CURVE_NAMES.get(curve.name, curve.name.capitalize())
    draw_curves(ax, {f"Gini {curve.gini:.3f}" if curve.gini is not None else label: curve})


class TooLarge(InputError):
    """A page does without such a picture."""


def _draw(chart: Chart, ax: Axes) -> None:
    with suppress(FloatingPointError, OverflowError), np.errstate(over="raise"):
        chart(ax)
        reach = np.abs(ax.dataLim.get_points())
        if (reach[np.isfinite(reach)] < _LARGEST).all():
            return
    raise TooLarge("The figures are too large to draw. State them in a larger unit.")


def on_axes(chart: Chart, ax: Axes | None) -> Axes:
    if isinstance(ax, Axes):
        _draw(chart, ax)
        return ax
    if ax is not None:
        raise InputError(f"ax must be matplotlib axes, not {ax!r}. To save, use plot().figure.savefig(path).")
    from matplotlib import pyplot

    figure, new = pyplot.subplots(figsize=(6, 5), layout="constrained")
    try:
        _draw(chart, new)
    except TooLarge:
        pyplot.close(figure)
        raise
    for text in figure.findobj(Text):
        text.set_usetex(False)
    figure.set_figheight(max(5, _height_for_rows(new)))
    return new


def image(charts: Sequence[Chart], format: str) -> bytes:
    """Side by side."""
    metadata: dict[str, Any] = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if format == "svg" else {}
    file = io.BytesIO()
    with _own_settings(format == "svg"):
        _side_by_side(charts).savefig(file, format=format, dpi=160, metadata=metadata)
    return file.getvalue()


def _side_by_side(charts: Sequence[Chart]) -> Figure:
    figure = Figure((_SIZE[0] * len(charts), _SIZE[1]), layout="constrained")
    for chart, ax in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        _draw(chart, ax)
    legends = [len(legend.get_texts()) for ax in figure.axes if (legend := ax.get_legend())]
    height = _SIZE[1] - 0.5 + 0.12 * max(legends, default=0)
    figure.set_figheight(max(height, *map(_height_for_rows, figure.axes)))
    return figure


@contextmanager
def _own_settings(is_svg: bool) -> Iterator[None]:
    """matplotlib's defaults in place of the user's style, but for the fonts that the user's script needs.

    A browser has fonts for every script, so an SVG leaves its text to the viewer.
    """
    settings = {
        "svg.fonttype": "none",
        "svg.hashsalt": "qini",
        "font.sans-serif": rcParams["font.sans-serif"],
    }
    with _SETTINGS_LOCK, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        if is_svg:
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def svg(chart: Chart) -> str:
    """For a page, with words in its place if it cannot be drawn."""
    try:
        return "<svg" + image([chart], "svg").decode().split("<svg", 1)[1]
    except TooLarge as error:
        return f"<p>{error}</p>"
