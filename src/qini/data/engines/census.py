"""The first pass: what kinds of row there are, and roughly where each ranked column's values lie.

Rows are of one kind if they have the same labels, and their numbers fall on the same sides of every
limit that a check looks at. Two witnesses, made of a kind's least and greatest numbers, then stand for
all its rows, and go through the same checks as rows in memory.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.data.cells import PLAIN_NUMBER, YES_NO, YES_NO_PAIRS, as_label
from qini.data.columns import Column, Origin
from qini.data.engines import text
from qini.data.engines.bins import rough_key
from qini.data.engines.engine import Engine, Frame, Table
from qini.data.engines.sums import Term, Terms, as_number, rows_of, stacked
from qini.data.experiment import SUREST
from qini.data.names import LABEL_ROLES, title
from qini.data.outcomes import as_events
from qini.data.sample import Sample

_LIMITS: dict[str, list[float]] = {
    "outcome": [0, 1, 2],
    "weight": [0],
    "premium": [0],
    "propensity": [SUREST, 1 - SUREST],
}
_UNBOUNDED = {"score"}  # no check looks at their size
_MOST_GROUPS = 1_000_000
_A_NUMBER = "0"  # the word of any text that reads as a number
_TO_SETTLE = "1?"  # and of other text with a digit, until the decimal mark is known
_A_GAP, _A_NAME = "NA", "name"  # the words of the other texts that clusters have
_MEAN_YES = sorted({*(word for word, yes in YES_NO.items() if yes), *(yes for yes, _ in YES_NO_PAIRS)})


class Census:
    """Columns are asked for by the names that errors use."""

    def __init__(
        self,
        engine: Engine,
        named: Sequence[tuple[str, Any]],
        places: Sequence[int],
        labels: Collection[str],
        origin: Origin,
        positive: object,
    ) -> None:
        """`named` holds roles and their columns, which are at `places`. Roles in `labels` are not numbers."""
        self.engine = engine
        self._roles = {title(role, name): role for role, name in named}
        self._names = {own: f"c{place}" for place, own in enumerate(self._roles)}
        self._given = engine.select(places, list(self._names.values()))
        self._label_roles, self._origin = {*labels, *LABEL_ROLES}, origin
        self._is_settled = False  # whether text has been searched for its decimal mark
        self._have_gaps: set[str] = set()  # clusters that are numbers, among which NA is missing
        for own in (own for own, role in self._roles.items() if role == "outcome" and positive is not None):
            self._mark_events(own, positive)
        self._tidy()

    def _mark_events(self, own: str, positive: object) -> None:
        """Puts 1 and 0 in place of the outcome's two labels, which takes a pass to find them."""
        name, cell = self._names[own], text.trimmed(nw.col(self._names[own]))
        found = self.engine.fetch(self._given.select(cell.alias(name)).unique().head(_MOST_GROUPS))[name]
        events = as_events(Column.of(own, found), positive).values
        is_event, is_known = (_among(cell, found[rows].tolist()) for rows in (events == 1, events >= 0))
        self._given = self._given.with_columns(nw.when(is_known).then(as_number(is_event)).alias(name))

    def _tidy(self) -> None:
        self._keys: dict[str, str] = {}  # the column of labels or words, for each that has one
        self._cluster_words: dict[str, str] = {}
        self._numeric: list[str] = []
        self._whole: set[str] = set()  # errors show these without a decimal point
        tidy: dict[str, Expr] = {}
        for (own, role), dtype in zip(
            self._roles.items(), self._given.collect_schema().values(), strict=True
        ):
            tidy |= self._tidied(own, dtype, role in self._label_roles)
        self._faulty = [own for own in self._roles if own in self._numeric or own not in self._keys]
        self._frame = self._given.select(**tidy).with_columns(kind=self._kind())

    def _settle(self, kinds: Table) -> bool:
        """Whether the census is to be taken again, since text turned out to be more than plain numbers."""
        words = {
            own: set(kinds[key].tolist()) - {None} for own, key in (self._keys | self._cluster_words).items()
        }
        gaps = {own for own in self._cluster_words if words[own] == {_A_NUMBER, _A_GAP}}
        texts = [own for own in self._numeric if own in self._keys]
        has_digits = not self._is_settled and any(_TO_SETTLE in words[own] for own in texts)
        if has_digits:
            names = {self._names[own]: own for own in texts}
            frame = self._given.select(**{name: text.trimmed(nw.col(name)) for name in names})
            mark = text.settle_mark(frame, names, self.engine.fetch, self._origin)
            self._origin, self._is_settled = replace(self._origin, decimal=mark), True
        self._have_gaps |= gaps
        if has_digits or gaps:
            self._tidy()
        return has_digits or bool(gaps)

    def take(self, ranked: Sequence[Expr], terms: Terms) -> dict[str, Column]:
        """Returns the witnesses. `terms` are summed for each kind of row."""
        bounded = [self._names[own] for own in self._faulty if self._roles[own] not in _UNBOUNDED]
        keys = [*self._keys.values(), *self._cluster_words.values()]
        entry, is_kind = nw.col("entry"), nw.col("place") == len(ranked)
        entries = [nw.when(column.abs() < math.inf).then(column) for column in ranked] + [nw.col("kind")]
        query = (
            stacked(terms.added_to(self._frame), dict(enumerate(entries)), [*keys, *bounded, *terms.columns])
            .filter(~entry.is_null())
            .with_columns(
                key=nw.when(is_kind).then(entry).otherwise(rough_key(entry)),
                **{key: nw.when(is_kind).then(nw.col(key)) for key in keys},
            )
            .group_by("place", "key", *keys)
            .agg(
                *terms.sums(),
                *(nw.col(name).min().alias(f"low_{name}") for name in ["entry", *bounded]),
                *(nw.col(name).max().alias(f"high_{name}") for name in ["entry", *bounded]),
            )
        )
        table = self.engine.fetch(query.head(_MOST_GROUPS))
        if len(table["key"]) == _MOST_GROUPS:
            raise InputError(
                f"There are over {_MOST_GROUPS:,} different labels in {' and '.join(self._keys)}. Check that "
                "the right columns are named, and that those of numbers hold no text."
            )
        self.rough = rows_of(table, table["place"] < len(ranked))
        kinds = rows_of(table, table["place"] == len(ranked))
        if self._settle(kinds):
            return self.take(ranked, terms)
        order = sorted(
            range(len(kinds["key"])), key=lambda kind: [str(kinds[k][kind]) for k in ["key", *keys]]
        )
        self._kinds, self._terms = rows_of(kinds, np.array(order, np.intp)), terms
        counts = self._kinds["count"].astype(np.int64)
        # The second witness stands for one row, and is there only if the kind has two.
        self._kind_of = np.append(np.arange(len(counts)), np.flatnonzero(counts > 1))
        counts = np.append(np.maximum(counts - 1, 1), np.ones(np.count_nonzero(counts > 1), np.int64))
        return {own: self._witness(own).standing_for(counts) for own in self._roles}

    def column(self, own: str) -> Expr:
        """Numbers, or labels. A word among numbers is 1 if it means yes, and otherwise 0."""
        column = nw.col(self._names[own])
        if own not in self._numeric or own not in self._keys:
            return column
        words = nw.col(self._keys[own]).str.to_lowercase()
        return nw.when(column.is_null()).then(as_number(words.is_in(_MEAN_YES))).otherwise(column)

    def of_role(self, role: str) -> Term:
        return next(iter(self.all_of_role(role)), None)

    def all_of_role(self, role: str) -> list[Expr]:
        return [self.column(own) for own, other in self._roles.items() if other == role]

    def rows(self, sample: Sample) -> Frame:
        """Those whose witnesses are still in the sample."""
        kinds, frame = np.unique(self._kinds_in(sample)), self._frame
        for key, found in {"kind": "key", **{key: key for key in self._keys.values()}}.items():
            kept = set(self._kinds[found][kinds].tolist())
            if kept != set(self._kinds[found].tolist()):
                frame = frame.filter(_among(nw.col(key), sorted(kept)))
        return frame

    def marked(self, sample: Sample, own: str, marks: Array) -> Expr:
        """1 for rows that have the label of a marked witness, else 0."""
        labels = sorted(set(self._labels(sample, own)[marks].tolist()))
        return as_number(_among(self.column(own), labels))

    def coded(self, frame: Frame, sample: Sample, own: str, codes: Array, name: str) -> Frame:
        """With a column `name` that holds the code which the witnesses of each row's label have."""
        code_of = dict(zip(self._labels(sample, own).tolist(), codes.tolist(), strict=True))
        table = {self._names[own]: np.array(list(code_of)), name: np.array(list(code_of.values()), np.int64)}
        return frame.join(self.engine.table(table), on=self._names[own], how="left")

    def total(self, sample: Sample, term: Term, where: Array | slice = slice(None)) -> float:
        """Of one of the terms, over the rows of these witnesses."""
        return float(
            self._terms.read(rows_of(self._kinds, np.unique(self._kinds_in(sample)[where])), term).sum()
        )

    def _labels(self, sample: Sample, own: str) -> Array:
        return self._kinds[self._keys[own]][self._kinds_in(sample)]

    def _kinds_in(self, sample: Sample) -> Array:
        witnesses = next(iter(sample.columns.values())).source_rows
        return self._kind_of if witnesses is None else self._kind_of[witnesses]

    def _tidied(self, own: str, dtype: Any, is_label: bool) -> dict[str, Expr]:
        name, role = self._names[own], self._roles[own]
        column, is_text = nw.col(name), dtype in (nw.String, nw.Categorical, nw.Enum)
        is_name = dtype.is_temporal() or dtype == nw.Unknown  # Narwhals has no type for a UUID.
        if not (is_text or dtype.is_numeric() or dtype == nw.Boolean or (is_label and is_name)):
            raise InputError(f"{own} must be one column of numbers or labels: it holds {dtype}.")
        if is_label and role != "cluster":  # of which there may be as many as rows
            self._keys[own] = name
        if not is_label:
            self._numeric.append(own)
            self._whole |= {own} if dtype.is_integer() else set()
        if dtype.is_float():
            return {name: _without_nan(column)}
        if not is_label:
            return self._numbers_and_words(own) if is_text else {name: column.cast(nw.Float64)}
        if (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)) or (
            dtype == nw.Boolean and role != "cluster"
        ):
            return {name: column}
        cell = text.of_moment(column) if dtype == nw.Datetime else text.trimmed(column)
        if role != "cluster" or not is_text:
            return {name: cell}
        is_gap = text.is_missing_word(cell)
        if own in self._have_gaps:
            return {name: nw.when(~is_gap).then(cell)}
        self._cluster_words[own] = f"{name}_word"
        other = nw.when(is_gap).then(nw.lit(_A_GAP)).otherwise(nw.when(~cell.is_null()).then(nw.lit(_A_NAME)))
        return {
            name: cell,
            f"{name}_word": nw.when(text.spells(cell, PLAIN_NUMBER)).then(nw.lit(_A_NUMBER)).otherwise(other),
        }

    def _numbers_and_words(self, own: str) -> dict[str, Expr]:
        name = self._names[own]
        cell, self._keys[own] = text.trimmed(nw.col(name)), f"{name}_word"
        if self._is_settled:
            number, word = text.as_number(cell, self._origin.decimal or "."), cell
        else:
            is_sure = self._origin.decimal == "." or (
                self._origin.decimal is None and self._origin.trusts_points
            )
            number = (
                nw.when(text.spells(cell, PLAIN_NUMBER if is_sure else "[0-9]+")).then(cell).cast(nw.Float64)
            )
            word = nw.when(cell.str.contains("[0-9]")).then(nw.lit(_TO_SETTLE)).otherwise(cell)
        return {
            name: number,
            self._keys[own]: nw.when(number.is_null()).then(word).otherwise(nw.lit(_A_NUMBER)),
        }

    def _kind(self) -> Expr:
        """One number, whose digits are the first missing column, the first infinite one, and each side."""

        def first(has_fault: Callable[[str], Expr], columns: list[str]) -> Expr:
            found = [nw.when(has_fault(own)).then(self._faulty.index(own) + 1.0) for own in columns]
            return nw.coalesce(*found, nw.lit(0.0))

        def is_missing(own: str) -> Expr:
            return nw.col(self._keys.get(own, self._names[own])).is_null()

        kind = first(is_missing, self._faulty)
        kind = kind + 256 * first(lambda own: nw.col(self._names[own]).abs() == math.inf, self._numeric)
        digit = 256.0**2
        for own in self._numeric:
            column, limits = nw.col(self._names[own]), _LIMITS.get(self._roles[own], [])
            sides = [as_number(column > limit) + as_number(column >= limit) for limit in limits]
            if sides:
                kind, digit = kind + digit * sum(sides[1:], sides[0]).fill_null(0.0), 8 * digit
        return kind

    def _witness(self, own: str) -> Column:
        name, kinds = self._names[own], rows_of(self._kinds, self._kind_of)
        if own not in self._faulty:
            entries: list[Any] = kinds[name].tolist()
        elif self._roles[own] in _UNBOUNDED:
            place, faults = self._faulty.index(own) + 1, kinds["key"].astype(np.int64)
            entries = np.select(
                [faults % 256 == place, faults // 256 % 256 == place], [np.nan, np.inf]
            ).tolist()
        else:
            firsts = len(self._kinds["key"])
            entries = [*kinds[f"low_{name}"][:firsts].tolist(), *kinds[f"high_{name}"][firsts:].tolist()]
        if own in self._numeric and own in self._keys:
            words: list[Any] = kinds[self._keys[own]].tolist()
            entries = [
                entry if word == _A_NUMBER else _as_word(word)
                for entry, word in zip(entries, words, strict=True)
            ]
        if own in self._whole and all(entry is not None and abs(entry) < 2**53 for entry in entries):
            entries = list(map(int, entries))
        # Beside a null, NumPy would round long integers.
        values = np.array(
            entries, object if any(isinstance(entry, str | None) for entry in entries) else None
        )
        column = Column.of(own, values, verbatim=self._roles[own] in LABEL_ROLES)
        return replace(column, origin=self._origin)


def in_unit(column: Term, unit: float) -> Term:
    if not 1e-100 < unit < 1e100:
        raise InputError(f"data holds numbers of size {unit:.0e}, which an engine cannot sum. Rescale them.")
    return column if column is None or unit == 1 else column / unit


def _as_word(word: str | None) -> str | None:
    """Python reads a few spellings of numbers that engines do not. They must not pass for one."""
    label = as_label(word)
    is_number = not isinstance(label, str) and math.isfinite(label)
    return f"[{word}]" if is_number and str(word).lower() not in YES_NO else word


def _without_nan(column: Expr) -> Expr:
    """Engines take NaN for a large number."""
    return nw.when(~column.is_nan()).then(column.cast(nw.Float64))


def _among(column: Expr, labels: list[Any]) -> Expr:
    return column == nw.lit(labels[0]) if len(labels) == 1 else column.is_in(labels)
