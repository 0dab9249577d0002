"""Dates, typed or written, as days since the start of 1970. Their order of day and month is never guessed."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from qini.core.errors import InputError

ORDERS = ("dmy", "mdy")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_YEAR, _SHORT_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_DAY, _MONTH, _NAME = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<month>[a-z]{3,9})\.?"
_EITHER = r"(?P<first>\d\d?){0}(?P<second>\d\d?){0}"
_TIME = r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?)?"
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?",
        rf"{_YEAR}[-/年](?P<month>\d\d|\d(?=月))月?",
        _EITHER.format("/") + _SHORT_YEAR,
        _EITHER.format("-") + _YEAR,
        rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}",  # Those who write points put the day first.
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}(?:st|nd|rd|th)?[- ]?{_NAME},?[- ]?{_SHORT_YEAR}",
        rf"{_NAME} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}",
        rf"{_NAME}[- ]{_YEAR}",
    )
]
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def is_date(item: object) -> bool:
    return any(not math.isnan(_days(item, order)) for order in ORDERS)


def days_of(name: str, items: list[object], order: str | None) -> list[float]:
    """Return each item's days, or NaN if it is no date. Without an `order`, the items have to show it."""
    if order is not None:
        return [_days(item, order) for item in items]
    day_first, month_first = (days_of(name, items, order) for order in ORDERS)
    shown: dict[str, object] = {}
    for item, one, other in zip(items, day_first, month_first, strict=True):
        if one != other and (one == one or other == other):
            shown.setdefault("mdy" if one != one else "dmy" if other != other else "either", item)
    if "dmy" in shown and "mdy" in shown:
        raise InputError(
            f"{name} has the day first in {shown['dmy']!r}, and the month first in {shown['mdy']!r}. "
            "Write its dates in one way, such as 2024-01-31."
        )
    if list(shown) == ["either"]:
        raise InputError(
            f"{name} holds {shown['either']!r}, and no date shows whether the day or the month comes first. "
            "Say which with --dates, or qini.File(path, dates=...); in a data frame, give dates."
        )
    return month_first if "mdy" in shown else day_first


def date_of(days: float) -> str:
    return str((_EPOCH + timedelta(days)).replace(tzinfo=None, microsecond=0)).removesuffix(" 00:00:00")


def _days(item: object, order: str) -> float:
    with suppress(KeyError, ValueError):
        moment = _parsed(item.strip(), order) if isinstance(item, str) else item
        if isinstance(moment, date) and moment == moment:  # pandas' NaT is a date too.
            if not isinstance(moment, datetime):
                return float((moment - _EPOCH.date()).days)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(1)
    return math.nan


def _parsed(text: str, order: str) -> datetime | None:
    if _ISO_DAY.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.removesuffix(" UTC"))
    if (match := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)) is None:
        return None
    parts = {part: value.lower() for part, value in match.groupdict().items() if value}
    if "first" in parts:
        pair = parts["first"], parts["second"]
        parts["day"], parts["month"] = pair if order == "dmy" else pair[::-1]
    year, hour = int(parts["year"]), int(parts.get("hour", 0))
    if year < 100:  # As POSIX has it, 69 is 1969 and 68 is 2068.
        year += 1900 if year >= 69 else 2000
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTH_NUMBERS[parts["month"]]
    start = datetime(year, month, int(parts.get("day", 1)), hour, int(parts.get("minute", 0)))
    return start + timedelta(seconds=float(parts.get("seconds", 0)))
