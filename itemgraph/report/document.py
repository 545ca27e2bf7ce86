"""A report as content alone: written once, then rendered to HTML and to Markdown.

Every string here is plain text. The renderers escape it, so users' ids and titles need no care.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Paragraph:
    """Running text, after an optional bold `lead`."""

    text: str
    lead: str = ""

    def __str__(self) -> str:
        return f"{self.lead} {self.text}".strip()


@dataclass(frozen=True)
class Bullets:
    """A list. `boxed` sets it apart, as what to read first. `in_columns` lines it up under a chart."""

    entries: Sequence[Paragraph]
    boxed: bool = False
    in_columns: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Cell:
    """A table cell with small print under it, such as an interval."""

    text: str
    aside: str = ""

    def __str__(self) -> str:
        return f"{self.text}\n{self.aside}" if self.aside else self.text


@dataclass(frozen=True)
class Table:
    """The first `left` columns hold words and the others figures. The last `references` rows are shaded."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    left: int = 1
    note: str = ""
    references: int = 0


@dataclass(frozen=True)
class Panel:
    """One plot. It carries its own axis labels and legend, because on a phone it stands alone."""

    title: str
    draw: Callable[[Axes], None]


@dataclass(frozen=True)
class Chart:
    """A figure, as panels that a page lays out to suit its width.

    Attributes:
        name: names the figure's files, so letters, digits, hyphens and underscores only.
        height: of each panel, in inches.
        columns: the most panels side by side. With 3 a panel fits a phone at full size, and with 2 nearly;
            with 1 it scrolls there.
        width: of each panel, in inches; by default its part of the page. Less makes its text larger.
    """

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    height: float = 2.6
    columns: int = 3
    width: float | None = None


@dataclass(frozen=True)
class Section:
    """With a `gist`, a document's section is folded away behind its title and that line. It still prints."""

    title: str
    blocks: Sequence[Block]
    gist: str = ""


Block = Paragraph | Bullets | Code | Table | Chart | Section


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]

    def charts(self) -> list[Chart]:
        return [block for block in _walk(self.sections) if isinstance(block, Chart)]


def _walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section):
            yield from _walk(block.blocks)


def in_chunks(engines: Sequence[str], most: int) -> list[list[str]]:
    """The engines in order, as many at a time as fit one table or chart."""
    return [list(engines[first : first + most]) for first in range(0, len(engines), most)]
