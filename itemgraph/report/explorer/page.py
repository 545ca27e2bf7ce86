"""The page as one HTML file that loads nothing, or as a frame for a notebook."""

import base64
import gzip
import hashlib
import json
from importlib import resources

from markupsafe import Markup, escape

from itemgraph.report.drawing.map_title import extent
from itemgraph.report.explorer.data import PageData
from itemgraph.report.writers.html import templates

# They become one module, so each can use the names that those before it declare.
SCRIPTS = ("data.js", "map.js", "labels.js", "steering.js", "panels.js", "search.js", "main.js")


def page(data: PageData, title: str, footer: str, credit: str | None) -> str:
    folder = resources.files("itemgraph.report") / "templates" / "explorer"
    script = "\n".join((folder / name).read_text("utf-8") for name in SCRIPTS)
    return templates.get_template("explorer/page.html").render(
        title=title,
        extent=extent(data.map),
        views_are_inferred=data.views_are_inferred,
        footer=footer,
        credit=credit,
        data=_packed(data),
        script=Markup(script),
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
    )


def framed(whole_page: str) -> str:
    """The frame keeps the page's script and styles apart from the notebook's."""
    look = "width: 100%; height: 860px; border: 0"
    return (
        f'<div><iframe title="Item graph" sandbox="allow-scripts" style="{look}" '
        f'srcdoc="{escape(whole_page)}"></iframe></div>'
    )


def _packed(data: PageData) -> Markup:
    """A third of the JSON's size, and in letters that no id can break out of."""
    text = json.dumps(data, default=vars, separators=(",", ":"), allow_nan=False)
    return _base64(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _base64(content: bytes) -> Markup:
    return Markup(base64.b64encode(content).decode())
