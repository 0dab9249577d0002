"""Numbers, estimates and comparisons in words."""

import math
import sys
from collections.abc import Mapping, Sequence

from qini.core.design import FEWEST_UNITS
from qini.core.intervals import ALPHA
from qini.core.results import Binned, Comparison, Estimate
from qini.render.blocks import Blocks, aside, paragraph, table

_ROUNDING = 1e-12
_MOST_DIGITS = 15  # that a float holds


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimal places that show `digits` digits of `size`; negative for tens and above."""
    return digits - 1 - math.floor(math.log10(abs(size))) if 0 < abs(size) < math.inf else 0


def number(value: float, decimals: int) -> str:
    """With an exponent where it would be too long to read."""
    if not -12 <= decimals <= 10 or abs(value) >= 10**_MOST_DIGITS:
        digits = decimals - decimals_for(value, 0) if value else 0
        return f"{value + 0.0:.{min(max(digits, 3), _MOST_DIGITS)}g}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def _decimals_among(size: float, shared: int) -> int:
    """Those shared with other figures, unless they would leave `size` fewer than two digits."""
    own = decimals_for(size)
    is_rounding = abs(size) < _ROUNDING and own > shared + 9
    return shared if not size or is_rounding or own <= shared + 1 else own


def number_among(value: float, shared: int) -> str:
    return number(value, _decimals_among(value, shared))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    """To one decimal, or as many as keep it from reading as none or all."""
    decimals = max(1, decimals_for(100 * min(share, 1 - share), 1))
    return f"{round(100 * share, decimals):.12g}%"


def probability(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _width(estimate: Estimate) -> float:
    """0 for an exact figure."""
    width = 4 * estimate.se if estimate.se else (estimate.high or 0) - (estimate.low or 0)
    return min(width, sys.float_info.max) if width > _ROUNDING * abs(estimate.value) else 0


def shared_decimals(estimates: Sequence[Estimate]) -> int:
    """Enough for the widest interval: further digits would be noise."""
    values = [abs(estimate.value) / 10 for estimate in estimates if estimate.reason is None]
    return decimals_for(max(map(_width, estimates), default=0) or max(values, default=0))


def column_decimals(estimates: Sequence[Estimate]) -> list[int]:
    """Shared by all but those on a much smaller scale, which keep their own."""
    shared = shared_decimals(estimates)
    return [shared if own.reason else _decimals_among(_width(own) or own.value, shared) for own in estimates]


def rounded(estimate: Estimate, decimals: int) -> str:
    return "undefined" if estimate.reason is not None else number(estimate.value, decimals)


def without_intervals(estimates: Sequence[Estimate]) -> list[str]:
    return list(map(rounded, estimates, column_decimals(estimates)))


def with_interval(estimate: Estimate, decimals: int | None = None) -> str:
    decimals = shared_decimals([estimate]) if decimals is None else decimals
    return rounded(estimate, decimals) + _interval(estimate, decimals)


def with_intervals(estimates: Sequence[Estimate]) -> list[str]:
    """One cell for each, with the values aligned."""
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
    pairs = [pair.seen_from(leader) for pair in comparisons if leader in (pair.a, pair.b)]
    pairs.sort(key=lambda pair: pair.difference.value)
    rows = [["Against", "Answer", f"Lead in {measure}"]]
    for pair, lead in zip(pairs, with_intervals([pair.difference for pair in pairs]), strict=True):
        answer = "cannot tell" if pair.p_value >= ALPHA else "yes" if pair.difference.value > 0 else "no"
        is_nil = not pair.difference.se and abs(pair.difference.value) < 1e-9
        verdict = "no difference" if is_nil else f"{answer} ({probability(pair.p_value)})"
        rows.append([pair.b, verdict, lead])
    note = f"P-values allow for comparing {len(comparisons)} pairs; intervals are for each alone."
    return paragraph(question) + table(rows, "<<<", "  ") + aside(note) * (len(comparisons) > 1)


def too_few_units(effective_units: float, has_clusters: bool, what: str) -> list[str]:
    if effective_units >= FEWEST_UNITS:
        return []
    units = "clusters" if has_clusters else "rows"
    return [f"No interval or test can be given: a few {units} hold most of {what}."]
