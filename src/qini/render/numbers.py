"""Numbers, estimates and comparisons in words."""

import math
import sys
from collections.abc import Mapping, Sequence

from qini.core.results import Binned, Comparison, Estimate
from qini.render.blocks import Blocks, asides, paragraphs, table

_ROUNDING = 1e-12
_MAX_DIGITS = 15  # A float holds this many.


def decimals_for(size: float, digits: int = 3) -> int:
    """Return the decimal places that show `digits` digits of `size`. They are negative for tens and above."""
    return digits - 1 - math.floor(math.log10(abs(size))) if 0 < abs(size) < math.inf else 0


def number(value: float, decimals: int) -> str:
    """Write a number in full, or with an exponent where that would be too long to read."""
    if not -12 <= decimals <= 10 or abs(value) >= 10**_MAX_DIGITS:
        digits = decimals - decimals_for(value, 0) if value else 0
        return f"{value + 0.0:.{min(max(digits, 3), _MAX_DIGITS)}g}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def _decimals_among(size: float, shared: int) -> int:
    """Return the decimals shared with other figures, unless they would leave `size` under two digits."""
    needed = decimals_for(size)
    is_rounding = abs(size) < _ROUNDING and needed > shared + 9
    return shared if not size or is_rounding or needed <= shared + 1 else needed


def number_among(value: float, shared: int) -> str:
    return number(value, _decimals_among(value, shared))


def money(amount: float) -> str:
    return number(amount, max(0, decimals_for(amount)))


def people(count: int) -> str:
    """Round the size of an experiment to two digits, since it rests on an estimated effect."""
    return number(count, min(0, decimals_for(count, 2)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """Write a share to one decimal, or to as many as keep it from reading as none or all."""
    decimals = max(1, decimals_for(100 * min(share, 1 - share), 1))
    return f"{round(100 * share, decimals):.12g}%"


def probability(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _width(estimate: Estimate) -> float:
    """Return about the width of the interval, which is 0 for an exact figure."""
    width = 4 * estimate.se if estimate.se else (estimate.high or 0) - (estimate.low or 0)
    return min(width, sys.float_info.max) if width > _ROUNDING * abs(estimate.value) else 0


def shared_decimals(estimates: Sequence[Estimate]) -> int:
    """Return enough decimals for the widest interval, since further digits would be noise."""
    values = [abs(estimate.value) / 10 for estimate in estimates if estimate.reason is None]
    return decimals_for(max(map(_width, estimates), default=0) or max(values, default=0))


def column_decimals(estimates: Sequence[Estimate]) -> list[int]:
    """Give a column one number of decimals, but more to a figure on a much smaller scale."""
    shared = shared_decimals(estimates)
    return [
        shared if cell.reason else _decimals_among(_width(cell) or cell.value, shared) for cell in estimates
    ]


def rounded(estimate: Estimate, decimals: int) -> str:
    return "undefined" if estimate.reason is not None else number(estimate.value, decimals)


def without_intervals(estimates: Sequence[Estimate]) -> list[str]:
    return list(map(rounded, estimates, column_decimals(estimates)))


def with_interval(estimate: Estimate, decimals: int | None = None) -> str:
    decimals = shared_decimals([estimate]) if decimals is None else decimals
    return rounded(estimate, decimals) + _interval(estimate, decimals)


def with_intervals(estimates: Sequence[Estimate]) -> list[str]:
    """Write a column of estimates, with the values aligned."""
    values = without_intervals(estimates)
    width = max(map(len, values))
    intervals = map(_interval, estimates, column_decimals(estimates))
    return [value.rjust(width) + interval for value, interval in zip(values, intervals, strict=True)]


def _interval(estimate: Estimate, decimals: int) -> str:
    if estimate.low is None or estimate.high is None:
        return "" if estimate.reason is not None else " (no interval)"
    return f" ({number(estimate.low, decimals)} to {number(estimate.high, decimals)})"


def rows_left_out(missing: int, weight_zero: int, other_arms: int = 0) -> list[str]:
    reasons = {"with a missing value": missing, "in other arms": other_arms, "of weight zero": weight_zero}
    counts = [f"{count:,} {reason}" for reason, count in reasons.items() if count]
    return [f"Rows left out: {'; '.join(counts)}."] if counts else []


def binning(binned: Mapping[str, Binned], measure: str) -> list[str]:
    if not binned:
        return []
    worst = max(binned.values(), key=Binned.severity)
    text = f"{', '.join(binned)}: summed in bins, which can move {measure} by {worst.error:.2g}"
    if worst.error_over_se is not None:
        text += (
            f", or {100 * worst.error_over_se:.2g}% of its standard error"
            if worst.error_over_se >= 1e-4
            else ", under 0.01% of its standard error"
        )
    return [f"{text}."]


def lead_over_others(question: str, leader: str, comparisons: Sequence[Comparison], measure: str) -> Blocks:
    """Tabulate the leader against each other model, the closest first."""
    pairs = [pair.seen_from(leader) for pair in comparisons if leader in (pair.a, pair.b)]
    pairs.sort(key=lambda pair: pair.difference.value)
    rows = [["Against", "Answer", f"Lead in {measure}"]]
    for pair, lead in zip(pairs, with_intervals([pair.difference for pair in pairs]), strict=True):
        answer = "cannot tell" if not pair.is_significant else "yes" if pair.difference.value > 0 else "no"
        is_nil = not pair.difference.se and abs(pair.difference.value) < 1e-9
        verdict = "no difference" if is_nil else f"{answer} ({probability(pair.p_value)})"
        rows.append([pair.b, verdict, lead])
    note = f"P-values allow for comparing {len(comparisons)} pairs; intervals are for each alone."
    blocks = paragraphs(question) + table(rows, "<<<", "  ")
    return blocks + asides(note) if len(comparisons) > 1 else blocks


def too_few_units(cluster: str | None, what: str) -> str:
    units = "rows" if cluster is None else "clusters"
    return f"No interval or test can be given: a few {units} hold most of {what}."
