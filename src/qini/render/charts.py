"""What all pictures share. Names are drawn as text, never as formulas.

A chart is a function of axes. matplotlib is imported only once one is drawn, so text never waits for it.
"""

from __future__ import annotations

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from qini.core.arrays import Floats
from qini.core.errors import InputError
from qini.core.results import Curve, Estimate
from qini.render.blocks import Chart, printable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.container import Container

    Legend = list[tuple[Artist | Container, str]]

# Colour-blind readers can tell Okabe and Ito's colours apart. Dashes repeat the difference.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES = ["-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1.2, 1.2))]
REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1, "linestyle": (0, (2, 2))}
ZERO: dict[str, Any] = {"color": "#444444", "linewidth": 0.8}
MAX_SERIES = 10

_JAPANESE_FONTS = ["Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic", "IPAGothic"]
_SIZE = 4.8, 4.4  # These inches are few enough that the text can be read on a phone.
_MAX_NAME_LENGTH = 28
_DOT_CHART = "rows"  # This is the id of axes whose figure grows with their rows.

_OPENING = 0.05  # This is the share of a curve of means that rests on too few rows to set its axis.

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
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 9]}…{name[-8:]}"


@cache
def _fonts() -> list[str]:
    from matplotlib import font_manager

    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _JAPANESE_FONTS if name in installed), "sans-serif"]


def _as_plain_text() -> dict[str, Any]:
    """Return the properties under which a name's `$`, `_` and `%` are not markup."""
    return {"parse_math": False, "usetex": False, "fontfamily": _fonts()}


def finish(ax: Axes, x_label: str, y_label: str, lines: Legend) -> None:
    """Add the labels, a quiet frame, and a legend below."""
    from matplotlib.transforms import ScaledTranslation

    ax.set_xlabel(x_label, **_as_plain_text())
    ax.set_ylabel(y_label, **_as_plain_text())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    ax.set_axisbelow(True)
    if lines:
        # Label afterwards, since matplotlib hides a label that starts with an underscore.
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
    rows: Sequence[tuple[str, Estimate]],
    ax: Axes,
    *,
    measure: str,
    mark: tuple[float, str] | None,
    max_rows: int,
    noun: str,
) -> None:
    """Draw labelled estimates from the top down, and a line at `mark`."""
    if len(rows) > max_rows:
        ax.set_title(f"The first and last of {len(rows):,} {noun}", fontsize=10, loc="left")
        rows = [*rows[: max_rows // 2], *rows[-max_rows // 2 :]]
    labels, estimates = zip(*rows, strict=True)
    (value, low, high), places = values_and_ends(estimates), range(len(rows))
    ax.plot(value, places, "o", color=_COLOURS[0])
    ax.hlines(places, low, high, color=_COLOURS[0], linewidth=2)
    ax.set_yticks(places, labels, fontsize=8.5, **_as_plain_text())
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_gid(_DOT_CHART)
    amounts_along(ax.xaxis)
    lines: Legend = [] if mark is None else [(ax.axvline(mark[0], **REFERENCE), mark[1])]
    finish(ax, measure + ", 95% interval" * bool(np.isfinite(low).any()), "", lines)


def values_and_ends(estimates: Sequence[Estimate]) -> Floats:
    return np.array([[estimate.value, estimate.low, estimate.high] for estimate in estimates], float).T


def _height_for_rows(ax: Axes) -> float:
    if ax.get_gid() != _DOT_CHART:
        return 0
    lines = [label.get_text().count("\n") + 1 for label in ax.get_yticklabels()]
    return 1.1 + 0.145 * len(lines) * (max(lines) + 0.8)


def shares_along_x(ax: Axes) -> None:
    ax.set_xlim(0, 1)
    _percents_along(ax.xaxis)


def _percents_along(axis: Axis) -> None:
    from matplotlib.text import Text

    axis.set_major_formatter(lambda share, _: f"{100 * share:.6g}%")
    for label in axis.findobj(Text):
        label.set_usetex(False)  # LaTeX would take the percent sign for a comment.


def amounts_along(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}" if abs(value) > 1e-15 else "0")


def draw_curves(curves: dict[str, Curve], ax: Axes, cases: str = "rows or of their weight") -> None:
    """Draw curves of one kind, each under its label."""
    first = next(iter(curves.values()))
    x_label, y_label, reference = _CURVE_AXES.get(first.name, ("", "Undefined", ""))
    lines: Legend = [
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


def draw_curve(curve: Curve, ax: Axes) -> None:
    label = _CURVE_NAMES.get(curve.name, curve.name.capitalize())
    draw_curves({f"Gini {curve.gini:.3f}" if curve.gini is not None else label: curve}, ax)


def on_axes(chart: Chart, ax: object) -> Axes:
    """Draw on the user's axes, or on a new figure if `ax` is None."""
    from matplotlib.axes import Axes
    from matplotlib.text import Text

    if isinstance(ax, Axes):
        chart(ax)
        return ax
    if ax is not None:
        raise InputError(f"ax must be matplotlib axes, not {ax!r}. To save, use plot().figure.savefig(path).")
    from matplotlib import pyplot

    figure, new = pyplot.subplots(figsize=(6, 5), layout="constrained")
    chart(new)
    for text in figure.findobj(Text):
        text.set_usetex(False)
    figure.set_figheight(max(5, _height_for_rows(new)))
    return new


def image(charts: Sequence[Chart], format: str) -> bytes:
    """Draw charts side by side, and return the file's contents."""
    from matplotlib.figure import Figure

    metadata: dict[str, Any] = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if format == "svg" else {}
    file = io.BytesIO()
    with _default_settings(format == "svg"):
        figure = Figure((_SIZE[0] * len(charts), _SIZE[1]), layout="constrained")
        for chart, ax in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
            chart(ax)
        legends = [len(legend.get_texts()) for ax in figure.axes if (legend := ax.get_legend())]
        height = _SIZE[1] - 0.5 + 0.12 * max(legends, default=0)
        figure.set_figheight(max(height, *map(_height_for_rows, figure.axes)))
        figure.savefig(file, format=format, dpi=160, metadata=metadata)
    return file.getvalue()


@contextmanager
def _default_settings(is_svg: bool) -> Iterator[None]:
    """Put matplotlib's defaults in place of the user's style, but for the fonts that the user's script needs.

    A browser has fonts for every script, so an SVG leaves its text to the viewer.
    """
    import matplotlib.style

    settings = {
        "svg.fonttype": "none",
        "svg.hashsalt": "qini",
        "font.sans-serif": matplotlib.rcParams["font.sans-serif"],
    }
    with _SETTINGS_LOCK, matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        if is_svg:
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def svg(chart: Chart) -> str:
    return "<svg" + image([chart], "svg").decode().split("<svg", 1)[1]
