"""Numbers, estimates and comparisons in words."""

import math
from collections.abc import Mapping, Sequence

from qini.core.intervals import ALPHA
from qini.core.results import Binned, Comparison, Estimate
from qini.render.blocks import Blocks, paragraph, table


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimal places that show `digits` digits of `size`; negative for tens and above."""
    return digits - 1 - math.floor(math.log10(abs(size))) if 0 < abs(size) < math.inf else 0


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
    widths = [4 * own.se if own.se else (own.high or 0) - (own.low or 0) for own in estimates]
    widths = [width for width, own in zip(widths, estimates, strict=True) if width > 1e-12 * abs(own.value)]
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
    pairs = [pair.seen_from(leader) for pair in comparisons if leader in (pair.a, pair.b)]
    pairs.sort(key=lambda pair: pair.difference.value)
    rows = [["Against", "Answer", f"Lead in {measure}"]]
    for pair, lead in zip(pairs, with_intervals([pair.difference for pair in pairs]), strict=True):
        answer = "cannot tell" if pair.p_value >= ALPHA else "yes" if pair.difference.value > 0 else "no"
        is_nil = not pair.difference.se and abs(pair.difference.value) < 1e-9
        verdict = "no difference" if is_nil else f"{answer} ({probability(pair.p_value)})"
        rows.append([pair.b, verdict, lead])
    note = paragraph(
        f"P-values allow for comparing {len(comparisons)} pairs; intervals are for each alone.", "  "
    )
    return paragraph(question) + table(rows, "<<<", "  ") + note * (len(comparisons) > 1)
