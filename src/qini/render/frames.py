"""A result's tables as lists of flat records, from which any data frame can be made."""

from collections.abc import Iterator
from typing import Any

from qini.core.errors import InputError

Record = dict[str, Any]

# Where in the JSON each table is. `*` goes through the models, and names each record's.
_PLACES = {
    "models": "models",
    "allocations": "allocations",
    "measures": "",
    "plans": "models.*.plans",
    "bands": "models.*.bands",
    "checks": "models.*.checks",
    **{name: name for name in ("comparisons", "groups", "columns", "decomposition", "sources")},
    **{name: name for name in ("segments", "splits", "features")},
}


def records(result: Record, table: str | None) -> list[Record]:
    """The first table that the result has, unless one is named."""
    if isinstance(result.get("segments"), dict):
        result = result | {name: result["segments"][name] for name in ("segments", "splits")}
    tables = {name: rows for name, place in _PLACES.items() if (rows := list(_rows(result, place)))}
    tables = tables or {"result": [_flat(result)]}
    if table is not None and table not in tables:
        raise InputError(f"table must be one of {', '.join(tables)}, not {table!r}.")
    rows = tables[table] if table else next(iter(tables.values()))
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def _rows(tree: Record, place: str) -> Iterator[Record]:
    if not place:
        flat = {name: own for name, own in _estimates(tree) if "gini" in tree}
        yield from ({"measure": name, "reason": None} | own for name, own in flat.items())
        return
    outer, _, inner = place.partition(".*.")
    found = tree.get(outer) or []
    if inner:
        yield from ({"score": name} | row for name in found for row in _rows(tree[outer][name], inner))
    elif isinstance(found, dict):
        yield from ({"name": name} | _flat(own) for name, own in found.items())
    else:
        yield from map(_flat, found)


def _is_estimate(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() in ({"value", "se", "low", "high"}, {"value", "reason"})


def _estimates(tree: Record) -> Iterator[tuple[str, Record]]:
    for name, item in tree.items():
        if _is_estimate(item):
            yield name, item
        elif isinstance(item, dict):
            yield from ((f"{name}_{key}", own) for key, own in item.items() if _is_estimate(own))


def _flat(tree: Record, prefix: str = "") -> Record:
    flat: Record = {}
    for name, item in tree.items():
        if _is_estimate(item):
            flat |= {prefix + name + f"_{key}" * (key != "value"): figure for key, figure in item.items()}
        elif isinstance(item, dict) and name not in ("checks", "toc"):
            flat |= _flat(item, f"{prefix}{name}_")
        elif not isinstance(item, dict | list):
            flat[prefix + name] = item
    return flat
