"""What the methods of results and curves do. Each library is imported only by the one that needs it."""

import os
from functools import partial
from typing import Any

from qini.core.errors import InputError
from qini.core.results import Curve, Result
from qini.data.drafts import save_text
from qini.data.options import check_choice
from qini.render.frames import records


def plot(shown: Curve | Result, ax: Any, kind: str | None = None) -> Any:
    from qini.render import charts, page

    if isinstance(shown, Curve):
        return charts.on_axes(partial(charts.draw_curve, curve=shown), ax)
    if isinstance(ax, str) and kind is None:
        ax, kind = None, ax
    kinds = page.charts_of(shown)
    kind = next(iter(kinds)) if kind is None else kind
    check_choice("kind", kind, kinds)
    return charts.on_axes(kinds[kind], ax)


def to_html(result: Result, path: str | os.PathLike[str] | None) -> str:
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"path must be a file's name, not {path!r}.")
    page = html(result, is_fragment=False)
    if path is not None:
        save_text(path, page)
    return page


def html(shown: Curve | Result, *, is_fragment: bool) -> str:
    from qini.render import charts, page

    if isinstance(shown, Curve):
        return charts.svg(partial(charts.draw_curve, curve=shown))
    return page.page(shown, is_fragment=is_fragment)


def to_pandas(shown: Curve | Result, table: str | None) -> Any:
    import pandas

    return pandas.DataFrame(_columns(shown, table))


def to_polars(shown: Curve | Result, table: str | None) -> Any:
    import polars

    return polars.DataFrame(_columns(shown, table), strict=False)


def _columns(shown: Curve | Result, table: str | None) -> dict[str, Any]:
    if isinstance(shown, Curve):
        return {"x": shown.x, "y": shown.y}
    rows = records(shown.to_dict(), table)
    return {name: [row[name] for row in rows] for name in rows[0]}
