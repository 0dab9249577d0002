"""Feather, JSON Lines, Stata, SPSS and SAS files, whose cells come with their types."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from qini.core.errors import InputError
from qini.data.cells import as_name
from qini.data.columns import Column
from qini.data.files.relations import read_typed
from qini.data.files.request import Found, Request

_SHOWN_BY_NAME = {"by", "strata", "category"}


def read_feather(database: DuckDBPyConnection, path: Path, request: Request) -> Found:
    import pyarrow

    try:
        with pyarrow.OSFile(str(path)) as stream:
            header = pyarrow.ipc.open_file(stream).schema.names
            places = request.places_in(header)
            options = pyarrow.ipc.IpcReadOptions(included_fields=(read := sorted(set(places))))
            table = pyarrow.ipc.open_file(stream, options=options).read_all()
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot read {request.source}: {error}. Fetch or save it again.") from None
    wanted = {f"c{number}": table.column(read.index(place)) for number, place in enumerate(places)}
    return read_typed(database.from_arrow(pyarrow.table(wanted)), request)


def read_json_lines(path: Path, request: Request) -> list[Column]:
    records: dict[int, dict[str, Any]] = {}
    with path.open("rb") as stream:
        for line, text in enumerate(stream, 1):
            try:
                if text.strip():
                    records[line] = {**json.loads(text)}
            except (RecursionError, TypeError, ValueError):
                raise InputError(
                    f"Line {line:,} of {request.source} is not one whole JSON object in UTF-8. Write one "
                    "on each line."
                ) from None
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    origin = replace(request.origin, line_of=list(records).__getitem__)
    return [
        request.column(number, [record.get(header[place]) for record in records.values()], origin)
        for number, place in enumerate(request.places_in(header))
    ]


def read_statistics_file(path: Path, kind: str, request: Request) -> list[Column]:
    """Read a file whose format pyreadstat calls `kind`. Its missing codes come as missing values."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{kind}")
    options: dict[str, Any] = {"output_format": "dict", "encoding": request.file.encoding}
    try:
        header = read(path, metadataonly=True, **options)[1].column_names
        names = [header[place] for place in request.places_in(header)]
        table, about = read(path, usecols=list(dict.fromkeys(names)), **options)
        labels = about.variable_value_labels
        if kind == "sas7bdat" and (catalog := _catalog_beside(Path(request.file.path).expanduser())):
            formats = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
            labels = {name: formats.get(key, {}) for name, key in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {request.source}: {error}. Check the file, and any --encoding."
        ) from None
    return [
        _labelled(request, number, table[name], labels.get(name, {})) for number, name in enumerate(names)
    ]


def _catalog_beside(path: Path) -> Path | None:
    """Find the separate file in which SAS keeps value labels."""
    return next(
        filter(Path.is_file, (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))), None
    )


def _labelled(request: Request, place: int, cells: Any, labels: dict[Any, str]) -> Column:
    """Name groups by their labels. Other columns keep their codes, unless those stand for yes and no."""
    role, cells = request.roles[place], list(cells)
    is_numeric = set(map(type, cells)) <= {float, int, type(None)}
    column = request.column(place, np.array(cells, float if is_numeric else object), request.origin)
    if role in ("id", "cluster") or not labels:
        return column
    uses = Counter(labels.values())
    labels = {code: name if uses[name] == 1 else f"{name} ({as_name(code)})" for code, name in labels.items()}
    column = column.having(value_labels=labels)
    named = column.by_value_labels()
    if role in _SHOWN_BY_NAME:
        return named
    codes = {code for code in column.coded().items or () if code == code and code is not None}
    are_flags = codes <= labels.keys() and {label for label in named.labels if label == label} <= {0, 1}
    return named if are_flags else column
