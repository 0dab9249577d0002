"""What all pictures share. Names are drawn as text, never as formulas."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, PercentFormatter

from qini.core.errors import InputError
from qini.core.results import Curve
from qini.render.blocks import printable

Chart = Callable[[Axes], None]

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes repeat the difference.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
_DASHES = ["-", (0, (5, 1.5)), (0, (4, 1, 1, 1)), (0, (1.2, 1.2))]
REFERENCE: dict[str, Any] = {"color": "#777777", "linewidth": 1, "linestyle": (0, (2, 2))}
MOST_SERIES = 10

_JAPANESE = ["Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Meiryo", "IPAexGothic", "IPAGothic"]
_SIZE = 4.8, 4.4  # inches: small enough that the text can be read on a phone
_LONGEST_NAME = 28
_ROWS = "rows"

_CURVE_AXES = {
    "qini": ("People, by falling score", "Extra outcomes among the treated", "Random"),
    "uplift": ("People treated, by falling score", "Extra outcomes", "Random"),
    "toc": ("Share of people, by falling score", "Uplift above the average", None),
    "lorenz": ("Share of people, poorest first", "Share of the total", "Equality"),
    "generalized_lorenz": ("Share of people, poorest first", "Their total, over all people", "Equality"),
    "roc": ("False positive rate", "True positive rate", "Random"),
    "gains": ("Share of rows, by falling score", "Share of outcomes", "Random"),
    "lift": ("Share of rows, by falling score", "Mean outcome over the overall mean", None),
    "ordered_lorenz": ("Share of premiums, by rising relativity", "Share of losses", "Fair prices"),
}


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


def finish(ax: Axes, x_label: str, y_label: str, lines: Sequence[tuple[Any, str]] = ()) -> None:
    """Labels, a quiet frame, and a legend below."""
    ax.set_xlabel(x_label, parse_math=False, fontfamily=_fonts())
    ax.set_ylabel(y_label, parse_math=False, fontfamily=_fonts())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8", linewidth=0.7)
    ax.set_axisbelow(True)
    if lines:
        # Labelled afterwards, since matplotlib hides a label that starts with an underscore.
        legend = ax.legend(
            [line for line, _ in lines],
            ["-"] * len(lines),
            loc="upper center",
            bbox_to_anchor=(0.45, -0.17),
            ncols=1 if max(len(label) for _, label in lines) > 28 else 2,
            frameon=False,
            fontsize=9,
            columnspacing=1,
        )
        for text, (_, label) in zip(legend.get_texts(), lines, strict=True):
            text.set(text=label, parse_math=False, fontfamily=_fonts())


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """From the top down. A figure that is made here grows to hold them."""
    ax.set_yticks(range(len(labels)), labels, parse_math=False, fontfamily=_fonts(), fontsize=8.5)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_gid(_ROWS)


def _height_for_rows(ax: Axes) -> float:
    lines = (
        [label.get_text().count("\n") + 1 for label in ax.get_yticklabels()] if ax.get_gid() == _ROWS else []
    )
    return 0.8 + 0.145 * len(lines) * (max(lines, default=0) + 0.8)


def shares_along_x(ax: Axes) -> None:
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))


def amounts_along(axis: Any) -> None:
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value + 0.0:,.10g}" if abs(value) > 1e-15 else "0")
    )


def draw_curves(ax: Axes, curves: dict[str, Curve]) -> None:
    """Of one kind, each under its label."""
    first = next(iter(curves.values()))
    x_label, y_label, reference = _CURVE_AXES.get(first.name, ("", "Undefined", None))
    lines: list[tuple[Line2D, str]] = [
        (ax.plot(*curve, **style(place))[0], label) for place, (label, curve) in enumerate(curves.items())
    ]
    if reference is not None:
        lines.append((ax.plot([0, first.x[-1]], [0, first.y[-1]], **REFERENCE)[0], reference))
    if first.name not in ("qini", "uplift"):
        shares_along_x(ax)
    if first.name in ("lorenz", "roc", "gains", "ordered_lorenz"):
        ax.set_ylim(min(0, *(curve.y.min() for curve in curves.values())), max(1, first.y.max()))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_box_aspect(1)
    finish(ax, x_label, y_label, lines)


def draw_curve(ax: Axes, curve: Curve) -> None:
    label = curve.name.replace("_", " ").capitalize().replace("Roc", "ROC").replace("Toc", "TOC")
    draw_curves(ax, {f"Gini {curve.gini:.3f}" if curve.gini is not None else label: curve})


def on_axes(chart: Chart, ax: Axes | None) -> Axes:
    if isinstance(ax, Axes):
        chart(ax)
        return ax
    if ax is not None:
        raise InputError(f"ax must be matplotlib axes, not {ax!r}. To save, use plot().figure.savefig(path).")
    from matplotlib import pyplot

    figure, new = pyplot.subplots(figsize=(6, 5), layout="constrained")
    chart(new)
    figure.set_figheight(max(5, _height_for_rows(new)))
    return new


def image(charts: Sequence[Chart], format: str) -> bytes:
    """Side by side."""
    figure = Figure((_SIZE[0] * len(charts), _SIZE[1]), layout="constrained")
    for chart, ax in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        chart(ax)
    legends = [len(legend.get_texts()) for ax in figure.axes if (legend := ax.get_legend())]
    figure.set_figheight(
        max(_SIZE[1] - 0.5 + 0.12 * max(legends, default=0), *map(_height_for_rows, figure.axes))
    )
    metadata: dict[str, Any] = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if format == "svg" else {}
    file = io.BytesIO()
    with _text_left_to_the_viewer(format == "svg"):
        figure.savefig(file, format=format, dpi=160, metadata=metadata)
    return file.getvalue()


@contextmanager
def _text_left_to_the_viewer(is_svg: bool) -> Iterator[None]:
    """A browser has fonts for every script, so an SVG needs none of ours."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "qini"}), warnings.catch_warnings():
        if is_svg:
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def svg(chart: Chart) -> str:
    return "<svg" + image([chart], "svg").decode().split("<svg", 1)[1]
