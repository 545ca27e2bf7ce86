"""What should we ship? Choose on a validation span, confirm on the test span, refit on everything."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from itemgraph.api import memory
from itemgraph.api.engines import GivenLists, engine_infos, engines_of
from itemgraph.api.options import TUNE
from itemgraph.api.provenance import provenance, with_ends
from itemgraph.api.recommend import rule_files
from itemgraph.api.result import Result
from itemgraph.api.sources import opened, paths_in
from itemgraph.common.options import SeedOptions, plain_paths, takes
from itemgraph.common.output import AnyPath
from itemgraph.common.workers import Workers
from itemgraph.evaluation.backtest import USUAL_ENGINES, Backtest, lifetime_of
from itemgraph.evaluation.options import NEVER, RefitOptions
from itemgraph.graph.titles import matched_titles, read_titles
from itemgraph.logs.side_tables.rule_tables import paths_named
from itemgraph.report.document import Document
from itemgraph.report.options import ReportOptions
from itemgraph.serving.candidates import check_categories
from itemgraph.serving.files import with_titles, write_lists
from itemgraph.serving.limits import CROWDING, Setting
from itemgraph.serving.options import RuleOptions
from itemgraph.serving.recommender import Recommender
from itemgraph.serving.rule_checks import checked_constraints
from itemgraph.serving.rules import Constraints, Rules
from itemgraph.similarity.engines import ENGINES, Engine
from itemgraph.similarity.engines.declaration import OWN
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.evidence import Evidence
from itemgraph.similarity.options import CandidateOptions, LengthOptions, ListOptions
from itemgraph.similarity.ranking import Ranker
from itemgraph.tuning.options import LIST_FORMATS, AimOptions, TuneOptions
from itemgraph.tuning.results import CHOSEN, UNLIMITED, AimRecord, Trial, Tuning
from itemgraph.tuning.search import Aim, BestSetting, best_setting
from itemgraph.tuning.shipping import change_from, holds_without_rules, missed_limits, shipped, summary_of
from itemgraph.tuning.testing import tested
from itemgraph.tuning.trials import Trials

MOST_EXTRA_BYTES = 2**30  # A larger step keeps the threads busy by itself, and is not worth holding twice.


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
    aim = Aim.of(AimOptions.among(options))
    rule_options = RuleOptions.among(options)
    rules = Rules.read(rule_options)
    lifetime = lifetime_of(asked.refit)
    engines = {engine.name: engine for engine in engines_of(asked.engine or ["learned"])}
    given = GivenLists.read(asked.lists, [CHOSEN, UNLIMITED, *USUAL_ENGINES], asked.lists_until)
    title_file = ReportOptions.among(options).titles
    titles = read_titles(title_file)
    max_age = rule_options.max_age

    with opened(source, options, "Tuning") as evidence:
        graph = evidence.graph
        needed = memory.for_full_lists(evidence, engines.values(), asked.k, aim.joins_all_lists)
        needed += memory.for_trials(evidence, asked.k)
        memory.make_room(needed, evidence)
        titles = matched_titles(titles, graph)
        ranker = Ranker(evidence, asked.k, ListOptions.among(options), SeedOptions.among(options).seed)
        constraints = checked_constraints(ranker, rules, max_age)
        check_categories(constraints, aim.metrics)
        tables = {name: constraints.rules.applied_to(table, graph) for name, table in given.tables.items()}
        live = replace(given, tables=tables).on(graph, asked.k)

        # The lists to ship are made beside the other steps, from counts of their own.
        workers = _workers_for_steps(evidence, engines, needed)
        apart = Evidence(graph, evidence.log, evidence.workers)
        to_ship = replace(constraints, ranker=replace(ranker, evidence=apart))
        refitted = {name: workers.beside(one.fitted, apart, lifetime) for name, one in engines.items()}

        start, untested = given.start(evidence)
        test = Backtest.of(evidence, asked.refit, start, constraints.rules.stock)
        found = _chosen_before(test, constraints, aim, engines, max_age, asked.refit)
        engine = engines[found.setting.engine.name]

        def lists_to_ship() -> tuple[Recommender, Trial | None, list[str]]:
            setting = replace(found.setting, engine=refitted[engine.name]())
            recommender, trial = shipped(to_ship, setting, asked.refit, aim, age_was_chosen=max_age is None)
            return recommender, trial, missed_limits(recommender, trial)

        shipping = workers.beside(lists_to_ship)
        on_test = tested(test, constraints, found.setting, live, untested)
        turns_over = test.required_past.activity.turns_over
        unavailable_share = test.unavailable_share
        del test, constraints, ranker  # The past need not be held beside the last step.
        evidence.forget()
        recommender, trial, missed = shipping()
        apart.forget()

        chosen = _keywords(replace(recommender.setting, engine=engine), options)
        recorded = {name: plain_paths(value) for name, value in _recordable(chosen).items()}
        summary = summary_of(recommender, trial, recorded | {"engine": engine.name})
        model = model_of(recommender.setting.engine)
        makers = [replace(engine, name=CHOSEN)]
        if found.setting.limits.by_metric:
            makers.append(replace(engine, name=UNLIMITED))
        record = Tuning(
            **with_ends(provenance("tune", source, graph, _recordable(options), TUNE), evidence),
            graph={"nodes": len(graph)},
            engines=engine_infos([*makers, *engines_of(USUAL_ENGINES)], live),
            metrics=on_test.rows,
            accuracy=on_test.accuracy,
            aim=AimRecord(aim.limits.by_metric, aim.loss, aim.bias, aim.limits.weight),
            turns_over=turns_over,
            chosen=summary.setting,
            lists_until=_end_of(evidence),
            cost=on_test.cost,
            crowding_when_fresh=on_test.crowding_when_fresh,
            met=found.met and not missed,
            met_on_validation=found.met,
            limits_hold_on_test=on_test.limits_hold,
            clicks_to_unavailable=unavailable_share,
            rules_prevent_aim=holds_without_rules(recommender),
            refitted=summary,
            validation=found.validation,
            trials=found.trials,
            live={name: change_from(lists, recommender) for name, lists in live.items()},
            reliance=model.reliance if model else None,
        )
    inputs = [*graph.inputs, *rule_files(options), *given.files, *paths_in(title_file)]
    return TuneResult(record, recommender, _with_own_options_apart(chosen), titles, inputs)


def _chosen_before(
    test: Backtest,
    constraints: Constraints,
    aim: Aim,
    engines: Mapping[str, Engine],
    max_age: Any,
    refit: Any,
) -> BestSetting:
    """The best setting by the clicks before the test, with its engine fitted to all of those."""
    past = constraints.as_of(test.required_past)
    as_tested = NEVER if refit is None and len(test.schedule) == 1 and not test.is_dated else refit
    biases = {CROWDING, *aim.metrics}
    if len(engines) == 1:  # There is no choice of engine for its own clicks to sway, so one fit serves twice.
        engine = test.fitted(*engines.values())
        return best_setting(Trials(past, as_tested, biases), past, aim, [engine], max_age)
    trials = Trials(past, as_tested, biases)
    found = best_setting(trials, past, aim, list(map(trials.backtest.fitted, engines.values())), max_age)
    engine = test.fitted(engines[found.setting.engine.name])
    return replace(found, setting=replace(found.setting, engine=engine))


def _workers_for_steps(evidence: Evidence, engines: Mapping[str, Engine], step_bytes: int) -> Workers:
    """One thread, unless the engine is known before the search and there is memory for a second step.

    A user's function is never called from another thread.
    """
    workers = evidence.workers.local()
    engine, *others = engines.values()
    has_room = step_bytes <= MOST_EXTRA_BYTES and memory.left_beside(2 * step_bytes, evidence) >= 0
    return workers if has_room and not others and engine.family != OWN else replace(workers, threads=1)


def _end_of(evidence: Evidence) -> str | None:
    """The first moment that the lists know nothing of."""
    log = evidence.required_log
    return log.clock.show(log.span(evidence.workers)[1] + 1) if log.clock else None


def _keywords(setting: Setting, options: Mapping[str, Any]) -> dict[str, Any]:
    """What `recommend` needs, beside the log, to make this setting's lists."""
    engine = setting.engine
    keywords = {
        "engine": engine.name if ENGINES.get(engine.name) is engine else engine,
        "fill": True,
        **vars(setting.limits),
    }
    for group in (LengthOptions, CandidateOptions, SeedOptions, RuleOptions, RefitOptions):
        keywords |= group.among(options).changed()
    keywords["max_age"] = setting.max_age
    return {name: value for name, value in keywords.items() if value is not None}


def _with_own_options_apart(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Python refuses a keyword that is given twice, as `k` would be in `recommend(log, k=5, **chosen)`."""
    own = {
        field.name
        for group in (LengthOptions, CandidateOptions, SeedOptions, RefitOptions)
        for field in fields(group)
    }
    tuned_with = {name: value for name, value in keywords.items() if name in own}
    others = {name: value for name, value in keywords.items() if name not in own}
    return others | {"tuned_with": tuned_with} if tuned_with else others


def _recordable(options: Mapping[str, Any]) -> dict[str, Any]:
    """A rule given as a list of ids is recorded as a table is, by a placeholder: no flag could repeat it."""
    lists = [name for name in ("available", "block", "pin") if isinstance(options.get(name), list | tuple)]
    return {**options, **{name: pd.Series(options[name]) for name in lists if not paths_named(options[name])}}
