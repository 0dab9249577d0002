"""What a report is made of: sections of paragraphs, tables and charts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from textwrap import wrap
from typing import TYPE_CHECKING

from rich.cells import cell_len

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXT_WIDTH = 100

Chart = Callable[["Axes"], None]


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Paragraph:
    text: str
    margin: str = ""  # It holds spaces for an aside, or a label.
    is_page_only: bool = False

    def lines(self) -> list[str]:
        indent = " " * len(self.margin)
        return wrap(
            self.text,
            _TEXT_WIDTH,
            initial_indent=self.margin,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    align: str  # It has < or > for each column.
    indent: str
    has_header: bool
    wrap_at: int | None  # This is the width beyond which, in text, a first cell runs on into further rows.
    is_page_only: bool = False

    def lines(self) -> list[str]:
        rows = []
        for label, *cells in self.rows:
            first, *rest = wrap(label, self.wrap_at, subsequent_indent="   ") if self.wrap_at else [label]
            rows += [[first, *cells], *([line] + [""] * len(cells) for line in rest)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        return [(self.indent + "  ".join(map(_padded, row, widths, self.align))).rstrip() for row in rows]


def _padded(cell: str, width: int, side: str) -> str:
    space = " " * (width - cell_len(cell))
    return cell + space if side == "<" else space + cell


# The functions below return lists, so that blocks join with + and one with nothing to say is [].
Blocks = list[Paragraph | Table]


class Section:
    """Text shows the parts, with blank lines between them. A page adds the title and the charts."""

    def __init__(self, title: str, *parts: Blocks, charts: Iterable[Chart | None] = ()) -> None:
        self.title, self.parts = title, parts
        self.charts = [chart for chart in charts if chart is not None]

    @property
    def blocks(self) -> Blocks:
        return [block for part in self.parts for block in part]


@dataclass(frozen=True)
class Document:
    """A result's sections, of which the first paragraph is the headline, and all that `plot` can draw."""

    sections: list[Section]
    charts: dict[str, Chart] = field(default_factory=dict)  # Keys are kinds, the main one first.


def page_only(blocks: Blocks) -> Blocks:
    return [replace(block, is_page_only=True) for block in blocks]


def paragraphs(*texts: str) -> Blocks:
    return [Paragraph(printable(text)) for text in texts]


def asides(*texts: str) -> Blocks:
    return [Paragraph(printable(text), "  ") for text in texts]


def labelled(label: str, sentences: Sequence[str]) -> Blocks:
    """Put each sentence on a line of its own, beside the label."""
    margins = [f"{label}  "] + [" " * (len(label) + 2)] * (len(sentences) - 1)
    return [Paragraph(printable(text), margin) for text, margin in zip(sentences, margins, strict=True)]


def table(
    rows: Sequence[Sequence[str]],
    align: str,
    indent: str = "",
    *,
    has_header: bool = True,
    wrap_at: int | None = None,
) -> Blocks:
    return [Table([[printable(cell) for cell in row] for row in rows], align, indent, has_header, wrap_at)]


def table_of_columns(columns: Sequence[Sequence[str]], align: str = "") -> Blocks:
    """Tabulate columns that each start with a header. Those that `align` does not reach go to the left."""
    return table(list(zip(*columns, strict=True)), align.ljust(len(columns), "<"))
