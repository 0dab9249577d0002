"""The few things that Narwhals leaves to each engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies
from numpy.typing import NDArray

from qini.core.arrays import Array
from qini.core.errors import InputError
from qini.core.progress import announce

Frame = nw.LazyFrame[Any]
Table = dict[str, NDArray[Any]]  # The dtypes are the engine's.


class Engine(ABC):
    def __init__(self, native: Any) -> None:
        self.native, self.passes = native, 0

    def fetch(self, query: Frame) -> Table:
        """Make one pass over the rows. A column that holds nulls comes back as objects."""
        self.passes += 1
        announce(f"Summing the rows, pass {self.passes}")
        return self._fetch(query.to_native())

    @property
    def columns(self) -> list[str]:
        return list(self.native.columns)

    @abstractmethod
    def select(self, places: Sequence[int], names: Sequence[str]) -> Frame:
        """Select columns by place, so that no name of the user's enters a query."""

    @abstractmethod
    def table(self, columns: Table) -> Frame:
        """Make a small table to join with."""

    @abstractmethod
    def hashed(self, frame: Frame, column: str, buckets: int) -> Frame:
        """Replace each of the column's labels by its hash, modulo `buckets`."""

    @abstractmethod
    def _fetch(self, query: Any) -> Table: ...


class _DuckDB(Engine):
    def select(self, places: Sequence[int], names: Sequence[str]) -> Frame:
        picks = ", ".join(f"#{place + 1} AS {name}" for place, name in zip(places, names, strict=True))
        return nw.from_native(self.native.select(picks))

    def table(self, columns: Table) -> Frame:
        # Only `query` reaches the relation's own connection. DuckDB finds the table among these variables.
        _qini_table = columns
        source = "FROM _qini_table" if self._reads_variables else _as_literals(columns)
        return nw.from_native(self.native.query("_qini_rows", source))

    @cached_property
    def _reads_variables(self) -> bool:
        """A locked-down connection does not, and must be sent literals, which are far slower to parse."""
        settings = "current_setting('enable_external_access'), current_setting('python_enable_replacements')"
        return all(self.native.query("_qini_rows", f"SELECT {settings}").fetchall()[0])

    def hashed(self, frame: Frame, column: str, buckets: int) -> Frame:
        return nw.from_native(frame.to_native().select(f"* REPLACE (hash({column}) % {buckets} AS {column})"))

    def _fetch(self, query: Any) -> Table:
        return {
            name: np.array(values.tolist(), object) if np.ma.is_masked(values) else np.asarray(values)
            for name, values in query.fetchnumpy().items()
        }


class _Polars(Engine):
    @property
    def columns(self) -> list[str]:
        return list(self.native.collect_schema())

    def select(self, places: Sequence[int], names: Sequence[str]) -> Frame:
        # Some versions take a name such as ^x$ for a pattern even when it is picked by its place.
        numbered = self.native.rename({name: f"column{place}" for place, name in enumerate(self.columns)})
        picks = {name: f"column{place}" for place, name in zip(places, names, strict=True)}
        return nw.from_native(numbered.select(**picks))

    def table(self, columns: Table) -> Frame:
        return nw.from_dict(columns, backend="polars").lazy()

    def hashed(self, frame: Frame, column: str, buckets: int) -> Frame:
        import polars

        return nw.from_native(frame.to_native().with_columns(polars.col(column).hash() % buckets))

    def _fetch(self, query: Any) -> Table:
        return _arrays(query.collect(engine="streaming"))


class _Spark(Engine):
    def select(self, places: Sequence[int], names: Sequence[str]) -> Frame:
        numbered = self.native.toDF(*(f"column{place}" for place in range(len(self.columns))))
        picks = (self._scalar(numbered, place).alias(name) for place, name in zip(places, names, strict=True))
        return nw.from_native(numbered.select(*picks))

    def _scalar(self, numbered: Any, place: int) -> Any:
        """Return the column or, of a Spark ML classifier's vectors, the entry for the class labelled 1."""
        column = numbered[place]
        if numbered.dtypes[place][1] != "vector":
            return column
        from pyspark.ml.functions import vector_to_array
        from pyspark.sql.functions import when

        for (vector,) in numbered.select(column).dropna().head(1):
            if len(vector) != 2:
                raise InputError(
                    f"Column {self.columns[place]!r} holds vectors of length {len(vector):,}, not the scores "
                    "of two classes. Pick one entry with pyspark.ml.functions.vector_to_array."
                )
        return when(column.isNotNull(), vector_to_array(column)[1])  # It would raise on a null.

    def table(self, columns: Table) -> Frame:
        import pyspark

        small = nw.from_dict(columns, backend="pyarrow")
        # Spark takes Arrow tables from version 4.
        given = small.rows() if pyspark.__version__.startswith("3.") else small.to_native()
        table = self.native.sparkSession.createDataFrame(given, small.columns)
        return nw.from_native(table.hint("broadcast"))

    def hashed(self, frame: Frame, column: str, buckets: int) -> Frame:
        others = (name for name in frame.collect_schema() if name != column)
        bucket = f"pmod(xxhash64({column}), {buckets}) AS {column}"
        return nw.from_native(frame.to_native().selectExpr(*others, bucket))

    def _fetch(self, query: Any) -> Table:
        return _arrays(nw.from_native(query).collect("pyarrow").to_native())


def engine_of(data: Any) -> Engine | None:
    native = data.to_native() if isinstance(data, nw.LazyFrame) else data
    if dependencies.is_duckdb_relation(native):
        return _DuckDB(native)
    if dependencies.is_polars_lazyframe(native):
        return _Polars(native)
    if dependencies.is_pyspark_dataframe(native) or dependencies.is_pyspark_connect_dataframe(native):
        return _Spark(native)
    return None


def _as_literals(columns: Table) -> str:
    """Write a DuckDB query for a table. It parses one string of numbers sooner than a list of them."""

    def as_list(values: Array) -> str:
        if sql_type := {"b": "BOOLEAN", "i": "BIGINT", "u": "UBIGINT", "f": "DOUBLE"}.get(values.dtype.kind):
            return f"'{values.tolist()}'::{sql_type}[]"
        return "[" + ", ".join(f"decode(unhex('{str(label).encode().hex()}'))" for label in values) + "]"

    return "SELECT " + ", ".join(f'unnest({as_list(values)}) AS "{name}"' for name, values in columns.items())


def _arrays(native: Any) -> Table:
    return {
        column.name: np.array(column.to_list(), object) if column.null_count() else column.to_numpy()
        for column in nw.from_native(native, eager_only=True).iter_columns()
    }
