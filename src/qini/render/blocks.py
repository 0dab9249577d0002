"""What a report is made of, before it is laid out for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap

from rich.cells import cell_len

_WIDTH = 100


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Paragraph:
    text: str
    margin: str = ""  # spaces for an aside, or a label

    def lines(self) -> list[str]:
        indent = " " * len(self.margin)
        return wrap(
            self.text, _WIDTH, initial_indent=self.margin, subsequent_indent=indent, break_on_hyphens=False
        )


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]
    align: str  # < or > for each column
    indent: str
    has_header: bool

    def lines(self) -> list[str]:
        widths = [max(map(cell_len, column)) for column in zip(*self.rows, strict=True)]

        def pad(cell: str, width: int, side: str) -> str:
            space = " " * (width - cell_len(cell))
            return cell + space if side == "<" else space + cell

        return [(self.indent + "  ".join(map(pad, row, widths, self.align))).rstrip() for row in self.rows]


Blocks = list[Paragraph | Table]


def paragraph(text: str) -> Blocks:
    return [Paragraph(printable(text))]


def aside(text: str) -> Blocks:
    return [Paragraph(printable(text), "  ")]


def paragraphs(*texts: str) -> Blocks:
    return [block for text in texts for block in paragraph(text)]


def labelled(label: str, sentences: Sequence[str]) -> Blocks:
    """Each sentence on a line of its own, beside the label."""
    margins = [f"{label}  "] + [" " * (len(label) + 2)] * (len(sentences) - 1)
    return [Paragraph(printable(text), margin) for text, margin in zip(sentences, margins, strict=True)]


def table(rows: Sequence[Sequence[str]], align: str, indent: str = "", *, has_header: bool = True) -> Blocks:
    return [Table([[printable(cell) for cell in row] for row in rows], align, indent, has_header)]


def table_of_columns(columns: Sequence[Sequence[str]], align: str = "") -> Blocks:
    """Each column starts with its header. Those that `align` does not reach go to the left."""
    return table(list(zip(*columns, strict=True)), align.ljust(len(columns), "<"))


def joined(sections: Sequence[Blocks]) -> Blocks:
    return [block for section in sections for block in section]
