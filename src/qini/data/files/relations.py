"""The wanted columns of a DuckDB relation, brought into memory or left where they are."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from duckdb import ConstantExpression, DuckDBPyConnection, DuckDBPyRelation

from qini.core.arrays import Array
from qini.data.columns import Column, Origin
from qini.data.files.request import Found, Large, Request

# NumPy has no type for these, and a float would change their digits.
_WIDE_NUMBERS = ("DECIMAL", "HUGEINT", "UHUGEINT")
_KEPT_AS_IDENTIFIERS = ("VARCHAR", "DOUBLE", "FLOAT", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UBIGINT")


def sql_text(text: str) -> str:
    return str(ConstantExpression(text))


def sql_path(path: Path) -> str:
    """Quote a path so that DuckDB does not expand * and [ in it."""
    return sql_text(glob.escape(str(path.absolute())))


def numbered(table: DuckDBPyRelation, expressions: list[str]) -> DuckDBPyRelation:
    """Select the expressions as c0, c1 and so on, so that no name of the user's enters a query."""
    return table.select(", ".join(f"{sql} AS c{place}" for place, sql in enumerate(expressions)))


def stored(database: DuckDBPyConnection, table: DuckDBPyRelation, request: Request) -> DuckDBPyRelation:
    """Return a copy that is quick to read again."""
    table.write_parquet(str(copy := request.scratch.new_file()))
    return database.sql(f"FROM read_parquet({sql_path(copy)}, hive_partitioning = false)")


def read_typed(table: DuckDBPyRelation, request: Request) -> Found:
    """Read the numbered columns of a file that keeps their types."""
    if request.is_too_large(table.aggregate("count(*)").fetchall()[0][0]):
        return Large(table, request.origin)
    kinds = list(map(str, table.types))

    def exact(place: int, kind: str) -> str:
        if request.roles[place] == "id":
            as_text = kind not in _KEPT_AS_IDENTIFIERS
        else:
            as_text = kind.startswith("ENUM") or (
                place not in request.numeric and kind.startswith(_WIDE_NUMBERS)
            )
        return f"c{place}::VARCHAR" if as_text else f"c{place}"

    found = numbered(table, [exact(place, kind) for place, kind in enumerate(kinds)]).fetchnumpy().values()
    return [
        as_column(request, place, values, replace(request.origin, sql_type=kinds[place]))
        for place, values in enumerate(found)
    ]


def as_column(request: Request, place: int, values: Any, origin: Origin) -> Column:
    if request.roles[place] == "id" and values.dtype == object:
        # Each should differ, so there is nothing to gain by looking for the distinct ones.
        return Column(
            request.title(place), np.arange(len(values)), values.tolist(), verbatim=True, origin=origin
        )
    if place in request.numeric and values.dtype.kind in "iu" and has_nulls(values):
        values = values.astype(float)
    return request.column(place, values, origin)


def has_nulls(values: Array) -> bool:
    return bool(np.any(getattr(values, "mask", False)))
