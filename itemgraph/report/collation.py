"""The report of `collate`."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from itemgraph.common.words import listed
from itemgraph.comparison.audits import WEIGHTED
from itemgraph.comparison.collating import Collation, Pair, Runs
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.intervals import ALPHA
from itemgraph.report import method, paper
from itemgraph.report.comparison.charts import ENGINES_IN_A_CHART, date_axis, legend_below
from itemgraph.report.document import (
    Block,
    Bullets,
    Cell,
    Chart,
    Code,
    Document,
    Panel,
    Paragraph,
    Section,
    Table,
    in_chunks,
)
from itemgraph.report.drawing import style
from itemgraph.report.scores import engine_name
from itemgraph.report.text import DASH, counted, number, shorten
from itemgraph.similarity.engines import FILTERING, LINKS, OWN

MOST_FINDINGS = 6
ENGINES_IN_A_TABLE = 7
PAPER = "Blot et al., k = 1"

_MEANINGS = {
    "popularity_influence": "The share of recommendations that go to the most viewed fifth of the items.",
    "widening": "The share of items that are recommended at least once.",
    "confirmation": "The share of recommendations that stay in the category of their page.",
    "hit_rate": "The share of readers' next clicks that the list held.",
    "crowding": "How many times more narrowly the lists are spread over the items than readers' clicks are.",
}
_WEIGHTINGS = {
    "items": "In a share, each page weighs the same.",
    "traffic": "In a share, each page weighs its views.",
}
_TOO_FEW = "Too few runs: nothing can be settled."
_CLEAR = "* marks what is clear after Holm's correction."


class CollationReport:
    """The findings, tables and figures of some runs."""

    def __init__(self, record: Collation, runs: Runs) -> None:
        self._record = record
        self._runs = runs
        self._families = {engine: family for run in record.runs for engine, family in run.engines.items()}
        self._weighting = _WEIGHTINGS[record.weight]
        self._cutoffs = sorted({k for _, k in runs.values})

    def document(self) -> Document:
        record = self._record
        opening = "An engine is a way to choose the k items that are recommended beside a page."
        for family in (LINKS, FILTERING) if record.families and not record.is_series else ():
            members = [self._name(engine) for engine, its in self._families.items() if its == family]
            opening += f" {family.capitalize()} is the mean of {listed(members)}."
        answer: list[Block] = [Paragraph(opening), Bullets(self.findings(), boxed=True), self.main_table()]
        if record.notes:
            answer.append(Section("Read with care", [Bullets(self.cautions())]))
        terms = {f"{_label(metric)}.": _MEANINGS[metric] for metric, _ in self._runs.values}
        terms["Blot et al."] = f"{paper.CITATION}. Their values are for a sample of Outbrain's page views."
        charts = self._charts_over_time() if record.is_series else self._charts_by_run()
        sections = [
            Section("Findings", answer),
            Section("Every run", list(charts)),
            Section("Each two engines", self._pair_tables(), "In how many runs each is higher."),
            Section(
                "All figures", [*self._family_value_tables(), *self._value_tables()], "By run and engine."
            ),
            Section("The runs", [self._runs_table(), Code(record.command)], "Their logs, and the command."),
            Section("Definitions", [method.glossary(terms)], "The metrics, and the paper."),
        ]
        subtitle = f"{counted(len(self._runs.engines), 'engine')} · shares by {record.weight}"
        kind = "over time" if record.is_series else "side by side"
        return Document(f"{counted(len(record.runs), 'audit')} {kind}", subtitle, sections)

    def tables(self) -> list[Table]:
        """Those that a paper may want."""
        families = [self._families_table()] if self._record.families else []
        return [
            *families,
            *self._family_value_tables(),
            *self._value_tables(),
            *self._pair_tables(),
            self._runs_table(),
        ]

    def findings(self) -> list[Paragraph]:
        return self._over_time() if self._record.is_series else self._across_logs()

    def cautions(self) -> list[Paragraph]:
        return [Paragraph(note) for note in self._record.notes]

    def main_table(self) -> Table:
        record = self._record
        if record.is_series:
            return self._latest_table()
        if record.families:
            return self._families_table()
        return self._pair_tables()[-1] if record.pairs else self._runs_table()

    def _across_logs(self) -> list[Paragraph]:
        """What is clear or holds in every run: of the two families or, without them, of engines."""
        record = self._record
        rows = record.families or record.pairs
        if not rows:
            return [Paragraph("No run has two engines.", "There is nothing to compare.")]
        paragraphs = []
        most = max(row.higher + row.lower + row.tied for row in rows)
        needed = math.ceil(math.log2(2 * len(rows) / ALPHA))
        if most < needed:
            text = (
                f"With {counted(len(rows), 'comparison')}, it takes {needed} independent runs that all "
                f"agree, and here {'is' if most == 1 else 'are'} {most}. The counts describe these runs only."
            )
            paragraphs.append(Paragraph(text, _TOO_FEW))
        elif not any(row.clear for row in rows):
            paragraphs.append(Paragraph("Chance could explain each count below.", "Nothing is settled."))
        surest: dict[tuple[str, str, str], Pair] = {}
        for row in sorted(rows, key=lambda row: row.p):
            if row.clear or max(row.higher, row.lower) == row.higher + row.lower + row.tied > 1:
                surest.setdefault((row.engine, row.versus, row.metric), row)
        return paragraphs + [self._count_in_words(row) for row in surest.values()][: MOST_FINDINGS - 1]

    def _count_in_words(self, row: Pair) -> Paragraph:
        runs = counted(row.higher + row.lower + row.tied, "run")
        way = "higher" if row.higher > row.lower else "lower"
        lead = f"{_label(row.metric)} at k = {row.k} is {way} for {self._name(row.engine)}"
        count = f"than for {self._name(row.versus)} in {max(row.higher, row.lower)} of {runs}"
        verdict = f"The difference is {'clear' if row.clear else 'not settled'}"
        text = f"{_MEANINGS[row.metric]} {verdict} (corrected p = {row.corrected_p:.2g})."
        return Paragraph(text, f"{lead} {count}.")

    def _over_time(self) -> list[Paragraph]:
        """Users' own lists come first."""
        trends = self._record.trends
        clear = {(row.engine, row.metric): row for row in trends if row.clear}
        paragraphs = []
        for row in sorted(clear.values(), key=lambda row: (self._families.get(row.engine) != OWN, row.p)):
            values = self._series(row.engine, row.metric, row.k)
            first, last = (f"{values.iloc[end]:.3f} on {values.index[end]:%Y-%m-%d}" for end in (0, -1))
            text = (
                f"At k = {row.k} it was {first} and {last}. Over {row.runs} independent runs, Kendall's tau "
                f"is {row.tau:.2f} (corrected p = {row.corrected_p:.2g})."
            )
            moves = "rising" if row.tau > 0 else "falling"
            lead = f"{_label(row.metric)} of {self._name(row.engine)} is {moves}."
            paragraphs.append(Paragraph(text, lead))
        if paragraphs:
            return paragraphs[:MOST_FINDINGS]
        most = max((row.runs for row in trends), default=1)
        least_p = 2 / math.factorial(most)
        lead = _TOO_FEW if least_p * max(len(trends), 1) > ALPHA else "No figure clearly rises or falls."
        return [
            Paragraph(f"The tests rest on {counted(most, 'independent run')}. The figures show all.", lead)
        ]

    def _latest_table(self) -> Table:
        k = self._cutoffs[-1]
        metrics = self._metrics_at(k)
        rows = []
        for engine in self._runs.engines:
            series = [self._series(engine, metric, k) for metric in metrics]
            cells = [
                Cell(f"{one.iloc[-1]:.3f}", f"was {one.iloc[0]:.3f}") if len(one) else "" for one in series
            ]
            rows.append([self._name(engine), *cells])
        return Table(f"The latest run and the first, at k = {k}", ["Engine", *map(_label, metrics)], rows)

    def _families_table(self) -> Table:
        pairs = self._record.families
        title = f"Runs in which {LINKS} is higher{DASH}lower than {FILTERING}"
        cell_of = {(row.metric, row.k): _signs(row) for row in pairs}
        metrics = dict.fromkeys(row.metric for row in pairs)
        rows = [
            [_label(metric), *(cell_of.get((metric, k), "") for k in self._cutoffs)] for metric in metrics
        ]
        return Table(
            title, ["Metric", *(f"k = {k}" for k in self._cutoffs)], rows, note=f"{_CLEAR} {self._weighting}"
        )

    def _pair_tables(self) -> list[Table]:
        cells: dict[int, dict[str, dict[str, Cell]]] = {}
        for row in sorted(self._record.pairs, key=lambda row: row.k):
            pair = f"{self._name(row.engine)} against {self._name(row.versus)}"
            cells.setdefault(row.k, {}).setdefault(pair, {})[row.metric] = _signs(row)
        tables = []
        for k, by_pair in cells.items():
            metrics = self._metrics_at(k)
            rows = [[pair, *(found.get(metric, "") for metric in metrics)] for pair, found in by_pair.items()]
            title = f"Runs in which the first is higher{DASH}lower, at k = {k}"
            tables.append(
                Table(title, ["Engines", *map(_label, metrics)], rows, note=f"{_CLEAR} {self._weighting}")
            )
        return tables

    def _family_value_tables(self) -> Iterator[Table]:
        for k in self._cutoffs if self._record.families else ():
            metrics = self._metrics_at(k)
            means = [
                [self._runs.of_family(one, metric, k) for one in (LINKS, FILTERING)] for metric in metrics
            ]
            rows = [
                [shorten(run.run, 40), *(_side_by_side(pair, run.run) for pair in means)]
                for run in self._record.runs
            ]
            title = f"{LINKS.capitalize()} / {FILTERING}, at k = {k}"
            note = f"Each is the mean of its engines. {self._weighting}"
            yield Table(title, ["Run", *map(_label, metrics)], rows, note=note)

    def _value_tables(self) -> Iterator[Table]:
        for metric, k in self._runs.values:
            values = self._by_run(metric, k, with_paper=k == 1)
            engines = [engine for engine in (*self._runs.engines, READERS) if engine in values]
            for some in in_chunks(engines, ENGINES_IN_A_TABLE):
                known = values[some].dropna(how="all")
                texts = known.map("{:.3f}".format).where(known.notna(), "")
                rows = [[shorten(run, 40), *figures] for run, *figures in texts.itertuples()]
                header = ["Run", *map(self._name, some)]
                note = self._weighting if metric in WEIGHTED else ""
                yield Table(
                    f"{_label(metric)} at k = {k}", header, rows, references=PAPER in known.index, note=note
                )

    def _runs_table(self) -> Table:
        rows = []
        for run in self._record.runs:
            sizes = [number(run.counts.get(key)) for key in ("events", "items")]
            rows.append([shorten(run.run, 40), (run.date or "")[:10], *sizes, run.refit or "", run.version])
        return Table("The runs", ["Run", "Date", "Events", "Items", "Refits", "Version"], rows)

    def _charts_over_time(self) -> Iterator[Chart]:
        k = self._cutoffs[-1]
        caption = "A dot is a run. All but the hit rate and crowding also move as a log grows."
        engines = sorted(self._runs.engines, key=lambda engine: self._families.get(engine) != OWN)
        for place, some in enumerate(in_chunks(engines, ENGINES_IN_A_CHART), 1):
            metrics = [one for one in self._metrics_at(k)[::-1] if self._runs.values[one, k].keys() & some]
            panels = [Panel(_label(one), partial(self._draw_lines, some, one, k)) for one in metrics]
            title = f"{listed([self._name(engine) for engine in some])}, at k = {k}"
            if panels:
                yield Chart(f"over-time-{place}", title, caption, panels, height=2.8)

    def _charts_by_run(self) -> Iterator[Chart]:
        caption = "A family has one colour. Blot et al. is the paper whose metrics these are."
        height = 1.7 + 0.15 * len(self._record.runs) + 0.08 * len(self._runs.engines)
        for k in sorted({self._cutoffs[0], self._cutoffs[-1]}):
            panels = [Panel(_label(one), partial(self._draw_dots, one, k)) for one in self._metrics_at(k)]
            yield Chart(f"runs-k{k}", f"At k = {k}", caption, panels, height)

    def _draw_dots(self, metric: str, k: int, axes: Axes) -> None:
        values = self._by_run(metric, k, with_paper=k == self._cutoffs[0])
        rows = range(len(values))
        families = list(dict.fromkeys(self._families.get(engine) for engine in self._runs.engines))
        for place, engine in enumerate(self._runs.engines):
            colour = style.COLOURS[families.index(self._families.get(engine)) % len(style.COLOURS)]
            marker = style.MARKERS[place % len(style.MARKERS)]
            label = style.label(self._name(engine), 19)
            if engine in values:
                axes.plot(values[engine], rows, marker, color=colour, mfc="none", markersize=5, label=label)
        axes.set_yticks(rows, [style.label(run, 18) for run in values.index], color=style.INK, size=8)
        axes.set_ylim(len(values) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=4)
        legend_below(axes)

    def _draw_lines(self, engines: Sequence[str], metric: str, k: int, axes: Axes) -> None:
        for place, engine in enumerate(engines):
            label = style.label(self._name(engine), 19)
            if len(values := self._series(engine, metric, k)):
                axes.plot(values, marker=".", linewidth=1.4, label=label, **style.series(place))
        date_axis(axes)
        legend_below(axes)

    def _series(self, engine: str, metric: str, k: int) -> pd.Series:
        values = self._runs.values[metric, k].get(engine, {})
        runs = [run for run in self._record.runs if run.run in values]
        return pd.Series([values[run.run] for run in runs], pd.to_datetime([run.date for run in runs]))

    def _by_run(self, metric: str, k: int, with_paper: bool) -> pd.DataFrame:
        values = self._runs.table(metric, k)
        published = {engine: row[metric] for engine, row in paper.VALUES.items() if metric in row}
        if with_paper and published:
            values.loc[PAPER] = pd.Series(published)
        return values

    def _metrics_at(self, k: int) -> list[str]:
        return [metric for metric, cutoff in self._runs.values if cutoff == k]

    def _name(self, engine: str) -> str:
        is_a_family = engine in (LINKS, FILTERING)
        return engine if is_a_family else shorten(engine_name(engine, self._families.get(engine)), 30)


def _label(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def _signs(row: Pair) -> Cell:
    return Cell(f"{'* ' if row.clear else ''}{row.higher}{DASH}{row.lower}", f"p = {row.p:.2g}")


def _side_by_side(means: Sequence[dict[str, float]], run: str) -> str:
    has_all = all(run in by_run for by_run in means)
    return " / ".join(f"{by_run[run]:.3f}" for by_run in means) if has_all else ""
