"""Results as text, pictures, pages and tables. Nothing is computed here.

A result of the package `qini.<job>` is served by the modules `<job>_text` and `<job>_page`.
"""

from importlib import import_module
from types import ModuleType


def module_for(result: object, kind: str) -> ModuleType:
    """A user's subclass is served as the result that it extends."""
    homes = (ancestor.__module__ for ancestor in type(result).__mro__)
    job = next(home for home in homes if home.startswith("qini.")).split(".")[1]
    return import_module(f"qini.render.{job}_{kind}")


def describe(result: object) -> str:
    sections = module_for(result, "text").sections(result)
    return "\n\n".join("\n".join(line for block in own for line in block.lines()) for own in sections if own)
