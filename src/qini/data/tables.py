"""Named columns out of a data frame, a dict of arrays, a file or an engine."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from qini.core.errors import InputError
from qini.data import File
from qini.data.backend import Backend, Formula
from qini.data.columns import Column, Origin, sharing_a_mark
from qini.data.memory import Memory
from qini.data.outcomes import as_events
from qini.data.roles import find_columns, role_of, title
from qini.data.sample import Sample

if TYPE_CHECKING:
    from qini.data.lazy.engine import Engine

MAX_COLUMNS = 100  # Every pair of scores or values is compared, so the work grows with the square.

_NEEDS_ROWS = "Offers, assignment, trees, exposures and grouped tables need the rows in memory."
# No column can be two of these.
_EXCLUSIVE_ROLES = {"outcome", "treatment", "score"}


class Several(list[str]):
    """The names for a role that takes more than one column."""


def listed(option: str, names: str | Iterable[str], minimum: int = 1) -> Several:
    """Check one name or several, and return them as a list."""
    several = Several(names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    if any(isinstance(name, float) for name in several[:1]):
        raise InputError(f"{option} takes the names of columns of data, not their values.")
    if not minimum <= len(several) <= MAX_COLUMNS:
        raise InputError(f"{option} names {len(several):,} columns. Give from {minimum} to {MAX_COLUMNS}.")
    return several


Loaded = tuple[dict[str, Column], Callable[[Sample], Backend[Any]]]


def _nothing(_: object) -> list[Any]:
    return []


def read_roles(data: Any, positive: object = None, **roles: str | list[str] | None) -> dict[str, Any]:
    """Return the columns named for each role, by their titles, in order."""
    with load(data, roles, engines=False, positive=positive) as (given, _):
        return given


@contextmanager
def load(
    data: Any,
    roles: Mapping[str, str | list[str] | None],
    *,
    engines: bool = True,
    positive: object = None,
    labels: Collection[str] = (),
    keys: Formula = _nothing,
    totals: Formula = _nothing,
) -> Iterator[Loaded]:
    """Yield the columns to check, and what makes a backend of a sample once it has been checked.

    If `roles` has the key "id" but no column for it, people are known by their place, so that even an empty
    row is one. Where `positive` names one of the outcome's two labels, the outcome comes as 1 and 0.

    The rest is what an engine must know before its first pass: the numeric roles that hold `labels` this
    time, the `keys` that rows will be ranked by, and the `totals` that will be asked for before any tally.
    """
    named = _named(roles)
    names = [name for _, name in named]

    def in_engine(engine: "Engine", places: list[int], origin: Origin) -> Loaded:
        from qini.data.lazy.backend import Lazy
        from qini.data.lazy.profile import Profile
        from qini.data.lazy.tidy import Tidy

        profile = Profile(Tidy(engine, named, places, labels, origin, positive), keys, totals)
        return profile.columns(), partial(Lazy, profile)

    def in_memory(columns: list[Column]) -> Loaded:
        if positive is not None:
            columns = [
                as_events(column, positive) if column.role == "outcome" else column for column in columns
            ]
        columns = sharing_a_mark(columns, [role_of(column.role).is_numeric for column in columns])
        return {column.name: column for column in columns}, Memory

    # DuckDB and Narwhals are slow to import, so each waits until it is needed.
    if isinstance(data, str | os.PathLike | File):
        from qini.data.files import open_file

        file = data if isinstance(data, File) else File(data)
        if file.in_memory is False and not engines:
            raise InputError(f"{_NEEDS_ROWS} Leave out in_memory=False (--in-duckdb).")
        by_place = "id" in roles and roles["id"] is None
        with open_file(file if engines else replace(file, in_memory=True), named, by_place) as found:
            if isinstance(found, list):
                yield in_memory(
                    [replace(column, role=role) for (role, _), column in zip(named, found, strict=True)]
                )
            else:
                engine = _engine_of(found.rows)
                assert engine is not None
                yield in_engine(engine, list(range(len(names))), found.origin)
    elif not isinstance(data, Mapping) and (engine := _engine_of(data)):
        if not engines:
            raise InputError(f"{_NEEDS_ROWS} Collect the lazy frame first.")
        yield in_engine(engine, find_columns(names, engine.columns, "the data"), Origin())
    else:
        pairs = zip(named, _of_table(data, names), strict=True)
        yield in_memory([Column.in_role(role, given, title(role, name)) for (role, name), given in pairs])


def _named(roles: Mapping[str, str | list[str] | None]) -> list[tuple[str, Any]]:
    named: list[tuple[str, Any]] = []
    for role, names in roles.items():
        if isinstance(names, list) and not isinstance(names, Several):
            raise InputError(
                f"{role} takes the name of one column, not a list. To cross several, join them into one."
            )
        for name in names if isinstance(names, list) else [] if names is None else [names]:
            if not isinstance(name, str | Integral):
                raise InputError(f"{role} must be the name of a column of data, not {type(name).__name__}.")
            for earlier in (other for other, same in named if same == name):
                if earlier == role or {earlier, role} <= _EXCLUSIVE_ROLES:
                    raise InputError(
                        f"Column {name!r} is given as {earlier} and again as {role}. Give it once."
                    )
            named.append((role, name))
    return named


def _engine_of(data: Any) -> "Engine | None":
    from qini.data.lazy.engine import engine_of

    return engine_of(data)


def frame_column(frame: Any, place: int) -> Any:
    """Return a Narwhals frame's column by place. Polars would take a name such as ^x$ for a pattern."""
    if frame.implementation.is_polars():
        return frame.to_native().to_series(place)
    return frame.get_column(frame.columns[place]).to_native()


def _of_table(data: Any, names: list[str]) -> list[Any]:
    if isinstance(data, Mapping):
        columns = list(data.values())
        return [columns[place] for place in find_columns(names, list(data), "the data")]
    import narwhals

    try:
        frame = narwhals.from_native(data, eager_only=True)
    except narwhals.exceptions.DuplicateError as error:
        raise InputError(f"data has columns of the same name. Rename or remove one. {error}") from None
    except TypeError:
        raise InputError(
            f"data must be a data frame, a dict of columns or a file's path, not {type(data).__name__}. "
            "Lazy frames may be DuckDB's, Polars' or Spark's."
        ) from None
    return [frame_column(frame, place) for place in find_columns(names, frame.columns, "the data")]
