"""Results that save and show themselves."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from itemgraph.common.options import unknown
from itemgraph.common.output import AnyPath, check_folder, new_files
from itemgraph.common.tables import as_json, write_table
from itemgraph.evaluation.evaluator import Evaluations, per_item_frame
from itemgraph.evaluation.result_rows import MetricRow, differences_frame, metrics_frame
from itemgraph.evaluation.results import Audit
from itemgraph.graph.map import GraphMap, map_of
from itemgraph.report.document import Document
from itemgraph.report.options import SaveOptions
from itemgraph.report.text import made_by

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from itemgraph.graph.itemgraph import ItemGraph
    from itemgraph.similarity.lists import Lists

MAP_ITEMS = 300

_FIGURE_FILE = "report-{name}.{suffix}"


class Result:
    """What a command found. A subclass writes its `document`, and may add `tables`.

    Attributes:
        record: everything that report.json holds, in the types that the job gave it.
        data: the same, as plain dicts and lists.
        inputs: the files that were read, which `save` never replaces.
    """

    table_files: ClassVar[tuple[str, ...]] = ("metrics.csv",)
    optional_files: ClassVar[tuple[str, ...]] = ()  # Those of an earlier run go, so that none is left stale.

    def __init__(self, record: Any, *, inputs: Iterable[AnyPath] = ()) -> None:
        self.record = record
        self.data: dict[str, Any] = as_json(record)
        self.inputs = list(inputs)

    @property
    def metrics(self) -> pd.DataFrame:
        """A row for each engine, cut-off and metric: its value and interval, or why it has none."""
        return metrics_frame([MetricRow(**row) for row in self.data["metrics"]])

    def document(self) -> Document:
        """The report's content."""
        raise NotImplementedError

    def tables(self) -> list[pd.DataFrame]:
        """What to write in each of `table_files`."""
        return [self.metrics]

    def write_tables(self, folder: Path) -> None:
        for name, table in zip(self.table_files, self.tables(), strict=True):
            write_table(table, folder / name)

    def figure(self, name: str) -> Figure:
        """One of the report's figures, by the name that its file would have after "report-"."""
        from itemgraph.report.drawing import style

        charts = {chart.name: chart for chart in self.document().charts()}
        if name not in charts:
            raise unknown("figure", name, list(charts))
        return style.figure(charts[name])

    @classmethod
    def check(cls, folder: AnyPath, inputs: Iterable[AnyPath] = (), figures: Iterable[str] = ()) -> Path:
        """Refuse now a folder that `save` would refuse after the work is done."""
        patterns = [_FIGURE_FILE.format(name="*", suffix=suffix) for suffix in figures]
        drawn = [path.name for pattern in patterns for path in Path(folder).expanduser().glob(pattern)]
        names = ["report.html", "report.md", "report.json", *cls.table_files, *drawn]
        return check_folder(folder, names, inputs)

    def save(self, folder: AnyPath, figures: str | Iterable[str] | None = None) -> Path:
        """Write report.html, report.md, report.json and the tables, and return the path of the first.

        Args:
            folder: where to write. Only files that itemgraph wrote there are replaced.
            figures: "svg", "png" or both, to save each figure too. By default, as the run's settings say.
        """
        from itemgraph.report.drawing import style
        from itemgraph.report.writers import html, markdown

        options = self._options(**({} if figures is None else {"figures": figures}))
        folder = self.check(folder, self.inputs, options.figures)
        document = self.document()
        images = {}
        replacing = [_FIGURE_FILE.format(name="*", suffix="*"), *self.optional_files]
        with new_files(folder, self.inputs, replacing=replacing) as drafts:
            for chart in document.charts():
                for suffix in sorted(set(options.figures)):
                    images[chart.name] = _FIGURE_FILE.format(name=chart.name, suffix=suffix)
                    style.save(chart, drafts / images[chart.name])
            texts = {
                "report.html": html.page(document, self._footer(), options.credit),
                "report.md": markdown.page(document, self._footer(), options.credit, images),
                "report.json": json.dumps(self.data, indent=1, allow_nan=False) + "\n",
            }
            for name, text in texts.items():
                (drafts / name).write_bytes(text.encode())
            self.write_tables(drafts)
        return folder / "report.html"

    def _repr_html_(self) -> str:
        from itemgraph.report.writers import html

        return html.fragment(self.document(), self._footer(), self._options().credit)

    def _options(self, **chosen: Any) -> SaveOptions:
        return SaveOptions.among(self.data["settings"] | chosen)

    def _footer(self) -> str:
        return made_by(self.data["version"])


class AuditResult(Result):
    """An audit of its `graph`."""

    record: Audit

    def __init__(
        self,
        record: Audit,
        *,
        graph: ItemGraph,
        lists: Mapping[str, Lists],
        evaluations: Evaluations,
        titles: pd.DataFrame | None = None,
        inputs: Iterable[AnyPath] = (),
    ) -> None:
        super().__init__(record, inputs=inputs)
        self.graph = graph
        self._lists = lists
        self._evaluations = evaluations
        self._titles = titles

    @property
    def differences(self) -> pd.DataFrame:
        """Each paired difference, of next clicks and of shares, with its interval and its p-value."""
        return differences_frame(
            [*(self.record.accuracy.differences if self.record.accuracy else []), *self.record.comparisons]
        )

    @cached_property
    def lists(self) -> dict[str, pd.DataFrame]:
        """Each engine's lists: `source`, `target`, `rank` and `score`."""
        return {engine: lists.frame(self.graph) for engine, lists in self._lists.items()}

    @cached_property
    def per_item(self) -> pd.DataFrame:
        """Each source item's own values, for each engine and cut-off."""
        return per_item_frame(self._evaluations)

    @cached_property
    def _map(self) -> GraphMap | None:
        """Laid out only once a report is wanted. None if the communities did not fit in memory."""
        if self.record.graph["communities"] is None:
            return None
        return map_of(self.graph, MAP_ITEMS, self._titles, self.record.settings["seed"])

    def document(self) -> Document:
        from itemgraph.report.audit.sections import audit_document

        return audit_document(self.record, self._map)

    def __repr__(self) -> str:
        return f"<AuditResult of {', '.join(self.record.engines)} on {self.record.nodes:,} items>"
