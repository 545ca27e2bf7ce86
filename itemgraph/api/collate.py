"""Set finished audits side by side: of many logs, or of one site's nights."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from itemgraph.api.provenance import REPORT_FORMAT, recorded
from itemgraph.api.result import Result
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import plain_paths, takes
from itemgraph.common.progress import stage
from itemgraph.common.tables import frame_of, write_csv, write_table
from itemgraph.comparison.audits import Run, RunMetric, audit_in, read_report, report_file
from itemgraph.comparison.collating import Collation, Pair, Runs, Trend, with_dated_lists_joined
from itemgraph.report.collation import CollationReport
from itemgraph.report.document import Document
from itemgraph.report.options import SaveOptions
from itemgraph.report.writers import latex


class CollateResult(Result):
    """Audits side by side."""

    record: Collation
    table_files = ("metrics.csv", "pairs.csv", "families.csv", "trends.csv", "wide.csv", "tables.tex")

    def __init__(self, record: Collation, runs: Runs, inputs: Iterable[Path]) -> None:
        super().__init__(record, inputs=inputs)
        self.report = CollationReport(record, runs)
        self._runs = runs

    @property
    def metrics(self) -> pd.DataFrame:
        """Every figure of every run, as its audit gave it, with that audit's `weight`."""
        table = frame_of(RunMetric, self.record.metrics)
        return table.assign(weight=table["run"].map({run.run: run.weight for run in self.record.runs}))

    @property
    def wide(self) -> pd.DataFrame:
        """The compared figures: a row for each metric, k and run, and a column for each engine."""
        tables = {key: self._runs.table(*key) for key in sorted(self._runs.values)}
        return pd.concat(tables, names=["metric", "k", "run"]).dropna(how="all")

    @property
    def pairs(self) -> pd.DataFrame:
        """In how many runs each engine is `higher` and `lower` than another, with the sign test's `p`."""
        return frame_of(Pair, self.record.pairs)

    @property
    def families(self) -> pd.DataFrame:
        """The same, of link prediction against collaborative filtering."""
        return frame_of(Pair, self.record.families)

    @property
    def trends(self) -> pd.DataFrame:
        """For one site's nights, Kendall's `tau` between each figure and time, with its `p`."""
        return frame_of(Trend, self.record.trends)

    def write_tables(self, folder: Path) -> None:
        for name in ("metrics", "pairs", "families", "trends"):
            write_table(getattr(self, name), folder / f"{name}.csv")
        # Its header holds users' names of engines, so it is written as a row, whose cells are guarded.
        wide = self.wide
        rows = [[*wide.index.names, *wide.columns], *([*key, *values] for key, values in wide.iterrows())]
        with (folder / "wide.csv").open("wb") as file:
            write_csv(pd.DataFrame(rows).astype("string").rename(columns=str), file, header=False)
        (folder / "tables.tex").write_bytes(latex.page(self.report.tables()).encode())

    def document(self) -> Document:
        return self.report.document()

    def __repr__(self) -> str:
        return f"<CollateResult of {len(self.record.runs):,} runs>"


@takes(SaveOptions)
def collate(reports: Any, **options: Any) -> CollateResult:
    """Set finished audits side by side, and count in how many each engine is higher than another.

    Args:
        reports: audits, each as its folder, its JSON file or its result; or a dict of them by name.
    """
    saving = SaveOptions.among(options)
    runs: list[Run] = []
    rows: list[RunMetric] = []
    files = []
    named = _by_name(reports)
    with stage("Reading reports", len(named)) as advance:
        for name, report in named.items():
            if _is_path(report):
                files.append(report_file(Path(report).expanduser()))
                run, metrics = audit_in(read_report(files[-1]), name, str(files[-1]))
            else:
                run, metrics = audit_in(getattr(report, "data", report), name, name)
            runs.append(run)
            rows += metrics
            advance(1)

    runs, rows = with_dated_lists_joined(runs, rows)
    matched = Runs(runs, rows)
    if not matched.values:
        raise ItemgraphError("There is nothing to collate. Give the folders or JSON files that audits wrote.")
    words = [plain_paths(report) if _is_path(report) else "<audit>" for report in named.values()]
    record = Collation(
        format=REPORT_FORMAT,
        **recorded(["collate", *words], [saving]),
        weight=matched.weight,
        is_series=matched.is_series,
        runs=matched.runs,
        metrics=rows,
        pairs=matched.pairs(),
        families=matched.families(),
        trends=matched.trends(),
        notes=list(matched.notes()),
    )
    return CollateResult(record, matched, files)


def _by_name(reports: Any) -> dict[str, Any]:
    """A run is named after its folder or file, with as many folders before it as tell the runs apart."""
    if isinstance(reports, Mapping):
        return {str(name): report for name, report in reports.items()}
    reports = list(reports) if isinstance(reports, Iterable) and not _is_path(reports) else [reports]
    paths = [_parts(report) if _is_path(report) else ("run",) for report in reports]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    names = [plain_paths("/".join(path[-depth:])) for path in paths]
    times = Counter(names)
    numbered = [f"{name} {number}" if times[name] > 1 else name for number, name in enumerate(names, 1)]
    return dict(zip(numbered, reports, strict=True))


def _parts(report: str | os.PathLike[str]) -> tuple[str, ...]:
    file = report_file(Path(report).expanduser().absolute())
    return (
        file.parent.parts
        if file.name == "report.json"
        else (*file.parent.parts, file.name.removesuffix(".json"))
    )


def _is_path(report: Any) -> bool:
    return isinstance(report, str | os.PathLike)
