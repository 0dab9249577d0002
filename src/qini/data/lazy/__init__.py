"""Rows that stay in DuckDB, Polars or Spark. Queries are written once, through Narwhals, and return sums."""
