"""Results as text, pages, pictures and data frames. Every figure and judgment comes from the result.

One function for each kind of result writes its `Document`. `describe` lays that out as text, and
`views.page` as a page.
"""

import sys
from pkgutil import resolve_name

from qini.core.results import Result
from qini.render.blocks import Document

# Each row has a package, a class that it exports, and the function that writes its document. They are
# named and not imported, so that printing one job's result loads no other job. A subclass precedes its base.
_WRITERS = [
    ("qini.trees.fitting", "FitReport", "trees:fit_document"),
    ("qini.trees.segments", "Segments", "trees:segments_document"),
    ("qini.uplift", "Report", "uplift:document"),
    ("qini.uplift", "OffersReport", "campaign:offers_document"),
    ("qini.uplift", "SampleSize", "campaign:sample_size_document"),
    ("qini.ranking", "Report", "ranking:document"),
    ("qini.inequality", "Report", "inequality:document"),
    ("qini.inequality", "GroupedReport", "inequality:grouped_document"),
    ("qini.inequality", "DistributionReport", "inequality:distribution_document"),
]


def document_of(result: Result) -> Document:
    for package, kind, writer in _WRITERS:
        # A result cannot be of a class whose package was never imported.
        if isinstance(result, getattr(sys.modules.get(package), kind, ())):
            return resolve_name(f"qini.render.{writer}")(result)
    raise TypeError(f"No document is written for a {type(result).__name__}.")


def describe(result: Result) -> str:
    """Lay a result out for a terminal."""
    texts = [
        "\n".join(line for block in part if not block.is_page_only for line in block.lines())
        for section in document_of(result).sections
        for part in section.parts
    ]
    return "\n\n".join(filter(None, texts))
