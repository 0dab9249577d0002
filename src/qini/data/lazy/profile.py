"""The first pass: what kinds of row there are, and roughly where each key's values lie.

Rows are of one kind if they have the same labels, and their numbers fall on the same sides of every limit
in the table of roles. So a check that looks at a kind's bounds says the same of all its rows.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import narwhals as nw
import numpy as np
from narwhals import Expr

from qini.core.arrays import Array, Floats, Ints, Mask
from qini.core.errors import InputError
from qini.data.backend import Formula
from qini.data.cells import YES_NO, as_label
from qini.data.columns import Column
from qini.data.lazy.bins import rough_key
from qini.data.lazy.engine import Frame, Table
from qini.data.lazy.sums import Term, Terms, among, as_number, select_rows, stacked, times
from qini.data.lazy.tidy import A_NUMBER, MAX_LABELS, Field, Tidy
from qini.data.roles import role_of
from qini.data.sample import Sample

_FIELDS = 256  # There are fewer fields than this, so the place of one is a digit of a kind.


class Profile:
    def __init__(self, tidy: Tidy, keys: Formula, totals: Formula) -> None:
        self.engine, self._tidy, fields = tidy.engine, tidy, tidy.fields
        self._fields = {field.title: field for field in fields}
        self._labels = [field.name for field in fields if field.is_grouped]
        self._words = [field.word for field in fields if field.word]
        ranked = keys(self.of_role)
        self._places = {name: place for place, name in enumerate(dict.fromkeys(map(repr, ranked)))}
        self._keys = {self.place_of(key): key for key in ranked}
        self._terms = Terms("t", self._weighted(totals))
        self._take()
        if tidy.learn_from(self._kinds):
            self._take()

    def of_role(self, role: str) -> list[Expr]:
        return [field.expression for field in self._tidy.fields if field.role == role]

    def expression(self, column: Column) -> Expr:
        return self._fields[column.name].expression

    def place_of(self, key: Expr) -> int:
        """Return the number by which the `rough` bins know one of the keys."""
        return self._places[repr(key)]

    def columns(self) -> dict[str, Column]:
        """Return the user's columns, with an entry for each kind of row."""
        return {title: self._column(field) for title, field in self._fields.items()}

    def rows(self, sample: Sample) -> Frame:
        """Return those of the kinds that are still in the sample."""
        frame = self._frame
        for name in (
            "kind",
            *self._labels,
            *(field.word for field in self._tidy.fields if field.word and field.is_numeric),
        ):
            kept = set(self._kinds[name][sample.row_numbers()].tolist())
            if kept != set(self._kinds[name].tolist()):
                frame = frame.filter(among(nw.col(name), sorted(kept)))
        return frame

    def labels(self, column: Column) -> Array:
        """Return the label of each of its entries, as the engine spells it."""
        labels = self._kinds[self._fields[column.name].name]
        return labels if column.source_rows is None else labels[column.source_rows]

    def totals(self, formula: Formula, kinds: Ints) -> list[float]:
        """Return the weight of these kinds, then the weighted total of each column of the formula."""
        return [
            float(self._terms.read(select_rows(self._kinds, kinds), term).sum())
            for term in self._weighted(formula)
        ]

    def has_two_clusters(self, kinds: Ints) -> bool:
        (name,) = (field.name for field in self._tidy.fields if field.role == "cluster")
        return (
            len({label for end in ("low", "high") for label in self._kinds[f"{end}_{name}"][kinds].tolist()})
            > 1
        )

    def _weighted(self, formula: Formula) -> list[Term]:
        weight = next(iter(self.of_role("weight")), None)
        return [weight, *(times(weight, term) for term in formula(self.of_role))]

    def _take(self) -> None:
        """Group by kind and by each key's rough bins in one query, which takes each row once for each."""
        fields, groups = self._tidy.fields, [*self._labels, *self._words]
        self._frame = self._tidy.frame().with_columns(kind=self._kind())
        bounded = [field.name for field in fields if not field.is_grouped and not self._is_key(field)]
        entries = {place: nw.when(key.abs() < math.inf).then(key) for place, key in self._keys.items()}
        entry, is_kind = nw.col("entry"), nw.col("place") == len(entries)
        beside = [*groups, *bounded, *self._terms.columns]
        query = (
            stacked(self._terms.added_to(self._frame), entries | {len(entries): nw.col("kind")}, beside)
            .filter(~entry.is_null())
            .with_columns(
                key=nw.when(is_kind).then(entry).otherwise(rough_key(entry)),
                **{name: nw.when(is_kind).then(nw.col(name)) for name in groups},
            )
            .group_by("place", "key", *groups)
            .agg(
                *self._terms.sums(),
                *(nw.col(name).min().alias(f"low_{name}") for name in ["entry", *bounded]),
                *(nw.col(name).max().alias(f"high_{name}") for name in ["entry", *bounded]),
            )
        )
        table = self.engine.fetch(query.head(MAX_LABELS))
        if len(table["key"]) == MAX_LABELS:
            titles = [
                field.title for field in fields if field.is_grouped or (field.word and field.is_numeric)
            ]
            raise InputError(
                f"There are over {MAX_LABELS:,} different labels in {' and '.join(titles)}. Check that "
                "the right columns are named, and that those of numbers hold no text."
            )
        self.rough = select_rows(table, table["place"] < len(entries))
        kinds = select_rows(table | {"kind": table["key"]}, table["place"] == len(entries))
        order = sorted(
            range(len(kinds["kind"])), key=lambda kind: [str(kinds[name][kind]) for name in ["kind", *groups]]
        )
        self._kinds: Table = select_rows(kinds, np.array(order, np.intp))

    def _is_key(self, field: Field) -> bool:
        """The bounds of such a column are read off its bins, or else each key would carry all the others."""
        return role_of(field.role).holds == "keys" and repr(field.expression) in self._places

    def _kind(self) -> Expr:
        """Return a number whose digits are the first missing column, the first infinite one and each side."""
        fields = self._tidy.fields

        def first(has_fault: Callable[[Field], Expr], among: list[Field]) -> Expr:
            found = [nw.when(has_fault(field)).then(fields.index(field) + 1.0) for field in among]
            return nw.coalesce(*found, nw.lit(0.0))

        def is_missing(field: Field) -> Expr:
            return nw.col(field.word if field.word and field.is_numeric else field.name).is_null()

        numeric = [field for field in fields if field.is_numeric]
        kind = first(is_missing, [field for field in fields if not field.is_grouped])
        kind, digit = (
            kind + _FIELDS * first(lambda field: nw.col(field.name).abs() == math.inf, numeric),
            _FIELDS**2.0,
        )
        for field in numeric:
            column = nw.col(field.name)
            if sides := [
                as_number(column > limit) + as_number(column >= limit) for limit in role_of(field.role).limits
            ]:
                kind, digit = (
                    kind + digit * sum(sides[1:], sides[0]).fill_null(0.0),
                    (2 * len(sides) + 1) * digit,
                )
        return kind

    def _column(self, field: Field) -> Column:
        kinds, greatest = self._kinds, None
        if field.is_grouped:
            entries = kinds[field.name].tolist()
        elif field.is_numeric:
            least, greatest = self._bounds(field)
            is_whole = field.dtype.is_integer() and bool((np.abs(least) < 2**53).all())
            entries = (least.astype(np.int64) if is_whole else least).tolist()
            if field.word is not None:
                pairs = zip(entries, kinds[field.word].tolist(), strict=True)
                entries = [entry if word == A_NUMBER else _as_word(word) for entry, word in pairs]
        else:
            entries = kinds[f"low_{field.name}"].tolist()
        # Beside a null, NumPy would round long integers.
        values = np.array(
            entries, object if any(isinstance(entry, str | None) for entry in entries) else None
        )
        column = Column.in_role(field.role, values, field.title)
        return replace(
            column, origin=self._tidy.origin, counts=kinds["count"].astype(np.int64), greatest=greatest
        )

    def _bounds(self, field: Field) -> tuple[Floats, Floats]:
        """Return numbers between which each kind's lie. They are NaN where it has none."""
        if not self._is_key(field):
            return self._kinds[f"low_{field.name}"].astype(float), self._kinds[f"high_{field.name}"].astype(
                float
            )
        bins = select_rows(self.rough, self.rough["place"] == self.place_of(field.expression))
        low, high = bins["low_entry"].astype(float), bins["high_entry"].astype(float)
        if field.dtype.is_integer() and len(low) and np.ptp([low, high]) * 2**30 < abs(low[0]) >= 2**53:
            raise InputError(
                f"{field.title} holds whole numbers too long for an engine to tell apart. Subtract the "
                "least, or bring the rows into memory (--in-memory)."
            )
        place, kind = self._tidy.fields.index(field) + 1, self._kinds["kind"].astype(np.int64)
        faults: list[Mask] = [kind % _FIELDS == place, kind // _FIELDS % _FIELDS == place]
        least, most = low.min(initial=0), high.max(initial=0)
        return np.select(faults, [np.nan, np.inf], least), np.select(faults, [np.nan, np.inf], most)


def _as_word(word: str | None) -> str | None:
    """Python reads a few spellings of numbers that engines do not. They must not pass for one."""
    label = as_label(word)
    is_number = not isinstance(label, str) and math.isfinite(label)
    return f"[{word}]" if is_number and str(word).lower() not in YES_NO else word
