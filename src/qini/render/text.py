"""Numbers, names and tables as plain text."""

import math
from collections.abc import Sequence
from textwrap import wrap

from rich.cells import cell_len

from qini.core.intervals import ALPHA
from qini.core.results import Comparison, Estimate

_WIDTH = 100


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return "".join(char if char.isprintable() or char == "\u3000" else repr(char)[1:-1] for char in text)


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimal places that show `digits` digits of `size`; negative for tens and above."""
    return digits - 1 - math.floor(math.log10(abs(size))) if size else 0


def number(value: float, decimals: int) -> str:
    if not -12 <= decimals <= 10:
        return f"{value:.3g}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def percent(share: float) -> str:
    """To one decimal, or as many as keep it from reading as none or all."""
    decimals = max(1, decimals_for(100 * min(share, 1 - share), 1))
    return f"{round(100 * share, decimals):.12g}%"


def probability(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def shared_decimals(estimates: Sequence[Estimate]) -> int:
    """Enough for the widest interval: further digits would be noise."""
    widths = [
        4 * estimate.se for estimate in estimates if estimate.se and estimate.se > 1e-12 * abs(estimate.value)
    ]
    values = [abs(estimate.value) / 10 for estimate in estimates if estimate.reason is None]
    return decimals_for(max(widths or values, default=0))


def rounded(estimate: Estimate, decimals: int) -> str:
    return "undefined" if estimate.reason is not None else number(estimate.value, decimals)


def with_intervals(estimates: Sequence[Estimate], decimals: int | None = None) -> list[str]:
    """One cell for each, with the values aligned."""
    decimals = shared_decimals(estimates) if decimals is None else decimals
    values = [rounded(estimate, decimals) for estimate in estimates]
    width = max(map(len, values))
    cells = []
    for estimate, value in zip(estimates, values, strict=True):
        if estimate.low is None or estimate.high is None:
            interval = "" if estimate.reason is not None else " (no interval)"
        else:
            interval = f" ({number(estimate.low, decimals)} to {number(estimate.high, decimals)})"
        cells.append(value.rjust(width) + interval)
    return cells


def table(rows: Sequence[Sequence[str]], align: str, indent: str = "") -> list[str]:
    """Lines of columns, each aligned as its character in `align` says: < or >."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(cell: str, width: int, side: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if side == "<" else space + cell

    return [(indent + "  ".join(map(pad, row, widths, align))).rstrip() for row in rows]


def paragraph(text: str, first: str = "") -> list[str]:
    indent = " " * len(first)
    return wrap(
        printable(text), _WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
    )


def labelled(label: str, sentences: Sequence[str]) -> list[str]:
    """Each sentence on a line of its own, beside the label."""
    margins = [f"{label}  "] + [" " * (len(label) + 2)] * (len(sentences) - 1)
    return [line for text, margin in zip(sentences, margins, strict=True) for line in paragraph(text, margin)]


def rows_left_out(missing: int, weight_zero: int, other_arms: int = 0) -> list[str]:
    reasons = {"with a missing value": missing, "in other arms": other_arms, "of weight zero": weight_zero}
    counts = [f"{count:,} {reason}" for reason, count in reasons.items() if count]
    return [f"Rows left out: {'; '.join(counts)}."] if counts else []


def lead_over_others(
    question: str, leader: str, comparisons: Sequence[Comparison], measure: str
) -> list[str]:
    pairs = [pair.seen_from(leader) for pair in comparisons if leader in (pair.a, pair.b)]
    pairs.sort(key=lambda pair: pair.difference.value)
    rows = [["Against", "Answer", f"Lead in {measure}"]]
    for pair, lead in zip(pairs, with_intervals([pair.difference for pair in pairs]), strict=True):
        answer = "cannot tell" if pair.p_value >= ALPHA else "yes" if pair.difference.value > 0 else "no"
        verdict = f"{answer} ({probability(pair.p_value)})" if pair.difference.se else "no difference"
        rows.append([pair.b, verdict, lead])
    note = [f"  P-values allow for comparing {len(comparisons)} pairs; intervals are for each alone."]
    return paragraph(question) + table(rows, "<<<", "  ") + note * (len(comparisons) > 1)
