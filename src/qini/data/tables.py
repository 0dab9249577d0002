"""Named columns out of a data frame, a dict of arrays or a file."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from qini.core.errors import InputError
from qini.data.columns import Column
from qini.data.file import File
from qini.data.names import find_columns

MOST_COLUMNS = 100  # of scores or values: every pair is compared, so the work grows with the square

# These roles hold names or identifiers: "007" is not 7, and "NA" may be Namibia.
_LABEL_ROLES = {"strata", "cluster", "by", "category", "id"}
# No column can be two of these.
_EXCLUSIVE_ROLES = {"outcome", "treatment", "score"}


def title(role: str, name: object) -> str:
    """What errors call a column."""
    return f"{role} column {name!r}"


def title_if_given(role: str, name: object) -> str | None:
    return None if name is None else title(role, name)


def listed(option: str, names: str | Iterable[str], fewest: int = 1) -> list[str]:
    """One name or several."""
    several = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not fewest <= len(several) <= MOST_COLUMNS:
        raise InputError(f"{option} names {len(several):,} columns. Give from {fewest} to {MOST_COLUMNS}.")
    return several


def read_roles(data: Any, **roles: str | list[str] | None) -> dict[str, Any]:
    """The columns named for each role, by their titles, in order."""
    named: list[tuple[str, Any]] = []
    for role, names in roles.items():
        for name in names if isinstance(names, list) else [] if names is None else [names]:
            if not isinstance(name, str | Integral):
                raise InputError(f"{role} must be the name of a column of data, not {type(name).__name__}.")
            for earlier in (other for other, same in named if same == name):
                if earlier == role or {earlier, role} <= _EXCLUSIVE_ROLES:
                    raise InputError(
                        f"Column {name!r} is given as {earlier} and again as {role}. Give it once."
                    )
            named.append((role, name))
    verbatim = [role in _LABEL_ROLES for role, _ in named]
    columns = _read_columns(data, [name for _, name in named], verbatim)
    return {
        title(*role): Column.of(title(*role), values, verbatim=as_is)
        for role, values, as_is in zip(named, columns, verbatim, strict=True)
    }


def _read_columns(data: Any, names: list[str], verbatim: list[bool]) -> list[Any]:
    if isinstance(data, str | os.PathLike | File):
        from qini.data.files import read_file  # DuckDB is slow to import

        return read_file(data if isinstance(data, File) else File(data), names, verbatim)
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
            "Collect a lazy frame first."
        ) from None
    present = frame.columns
    return [
        frame.get_column(present[place]).to_native() for place in find_columns(names, present, "the data")
    ]
