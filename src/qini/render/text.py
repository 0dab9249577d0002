"""Numbers, names and tables as plain text."""

import math
from collections.abc import Sequence

from rich.cells import cell_len

from qini.core.results import Estimate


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
    return decimals_for(max((4 * estimate.se for estimate in estimates if estimate.se), default=0))


def rounded(estimate: Estimate, decimals: int) -> str:
    return "undefined" if estimate.reason is not None else number(estimate.value, decimals)


def with_intervals(estimates: Sequence[Estimate]) -> list[str]:
    """One cell for each, with the values aligned."""
    decimals = shared_decimals(estimates)
    values = [rounded(estimate, decimals) for estimate in estimates]
    width = max(map(len, values))
    cells = []
    for estimate, value in zip(estimates, values, strict=True):
        if estimate.low is None or estimate.high is None:
            interval = "" if estimate.reason is not None else " (unbounded)"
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
