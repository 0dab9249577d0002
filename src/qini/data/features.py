"""A model's features: any kind of table, read one column at a time so that it is never copied whole."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals
import numpy as np

from qini.core.arrays import Mask
from qini.core.errors import InputError
from qini.data import File
from qini.data.columns import Column
from qini.data.roles import find_columns, title
from qini.data.sample import Sample
from qini.data.tables import Several, frame_column, read_roles


@dataclass(frozen=True)
class FeatureTable:
    names: list[str]
    is_named: bool  # If not, the names are x0, x1 and so on.
    rows: int
    index: Any  # Only a pandas frame has one.
    typed_as_categories: set[int]
    _raw: Callable[[int], Any]

    @classmethod
    def of(cls, given: Any) -> "FeatureTable":
        names: Sequence[object]
        raw: Callable[[int], Any]
        index, rows, typed = None, None, set()
        if isinstance(given, Mapping):
            names, raw = list(given), list(given.values()).__getitem__
        elif (frame := _as_frame(given)) is not None:
            names, rows, index = frame.columns, len(frame), narwhals.maybe_get_index(frame)
            kinds = frame.schema.values()
            typed = {i for i, kind in enumerate(kinds) if kind in (narwhals.Categorical, narwhals.Enum)}
            raw = partial(frame_column, frame)
        else:
            names, raw = _matrix_columns(given)
        if not names:
            raise InputError("X has no columns. Give at least one feature.")
        is_named = all(isinstance(name, str) for name in names)
        shown = [str(name) if is_named else f"x{place}" for place, name in enumerate(names)]
        rows = len(_as_column(shown[0], raw(0))) if rows is None else rows
        return cls(shown, is_named, rows, index, typed, raw)

    def column(self, place: int) -> Column:
        column = _as_column(self.names[place], self._raw(place))
        if len(column) != self.rows:
            raise InputError(
                f"{column.name} has length {len(column):,} but {self.names[0]!r} has length {self.rows:,}. "
                "Give one value for each row."
            )
        return column

    def places_of(self, names: Sequence[str], *, by_name: bool) -> list[int]:
        """Find the features that a model was fitted to: by name if both sides have names, else in order."""
        if by_name and self.is_named:
            return find_columns(names, self.names, "X")
        if len(names) != len(self.names):
            raise InputError(
                f"X has {len(self.names)} columns, but the model was fitted to {len(names)}. "
                "Give the same features, in the same order."
            )
        return list(range(len(names)))


def _as_column(name: str, given: Any) -> Column:
    if isinstance(given, Column):
        return replace(given, verbatim=False)
    return Column.of(title("feature", name), given)


def _as_frame(given: Any) -> Any:
    try:
        return narwhals.from_native(given, eager_only=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InputError(f"X has columns of the same name. Rename or remove one. {error}") from None
    except TypeError:
        return None


def _matrix_columns(given: Any) -> tuple[range, Callable[[int], Any]]:
    if hasattr(given, "tocsc"):
        sparse = given.tocsc()
        return range(sparse.shape[1]), lambda place: sparse[:, [place]].toarray()
    matrix = given if isinstance(given, np.ndarray) else np.array(given, dtype=object)
    if matrix.ndim != 2:
        raise InputError(
            f"X is a {type(given).__name__} of shape {matrix.shape}. Give a data frame (collect a lazy one), "
            "a dict of columns, or an array with a row for each person and a column for each feature."
        )
    return range(matrix.shape[1]), lambda place: matrix[:, place]


def is_file(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | File)


def read_features(
    data: Any, is_category: Mapping[Any, bool], positive: object = None, **roles: str | None
) -> tuple[dict[str, Column], dict[str, Column]]:
    """Return the features by name, and the columns of other roles by title.

    Categories are read as text, so that no decimal mark is looked for in them.
    """
    role_of = {name: "category" if is_coded else "feature" for name, is_coded in is_category.items()}
    names = {
        role: Several(name for name in role_of if role_of[name] == role) for role in ("feature", "category")
    }
    others = read_roles(data, positive, **roles, **names)
    Sample.of(others)  # This checks that they describe the same rows, and at least one.
    return {str(name): others.pop(title(role, name)) for name, role in role_of.items()}, others


def take_rows(given: Any, keep: Mask) -> Any:
    """Return the rows of a mask, in the kind of table that was given."""
    if isinstance(given, Mapping):
        return {
            name: column.take(keep) if isinstance(column, Column) else np.asanyarray(column)[keep]
            for name, column in given.items()
        }
    if (frame := _as_frame(given)) is not None:
        return frame[np.flatnonzero(keep)].to_native()
    return _as_matrix(given)[keep]


def take_columns(given: Any, places: list[int]) -> Any:
    if isinstance(given, Mapping):
        return dict(map(list(given.items()).__getitem__, places))
    if (frame := _as_frame(given)) is not None:
        return frame[:, places].to_native()
    return _as_matrix(given)[:, places]


def _as_matrix(given: Any) -> Any:
    return given.tocsr() if hasattr(given, "tocsr") else np.asanyarray(given)
