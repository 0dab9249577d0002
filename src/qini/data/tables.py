"""Named columns out of a data frame, a dict of arrays, a file or an engine."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.file import File
from qini.data.names import LABEL_ROLES, find_columns, title

if TYPE_CHECKING:
    from qini.data.engines.census import Census
    from qini.data.engines.engine import Engine

MOST_COLUMNS = 100  # of scores or values: every pair is compared, so the work grows with the square

_NEEDS_ROWS = "Offers, assignment, trees, exposures and grouped tables need the rows in memory."
# No column can be two of these.
_EXCLUSIVE_ROLES = {"outcome", "treatment", "score"}


class Several(list[str]):
    """The names for a role that takes more than one column."""


def listed(option: str, names: str | Iterable[str], fewest: int = 1) -> Several:
    """One name or several."""
    several = Several(names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    if any(isinstance(name, float) for name in several[:1]):
        raise InputError(f"{option} takes the names of columns of data, not their values.")
    if not fewest <= len(several) <= MOST_COLUMNS:
        raise InputError(f"{option} names {len(several):,} columns. Give from {fewest} to {MOST_COLUMNS}.")
    return several


def read_roles(data: Any, **roles: str | list[str] | None) -> dict[str, Any]:
    """The columns named for each role, by their titles, in order."""
    with open_roles(data, roles, engines=False) as given:
        assert isinstance(given, dict)
        return given


@contextmanager
def open_roles(
    data: Any,
    roles: Mapping[str, str | list[str] | None],
    *,
    engines: bool = True,
    labels: Collection[str] = (),
) -> Iterator["dict[str, Column] | Census"]:
    """As `read_roles`; or, if the rows are to stay in an engine, a census that is yet to be taken.

    There, the columns of the roles in `labels` are grouped by, and not summed.
    """
    named = _named(roles)
    names, verbatim = [name for _, name in named], [role in LABEL_ROLES for role, _ in named]
    with _opened(data, names, verbatim, engines) as found:
        if isinstance(found, list):
            titles = (title(*role) for role in named)
            yield {
                own: Column.of(own, found.pop(0), verbatim=as_is)
                for own, as_is in zip(titles, verbatim, strict=True)
            }
        else:
            from qini.data.engines.census import Census

            yield Census(found[0], named, found[1], labels)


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


@contextmanager
def _opened(
    data: Any, names: list[str], verbatim: list[bool], engines: bool
) -> Iterator["list[Any] | tuple[Engine, Sequence[int]]"]:
    """The columns, or an engine and their places in it. DuckDB and Narwhals are slow to import."""
    if isinstance(data, Mapping):
        columns = list(data.values())
        yield [columns[place] for place in find_columns(names, list(data), "the data")]
    elif isinstance(data, str | os.PathLike | File):
        from qini.data.files import open_file

        file = data if isinstance(data, File) else File(data)
        if file.in_memory is False and not engines:
            raise InputError(f"{_NEEDS_ROWS} Leave out in_memory=False (--in-duckdb).")
        with open_file(file if engines else replace(file, in_memory=True), names, verbatim) as found:
            yield found if isinstance(found, list) else (cast("Engine", _engine_of(found)), range(len(names)))
    elif engine := _engine_of(data):
        if not engines:
            raise InputError(f"{_NEEDS_ROWS} Collect the lazy frame first.")
        yield engine, find_columns(names, engine.columns, "the data")
    else:
        yield _of_frame(data, names)


def _engine_of(data: Any) -> "Engine | None":
    from qini.data.engines.engine import engine_of

    return engine_of(data)


def _of_frame(data: Any, names: list[str]) -> list[Any]:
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
    present = frame.columns
    return [
        frame.get_column(present[place]).to_native() for place in find_columns(names, present, "the data")
    ]
