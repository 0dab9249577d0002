"""What one cell means by itself, whichever file, frame or engine it came from."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

Label = str | int | float

# These are missing in every role: an empty cell, MySQL's null, and a spreadsheet's errors.
NULLS = frozenset({"", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"})
# Among numbers, so is what pandas, R, Stata and SQL write. "none" is left out, since it often names an arm.
MISSING_WORDS = frozenset({*map(str.lower, NULLS), "nan", "na", "<na>", "nat", "n/a", "null", "."})

YES_NO = {"true": 1, "false": 0, "yes": 1, "no": 0}
# Each of these could be a name too, so a pair counts only in a column that holds nothing else.
YES_NO_PAIRS = [
    *(("y", "n"), ("t", "f"), ("j", "n"), ("ja", "nein"), ("oui", "non"), ("sí", "no"), ("si", "no")),
    *(("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso"), ("vero", "falso"), ("waar", "onwaar")),
]

# These are the characters that `str.strip` removes. Engines have to be told them.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001))))
# Patterns keep to the syntax that Python, DuckDB, Polars and Spark share.
PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

is_plain_number = re.compile(PLAIN_NUMBER).fullmatch


def as_label(item: object) -> Label:
    """Return a number if it is a plain one, NaN if it is missing, or else text without case or padding."""
    text = str(item).strip().casefold()
    if item is None or text in MISSING_WORDS:
        return math.nan
    if text in YES_NO:
        return YES_NO[text]
    if "_" in text:  # Python would read the age band 18_24 as a number.
        return text
    try:
        return int(text) if text.lstrip("-").isdecimal() and len(text) < 40 else float(text)
    except ValueError:
        return text


def as_name(item: object) -> Label:
    """Return text without its padding, a typed value as text would spell it, or NaN if it is missing."""
    if isinstance(item, str):
        return math.nan if (text := item.strip()) in NULLS else text
    if item is None or str(item).lower() in MISSING_WORDS:
        return math.nan
    if isinstance(item, float) and item.is_integer():
        return str(int(Decimal(str(item))))
    if isinstance(item, datetime):
        moment = item if item.tzinfo is None else item.astimezone(UTC).replace(tzinfo=None)
        text = str(moment)
        return text.rstrip("0") if "." in text else text.removesuffix(" 00:00:00")
    return f"{item:f}" if isinstance(item, Decimal) else str(item)


def are_numbers_with_gaps(names: Iterable[Label]) -> bool:
    """Tell whether a word such as NA stands among numbers alone. Among other words it may be Namibia."""
    has_number = has_gap = False
    for name in names:
        if not isinstance(name, str):
            continue
        if name.isdigit() or is_plain_number(name):
            has_number = True
        elif name.lower() in MISSING_WORDS:
            has_gap = True
        else:
            return False
    return has_number and has_gap


def with_flags(labels: list[Label]) -> list[Label]:
    """Put 1 and 0 for a pair such as Y and N, if the column holds nothing else."""
    words = {label for label in labels if isinstance(label, str)}
    for yes, no in YES_NO_PAIRS if 0 < len(words) <= 2 else ():
        if words <= {yes, no}:
            flags = [int(label == yes) if label in words else label for label in labels]
            return flags if {flag for flag in flags if flag == flag} <= {0, 1} else labels
    return labels
