"""One offline page for a result."""

from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from qini.core.errors import InputError
from qini.render import module_for
from qini.render.blocks import Blocks, Table
from qini.render.charts import Chart, svg


@dataclass(frozen=True)
class Part:
    title: str
    blocks: Blocks
    charts: list[Chart] = field(default_factory=list)


def charts_of(result: object) -> dict[str, Chart]:
    """By kind, the main one first."""
    charts: dict[str, Chart] = module_for(result, "page").charts(result)
    if not charts:
        raise InputError("This result has nothing to draw. Print it to see why.")
    return charts


def page(result: Any, *, command: str | None = None, is_fragment: bool = False) -> str:
    """The first part is the answer, and its first paragraph the headline. A fragment is for a notebook."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    template = environment.from_string(files("qini.render").joinpath("page.html").read_text(encoding="utf-8"))
    answer, *parts = (part for part in module_for(result, "page").parts(result) if part.blocks or part.charts)
    return template.render(answer=answer, parts=parts, svg=svg, command=command, is_fragment=is_fragment)
