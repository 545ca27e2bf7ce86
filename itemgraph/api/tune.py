"""What should we ship? Choose on a validation span, confirm on the test span, refit on everything."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from itemgraph.api.engines import engine_infos, engines_of, own_lists, own_tables
from itemgraph.api.options import TUNE
from itemgraph.api.provenance import provenance
from itemgraph.api.recommend import rule_files
from itemgraph.api.result import Result
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.keywords import takes
from itemgraph.common.options import SeedOptions, plain_paths
from itemgraph.common.output import AnyPath
from itemgraph.graph.titles import matched_titles
from itemgraph.logs.side_tables.rule_tables import paths_named
from itemgraph.logs.side_tables.titles import read_titles
from itemgraph.report.document import Document
from itemgraph.report.options import ReportOptions
from itemgraph.serving.files import with_titles, write_lists
from itemgraph.serving.limits import Setting
from itemgraph.serving.options import RuleOptions
from itemgraph.serving.recommender import Recommender
from itemgraph.serving.rule_checks import checked_constraints
from itemgraph.serving.rules import Rules
from itemgraph.similarity.engines import ENGINES, PAPER, Engine
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.options import CandidateOptions, LengthOptions, ListOptions
from itemgraph.similarity.ranking import Ranker
from itemgraph.tuning.backtesting import BASELINES
from itemgraph.tuning.options import LIST_FORMATS, AimOptions, TuneOptions
from itemgraph.tuning.results import CHOSEN, AimRecord, Tuning
from itemgraph.tuning.steps import run_steps
from itemgraph.tuning.summary import change_from, holds_without_rules, summary_of


class TuneResult(Result):
    """What `tune` found.

    Attributes:
        metrics: the chosen setting, the paper's engines and any live lists, on the test span.
        lists: a full list for every item: `source`, `target`, `rank`, `score` and `origin`.
        default: the list for any other item.
        chosen: the keywords of `recommend` that give `lists`.
        met: whether the aim was met on the validation span, and `lists` keep its limits.
    """

    record: Tuning
    table_files = ("metrics.csv", "trials.csv", "lists.csv", "default.csv")
    optional_files = tuple(f"{name}.{suffix}" for name in ("lists", "default") for suffix in LIST_FORMATS)

    def __init__(
        self,
        record: Tuning,
        recommender: Recommender,
        chosen: dict[str, Any],
        titles: pd.DataFrame | None,
        inputs: Iterable[AnyPath],
    ) -> None:
        super().__init__(record, inputs=inputs)
        self.lists = recommender.frame()
        self.default = recommender.default_frame()
        self.chosen = chosen
        self.met = record.met
        self._titles = titles

    @property
    def trials(self) -> pd.DataFrame:
        """Every setting that was tried, on the validation span."""
        return pd.DataFrame(self.data["trials"])

    def tables(self) -> list[pd.DataFrame]:
        return [self.metrics, self.trials, *self._titled()]

    def write_tables(self, folder: Path) -> None:
        super().write_tables(folder)
        for suffix in set(self.record.settings["list_format"]) - {"csv"}:
            lists, default = self._titled()
            write_lists(lists, folder / f"lists.{suffix}", default)
            if not suffix.startswith("json"):
                write_lists(default, folder / f"default.{suffix}")

    def document(self) -> Document:
        from itemgraph.report.tune import tune_document

        return tune_document(self.record)

    def _titled(self) -> list[pd.DataFrame]:
        return [with_titles(lists, self._titles) for lists in (self.lists, self.default)]

    def __repr__(self) -> str:
        return f"<TuneResult: {self.record.chosen}, which {'meets' if self.met else 'misses'} the aim>"


@takes(*TUNE)
def tune(source: Any, **options: Any) -> TuneResult:
    """Make the lists with the most next clicks, within limits on bias and the catalogue's rules.

    Args:
        source: a log, in any form that `read_log` takes, or a `Log`.

    `engine` also takes functions. `lists` and the rules also take tables, and `available` and `block` lists.
    """
    asked = TuneOptions.among(options)
    aim_options = AimOptions.among(options)
    rule_options = RuleOptions.among(options)
    rules = Rules.read(rule_options)
    engines = _distinct(engines_of(asked.engine or ["learned"]))
    live_tables = own_tables(asked.lists, [CHOSEN, *PAPER, *BASELINES])
    title_file = ReportOptions.among(options).titles
    titles = read_titles(title_file)

    with opened(source, options, "Tuning") as evidence:
        graph = evidence.graph
        titles = matched_titles(titles, graph)
        live = own_lists(live_tables, graph, asked.k)
        ranker = Ranker(evidence, asked.k, ListOptions.among(options), SeedOptions.among(options).seed)
        constraints = checked_constraints(ranker, rules, rule_options.max_age)

        tuned = run_steps(constraints, aim_options, engines, rule_options.max_age, asked.refit, live)
        found = tuned.found
        tested = tuned.tested
        aim = tuned.aim
        setting = replace(tuned.refitted, engine=engines[found.setting.engine.name])
        chosen = _keywords(setting, options)
        recorded = {name: plain_paths(value) for name, value in _recordable(chosen).items()}
        shipped = summary_of(
            tuned.table, constraints, setting.max_age, recorded | {"engine": setting.engine.name}
        )
        limits_hold = setting.limits.hold_for(shipped)
        recommender = Recommender(constraints, tuned.refitted)
        recommender.frame()
        rules_prevent_aim = not limits_hold and holds_without_rules(constraints, tuned.refitted)

    model = model_of(tuned.refitted.engine)
    record = Tuning(
        **provenance("tune", source, graph, _recordable(options), TUNE),
        graph={"nodes": len(graph)},
        engines=engine_infos([replace(setting.engine, name=CHOSEN), *engines_of(PAPER)], live),
        metrics=tested.rows,
        accuracy=tested.accuracy,
        aim=AimRecord(aim.limits.by_metric, aim.loss, aim.bias, aim.limits.weight),
        turns_over=tuned.turns_over,
        chosen=shipped.setting,
        met=found.met and limits_hold,
        met_on_validation=found.met,
        limits_hold_on_test=tested.limits_hold,
        clicks_to_unavailable=tested.to_unavailable,
        rules_prevent_aim=rules_prevent_aim,
        refitted=shipped,
        validation=found.validation,
        trials=found.trials,
        live={name: change_from(lists, tuned.table, constraints.inventory) for name, lists in live.items()},
        reliance=model.reliance if model else None,
    )
    inputs = [*graph.inputs, *rule_files(options), *paths_in(asked.lists), *paths_in(title_file)]
    return TuneResult(record, recommender, _with_own_options_apart(chosen), titles, inputs)


def _distinct(engines: Sequence[Engine]) -> dict[str, Engine]:
    """By name, which is all that a trial records of its engine."""
    names = [engine.name for engine in engines]
    for name in names:
        if names.count(name) > 1:
            raise ItemgraphError(f"Two engines would be called {name}. Give them as a dict, by other names.")
    return dict(zip(names, engines, strict=True))


def _keywords(setting: Setting, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `recommend` needs, beside the log, to make this setting's lists."""
    engine = setting.engine
    keywords = {
        "engine": engine.name if ENGINES.get(engine.name) is engine else engine,
        "fill": True,
        **vars(setting.limits),
    }
    for group in (LengthOptions, CandidateOptions, SeedOptions, RuleOptions):
        keywords |= group.among(options).changed()
    keywords["max_age"] = setting.max_age
    return {name: value for name, value in keywords.items() if value is not None}


def _with_own_options_apart(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Python refuses a keyword that is given twice, as `k` would be in `recommend(log, k=5, **chosen)`."""
    own = {field.name for group in (LengthOptions, CandidateOptions, SeedOptions) for field in fields(group)}
    tuned_with = {name: value for name, value in keywords.items() if name in own}
    others = {name: value for name, value in keywords.items() if name not in own}
    return others | {"tuned_with": tuned_with} if tuned_with else others


def _recordable(options: Mapping[str, Any]) -> dict[str, Any]:
    """A rule given as a list of ids is recorded as a table is, by a placeholder: no flag could repeat it."""
    lists = [name for name in ("available", "block", "pin") if isinstance(options.get(name), list | tuple)]
    return {**options, **{name: pd.Series(options[name]) for name in lists if not paths_named(options[name])}}
