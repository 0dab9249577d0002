"""The user's columns as an engine can sum them: floats, trimmed labels, and null for all that is missing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
from narwhals import Expr
from narwhals.dtypes import DType

from qini.core.errors import InputError
from qini.data.cells import PLAIN_NUMBER, YES_NO, YES_NO_PAIRS
from qini.data.columns import Column, Origin
from qini.data.lazy import text
from qini.data.lazy.engine import Engine, Frame, Table
from qini.data.lazy.sums import among, as_number
from qini.data.outcomes import as_events
from qini.data.roles import role_of, title

MAX_LABELS = 1_000_000

# Text among numbers or clusters is grouped by a word, so that the first pass shows what kinds there are.
A_NUMBER = "0"  # This is the word of any text that reads as a number.
_TO_SETTLE = "1?"  # This is that of other text with a digit, until the decimal mark is known.
_A_GAP, _A_NAME = "NA", "name"
_MEAN_YES = sorted({*(word for word, yes in YES_NO.items() if yes), *(yes for yes, _ in YES_NO_PAIRS)})


@dataclass(frozen=True)
class Field:
    """One of the user's columns."""

    title: str
    role: str
    name: str  # This is ours, so that no name of the user's enters a query.
    dtype: DType
    is_numeric: bool

    @property
    def is_text(self) -> bool:
        return self.dtype in (nw.String, nw.Categorical, nw.Enum)

    @property
    def is_grouped(self) -> bool:
        """Whether its labels are few. There may be as many clusters as rows."""
        return not self.is_numeric and self.role != "cluster"

    @property
    def word(self) -> str | None:
        """The name of the column of its words, if it has one."""
        return f"{self.name}_word" if self.is_text and not self.is_grouped else None

    @property
    def expression(self) -> Expr:
        """Its numbers or labels. A word among numbers is 1 if it means yes, and otherwise 0."""
        column = nw.col(self.name)
        if not self.is_numeric or self.word is None:
            return column
        means_yes = nw.col(self.word).str.to_lowercase().is_in(_MEAN_YES)
        return nw.when(column.is_null()).then(as_number(means_yes)).otherwise(column)


class Tidy:
    def __init__(
        self,
        engine: Engine,
        named: Sequence[tuple[str, object]],
        places: Sequence[int],
        labels: Collection[str],
        origin: Origin,
        positive: object,
    ) -> None:
        """`named` holds roles and their columns, which are at `places`. Roles in `labels` are not numbers."""
        self.engine, self.origin = engine, origin
        names = [f"c{place}" for place in range(len(named))]
        self._given = engine.select(places, names)
        for name, (role, column) in zip(names, named, strict=True):
            if role == "outcome" and positive is not None:
                self._mark_events(name, title(role, column), positive)
        self.fields = [
            Field(title(role, column), role, name, dtype, role_of(role).is_numeric and role not in labels)
            for (role, column), (name, dtype) in zip(named, self._given.collect_schema().items(), strict=True)
        ]
        self._is_settled = False  # Whether text has been searched for its decimal mark.
        self._have_gaps: set[str] = set()  # These are clusters that are numbers, among which NA is missing.

    def frame(self) -> Frame:
        return self._given.select(
            **dict(item for field in self.fields for item in self._tidied(field).items())
        )

    def learn_from(self, kinds: Table) -> bool:
        """Return whether the frame has changed, since text turned out to be more than plain numbers."""
        words = {field: set(kinds[field.word].tolist()) - {None} for field in self.fields if field.word}
        gaps = {field.name for field in words if not field.is_numeric and words[field] == {A_NUMBER, _A_GAP}}
        texts = [field for field in words if field.is_numeric]
        has_digits = not self._is_settled and any(_TO_SETTLE in words[field] for field in texts)
        if has_digits:
            titles = {field.name: field.title for field in texts}
            frame = self._given.select(**{name: text.trimmed(nw.col(name)) for name in titles})
            mark = text.settle_mark(frame, titles, self.engine.fetch, self.origin)
            self.origin, self._is_settled = replace(self.origin, decimal=mark), True
        self._have_gaps |= gaps
        return has_digits or bool(gaps)

    def _mark_events(self, name: str, title: str, positive: object) -> None:
        """Put 1 and 0 in place of the outcome's two labels, which takes a pass to find them."""
        cell = text.trimmed(nw.col(name))
        found = self.engine.fetch(self._given.select(cell.alias(name)).unique().head(MAX_LABELS))[name]
        events = as_events(Column.of(title, found), positive).values
        is_event, is_known = (among(cell, found[rows].tolist()) for rows in (events == 1, events >= 0))
        self._given = self._given.with_columns(nw.when(is_known).then(as_number(is_event)).alias(name))

    def _tidied(self, field: Field) -> dict[str, Expr]:
        name, dtype, column = field.name, field.dtype, nw.col(field.name)
        is_name = dtype.is_temporal() or dtype == nw.Unknown  # Narwhals has no type for a UUID.
        if not (
            field.is_text or dtype.is_numeric() or dtype == nw.Boolean or (is_name and not field.is_numeric)
        ):
            raise InputError(f"{field.title} must be one column of numbers or labels: it holds {dtype}.")
        if field.word is not None:
            read = self._number_and_word if field.is_numeric else self._cluster_and_word
            return dict(zip((name, field.word), read(field), strict=True))
        if dtype.is_float():  # Engines take NaN for a large number.
            return {name: nw.when(~column.is_nan()).then(column.cast(nw.Float64))}
        if field.is_numeric:
            return {name: column.cast(nw.Float64)}
        is_integer = dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
        if is_integer or (dtype == nw.Boolean and field.is_grouped):
            return {name: column}
        return {name: text.of_moment(column) if dtype == nw.Datetime else text.trimmed(column)}

    def _cluster_and_word(self, field: Field) -> tuple[Expr, Expr]:
        cell = text.trimmed(nw.col(field.name))
        is_gap = text.is_missing_word(cell)
        if field.name in self._have_gaps:
            return nw.when(~is_gap).then(cell), nw.lit(A_NUMBER)
        other = nw.when(is_gap).then(nw.lit(_A_GAP)).otherwise(nw.when(~cell.is_null()).then(nw.lit(_A_NAME)))
        return cell, nw.when(text.spells(cell, PLAIN_NUMBER)).then(nw.lit(A_NUMBER)).otherwise(other)

    def _number_and_word(self, field: Field) -> tuple[Expr, Expr]:
        cell, origin = text.trimmed(nw.col(field.name)), self.origin
        if self._is_settled:
            number, word = text.as_number(cell, origin.decimal or "."), cell
        else:
            is_sure = origin.decimal == "." or (origin.decimal is None and origin.trusts_points)
            number = (
                nw.when(text.spells(cell, PLAIN_NUMBER if is_sure else "[0-9]+")).then(cell).cast(nw.Float64)
            )
            word = nw.when(cell.str.contains("[0-9]")).then(nw.lit(_TO_SETTLE)).otherwise(cell)
        return number, nw.when(number.is_null()).then(word).otherwise(nw.lit(A_NUMBER))
