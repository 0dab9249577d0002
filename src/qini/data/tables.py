"""Named columns out of a data frame, a dict of arrays or a file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qini.core.errors import InputError
from qini.data.names import find_columns


def read_columns(data: Any, names: Sequence[str]) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        from qini.data.files import read_file  # DuckDB is slow to import

        return read_file(Path(data), names)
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
    return [frame[:, place].to_native() for place in find_columns(names, frame.columns, "the data")]
