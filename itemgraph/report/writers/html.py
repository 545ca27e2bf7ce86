"""A document as one HTML page that loads nothing, or as a fragment for a notebook."""

import re

import jinja2
from markupsafe import Markup, escape

from itemgraph.report.document import Chart, Document
from itemgraph.report.text import visible

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("itemgraph.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: value if isinstance(value, Markup) else visible(value),
)
templates.filters["kind"] = lambda block: type(block).__name__
# Long ids and paths wrap at their separators, rather than in the middle of a word.
templates.filters["wrapping"] = lambda text: Markup("<wbr>").join(
    re.split(r"(?<=\w[._/])(?=[^\W\d])", visible(text))
)
# A line must not break after the dashes of an option.
templates.filters["options"] = lambda text: Markup(
    re.sub(r"(?<!\S)--[a-z][a-z-]*", r"<span>\g<0></span>", str(escape(visible(text))))
)


def _images(chart: Chart) -> list[Markup]:
    from itemgraph.report.drawing import style  # A page without figures need not load matplotlib.

    return [Markup(svg) for svg in style.inline(chart)]


templates.filters["images"] = _images


def page(document: Document, footer: str, credit: str | None) -> str:
    template = templates.get_template("page.html")
    return template.render(document=document, footer=footer, credit=credit, notebook=False)


def fragment(document: Document, footer: str, credit: str | None) -> str:
    """All of its styles are scoped to it, and its later sections are folded."""
    template = templates.get_template("report.html")
    return template.render(document=document, footer=footer, credit=credit, notebook=True)
