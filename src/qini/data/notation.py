"""Numbers as people write them: with separators, a currency, a percent sign, or an accountant's minus.

The patterns serve both Python, here, and the engines, in `lazy.text`.
"""

import re
from collections.abc import Collection, Mapping

from qini.core.errors import InputError
from qini.data.cells import PLAIN_NUMBER

_SPACE = "[ \u00a0\u202f]"
_SPACERS = " \u00a0\u202f'\u2019"  # Between groups of three digits, these can mean only one thing.
_SIGN = "[-+\u2212]"
CURRENCY = (
    "(?:[A-Z]{0,2}[$]|[€£¥\uffe5₹₩₽₺₪₫₱₦฿円元]|kr|zł|Kč|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|SEK|NOK|DKK|PLN)"
)
OTHER_MARK = {".": ",", ",": "."}


def _number(mark: str) -> str:
    other = OTHER_MARK[mark]
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:[{between}][0-9]{{3}})+" for between in (other, _SPACERS))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ".")
    digits = f"(?:(?:[0-9]+|{grouped}{lakhs})(?:[{mark}][0-9]+)?|[{mark}][0-9]+|[0-9]+[.])"
    before, after = f"{CURRENCY}{_SPACE}*", f"(?:{_SPACE}?(?:{CURRENCY}|%))?"
    amount = f"(?:{before}{digits}|{digits}{after})"
    forms = [f"{_SIGN}?{amount}", f"{_SIGN}?{digits}[eE][-+]?[0-9]+", f"{before}{_SIGN}{digits}"]
    negatives = [f"[(]{amount}[)]", f"{before}[(]{digits}[)]", f"[(]{digits}[)]{after}", f"{amount}-"]
    return f"(?:{'|'.join(forms + negatives)})"


NUMBER = {mark: _number(mark) for mark in OTHER_MARK}
NEGATIVE = "^[^0-9]*[-(\u2212]|-$"
# Removing these, in this order, leaves a number's digits, decimal mark and exponent.
TRIMMINGS = {
    mark: [CURRENCY, f"^[^0-9.,]+|[^0-9]+$|[{other}{_SPACERS}]"] for mark, other in OTHER_MARK.items()
}
NOT_UNIT = f"[eE][-+]?[0-9]+$|[-+\u22120-9.,(){_SPACERS}]"

# A mark before just three digits may be either kind.
IN_DOUBT = "[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*"
# But sums in these currencies, or in an accountant's brackets, have no third decimal after a comma.
_THOUSANDS = "[1-9][0-9]{0,2},[0-9]{3}"
MONEY_IN_THOUSANDS = f"(?:[-+(]?[$£¥\uffe5₹₩]{_SPACE}*[-(]?|[(]){_THOUSANDS}[-)]?|-?{_THOUSANDS}[円元]"
BARE = f"{PLAIN_NUMBER}%?"

_IS_NUMBER = {mark: re.compile(pattern).fullmatch for mark, pattern in NUMBER.items()}
_TRIMMINGS = {mark: list(map(re.compile, patterns)) for mark, patterns in TRIMMINGS.items()}


def is_number(text: str) -> bool:
    """Tell whether the text is a number under either decimal mark."""
    return bool(_IS_NUMBER["."](text) or _IS_NUMBER[","](text))


def as_number(text: str, mark: str) -> float | None:
    if not _IS_NUMBER[mark](text):
        return None
    digits = text
    for trimming in _TRIMMINGS[mark]:
        digits = trimming.sub("", digits)
    # With an exponent 12.3% is exactly 0.123, which a division would miss.
    size = float(digits.replace(",", ".") + "e-2" * ("%" in text))
    return -size if re.search(NEGATIVE, text) else size


def decimal_mark(columns: Mapping[str, Collection[str]], trusts_points: bool) -> str:
    """Return the mark that the numbers in these columns of text show. One that stays in doubt is refused.

    With `trusts_points`, a bare 1.234 has a decimal point unless another number shows a decimal comma.
    """
    shown: dict[str, tuple[str, str]] = {}
    for name, texts in columns.items():
        for text in texts:
            marks = [mark for mark, fits in _IS_NUMBER.items() if fits(text)]
            if len(marks) == 1:
                shown.setdefault(marks[0], (name, text))
            elif marks and re.fullmatch(MONEY_IN_THOUSANDS, text):
                shown.setdefault(".", (name, text))
            elif marks and re.fullmatch(IN_DOUBT, text) and not (trusts_points and re.fullmatch(BARE, text)):
                shown.setdefault("either", (name, text))
    way_out = "Say which with --decimal, or qini.File(path, decimal=...); in a data frame, give numbers."
    if "." in shown and "," in shown:
        (name, comma), (other, point) = shown[","], shown["."]
        raise InputError(
            f"{name} holds {comma!r} but {'also' if other == name else f'{other} holds'} {point!r}, so the "
            f"decimal mark could be a point or a comma. {way_out}"
        )
    if list(shown) == ["either"]:
        name, text = shown["either"]
        raise InputError(
            f"{name} holds {text!r}, and no number shows whether the decimal mark is a point or a comma. "
            f"{way_out}"
        )
    return "," if "," in shown else "."


def check_units(name: str, numbers: Collection[str]) -> None:
    units = {re.sub(NOT_UNIT, "", text): text for text in numbers}
    units.pop("", None)
    if len(units) > 1:
        first, second, *_ = sorted(units.values())
        raise InputError(
            f"{name} mixes currencies or units, as in {first!r} and {second!r}. Convert them to one."
        )
