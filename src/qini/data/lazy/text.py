"""The rules of `cells` and `notation`, as expressions for a column of text in an engine."""

from collections.abc import Callable, Mapping

import narwhals as nw
from narwhals import Expr

from qini.core.arrays import Array
from qini.data import notation
from qini.data.cells import MISSING_WORDS, NULLS, PADDING
from qini.data.columns import Origin
from qini.data.lazy.engine import Frame

_ESCAPES = {ord(sign): f"\\{sign}" for sign in "\\.?"}


def trimmed(column: Expr) -> Expr:
    """Trim the text, and make it null where it is missing in any role."""
    text = column.cast(nw.String).str.replace_all(f"^[{PADDING}]+|[{PADDING}]+$", "")
    return nw.when(~_is_among(text, NULLS)).then(text)


def of_moment(column: Expr) -> Expr:
    """Write a moment as `cells.as_name` does: without a fraction of zero, or the time of midnight."""
    whole = column.cast(nw.String).str.replace_all("[.]0+$", "")
    return whole.str.replace_all(" 00:00:00$", "")


def spells(text: Expr, pattern: str) -> Expr:
    return text.str.contains(f"^(?:{pattern})$")


def is_missing_word(text: Expr) -> Expr:
    return _is_among(text.str.to_lowercase(), MISSING_WORDS)


def as_number(text: Expr, mark: str) -> Expr:
    """Read text as `notation.as_number` does."""
    digits = nw.when(spells(text, notation.NUMBER[mark])).then(text)
    for trimming in notation.TRIMMINGS[mark]:
        digits = digits.str.replace_all(trimming, "")
    exponent = nw.when(text.str.contains("%", literal=True)).then(nw.lit("e-2")).otherwise(nw.lit(""))
    size = nw.concat_str(digits.str.replace_all(",", ".", literal=True), exponent).cast(nw.Float64)
    return size * nw.when(text.str.contains(notation.NEGATIVE)).then(-1.0).otherwise(1.0)


def settle_mark(
    frame: Frame, names: Mapping[str, str], fetch: Callable[[Frame], Mapping[str, Array]], origin: Origin
) -> str:
    """Return the decimal mark of the trimmed columns that key `names`. Mixed units are refused.

    One pass finds an example of each kind of number, and those go through the checks of text in memory.
    """
    found: dict[str, Expr] = {}
    for column in names:
        text = nw.col(column)
        point, comma = (spells(text, notation.NUMBER[mark]) for mark in ".,")
        in_doubt = point & comma & spells(text, notation.IN_DOUBT)
        kinds = {
            "point": (point & ~comma) | (in_doubt & spells(text, notation.MONEY_IN_THOUSANDS)),
            "comma": comma & ~point,
            "doubt": in_doubt,
            "dressed": in_doubt & ~spells(text, notation.BARE),
        }
        found |= {f"{column}_{kind}": nw.when(is_kind).then(text) for kind, is_kind in kinds.items()}
        # With its unit in front, the least and the greatest text have different units if any two have.
        unit = text.str.replace_all(notation.NOT_UNIT, "")
        has_unit = text.str.contains(f"{notation.CURRENCY}|%") & (point | comma)
        with_unit = nw.when(has_unit).then(nw.concat_str(unit, text, separator="\t"))
        found |= {f"{column}_unit": with_unit}
    least = [nw.col(name).min() for name in found]
    most = [nw.col(f"{column}_unit").max().alias(f"{column}_last") for column in names]
    row = {
        name: values.tolist()[0]
        for name, values in fetch(frame.select(**found).select(*least, *most)).items()
    }
    examples = {}
    for column, name in names.items():
        texts = (text for key, text in row.items() if key.startswith(f"{column}_") and text is not None)
        examples[name] = [text.rpartition("\t")[2] for text in texts]
        notation.check_units(name, examples[name])
    return origin.decimal or notation.decimal_mark(examples, origin.trusts_points)


def _is_among(text: Expr, words: frozenset[str]) -> Expr:
    """Match by a pattern. DuckDB makes a join of a long IN, after which rows can come in any order."""
    return spells(text, "|".join(word.translate(_ESCAPES) for word in sorted(words)))
