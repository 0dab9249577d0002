"""Pages, pictures and data frames. Each library is imported only by the function that needs it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from qini.core.errors import InputError
from qini.core.results import Curve, Result
from qini.data.drafts import save_text
from qini.data.options import check_choice
from qini.render import document_of
from qini.render.blocks import Chart, Table
from qini.render.charts import draw_curve, on_axes, svg

if TYPE_CHECKING:
    import pandas
    import polars
    from matplotlib.axes import Axes

Record = dict[str, Any]  # This is an object of the JSON.


def charts_of(result: Result) -> dict[str, Chart]:
    """Return the charts by kind, the main one first."""
    charts = document_of(result).charts
    if not charts:
        raise InputError("This result has nothing to draw. Print it to see why.")
    return charts


def plot(shown: Curve | Result, ax: Axes | str | None, kind: str | None = None) -> Axes:
    if isinstance(shown, Curve):
        return on_axes(partial(draw_curve, shown), ax)
    if isinstance(ax, str) and kind is None:
        ax, kind = None, ax
    charts = charts_of(shown)
    kind = next(iter(charts)) if kind is None else kind
    check_choice("kind", kind, charts)
    return on_axes(charts[kind], ax)


def page(result: Result, *, command: str | None = None, is_fragment: bool = False) -> str:
    """Lay a result out as one offline page, or as a fragment of one for a notebook."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("qini.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    answer, *sections = (shown for shown in document_of(result).sections if shown.blocks or shown.charts)
    template = environment.get_template("page.html")
    return template.render(
        answer=answer, sections=sections, svg=svg, command=command, is_fragment=is_fragment
    )


def html(shown: Curve | Result, *, is_fragment: bool) -> str:
    if isinstance(shown, Curve):
        return svg(partial(draw_curve, shown))
    return page(shown, is_fragment=is_fragment)


def to_html(result: Result, path: str | os.PathLike[str] | None) -> str:
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"path must be a file's name, not {path!r}.")
    text = page(result)
    if path is not None:
        save_text(path, text)
    return text


def to_pandas(shown: Curve | Result, table: str | None) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(_columns(shown, table))


def to_polars(shown: Curve | Result, table: str | None) -> polars.DataFrame:
    import polars

    return polars.DataFrame(_columns(shown, table), strict=False)


def _columns(shown: Curve | Result, table: str | None) -> dict[str, Any]:
    """Return the columns of the table named, or else of the first that the result has."""
    if isinstance(shown, Curve):
        return {"x": shown.x, "y": shown.y}
    tables = _tables(shown.to_dict())
    if table is not None and table not in tables:
        raise InputError(f"table must be one of {', '.join(tables)}, not {table!r}.")
    rows = tables[table or next(iter(tables))]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _tables(result: Record) -> dict[str, list[Record]]:
    """Find the tables in a result's JSON, the main one first. A result that has none is one row."""
    if isinstance(result.get("segments"), dict):
        result = result | {name: result["segments"][name] for name in ("segments", "splits")}
    tables = {name: _rows(result.get(name)) for name in ("models", "allocations")}
    tables["measures"] = list(_measures(result)) if "gini" in result else []
    models = result.get("models", {})
    for name in ("plans", "bands", "checks"):
        tables[name] = [{"score": score} | row for score in models for row in _rows(models[score].get(name))]
    for name in ("comparisons", "groups", "columns", "decomposition", "sources"):
        tables[name] = _rows(result.get(name))
    tables |= {name: _rows(result.get(name)) for name in ("segments", "splits", "features")}
    return {name: rows for name, rows in tables.items() if rows} or {"result": [_flat(result)]}


def _rows(entries: dict[str, Record] | list[Record] | None) -> list[Record]:
    if isinstance(entries, dict):
        return [{"name": name} | _flat(entry) for name, entry in entries.items()]
    return [_flat(entry) for entry in entries or []]


def _is_estimate(item: object) -> bool:
    return isinstance(item, dict) and item.keys() in ({"value", "se", "low", "high"}, {"value", "reason"})


def _measures(result: Record) -> Iterator[Record]:
    """Make a row of each estimate at the top of a result, or one level down, as the top shares are."""
    for name, item in result.items():
        if isinstance(item, dict):
            candidates = {name: item} | {f"{name}_{key}": inner for key, inner in item.items()}
            for measure, candidate in candidates.items():
                if _is_estimate(candidate):
                    yield {"measure": measure, "reason": None} | candidate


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
