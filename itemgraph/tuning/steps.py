"""The steps of tuning: choose a setting, test it, and make its lists. Independent ones run side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from itemgraph.common.workers import Workers
from itemgraph.evaluation.backtest import Backtest
from itemgraph.serving.candidates import check_categories
from itemgraph.serving.limits import Setting
from itemgraph.serving.rules import Constraints
from itemgraph.similarity.candidates import candidate_bytes
from itemgraph.similarity.engines import OWN, Engine
from itemgraph.similarity.lists import Lists
from itemgraph.tuning.aims import Aim
from itemgraph.tuning.backtesting import Tested, backtest_of, backtested
from itemgraph.tuning.easing import eased_lists
from itemgraph.tuning.options import AimOptions
from itemgraph.tuning.search import BestSetting, best_setting

BYTES_PER_EVENT = 150  # What a step holds of the log: a graph, and the relations between its items.
MOST_EXTRA_BYTES = 2**30  # A larger step keeps the threads busy by itself, and is not worth holding twice.


@dataclass(frozen=True)
class Tuned:
    """`found` is the setting that was chosen and `tested`. `refitted` is that of the whole log's `table`."""

    aim: Aim
    turns_over: bool
    found: BestSetting
    tested: Tested
    refitted: Setting
    table: Lists


def run_steps(
    constraints: Constraints,
    aim_options: AimOptions,
    engines: Mapping[str, Engine],
    max_age: Any,
    refit: Any,
    live: Mapping[str, Lists],
) -> Tuned:
    """A step that is started `beside` the others waits its turn if there is only one thread for steps."""
    workers = _workers_for_steps(constraints, engines)
    test = backtest_of(constraints.evidence, refit)
    turns_over = test.past.activity.turns_over
    aim = Aim.of(aim_options, turns_over)
    check_categories(constraints, aim.metrics)
    fitting = {name: workers.beside(_fitted_twice, engine, test) for name, engine in engines.items()}
    found = best_setting(test, constraints, aim, engines.values(), max_age)
    fitted_to_past, fitted_to_all = fitting[found.setting.engine.name]()

    def final_lists() -> tuple[Setting, Lists]:
        setting = replace(found.setting, engine=fitted_to_all)
        eased, lists = eased_lists(constraints, setting, aim, age_was_chosen=max_age is None)
        return eased, lists.lists

    serving = workers.beside(final_lists)
    tested = backtested(test, constraints, replace(found.setting, engine=fitted_to_past), live)
    del test, fitting  # The past's graph need not be held beside the shortlists.
    return Tuned(aim, turns_over, found, tested, *serving())


def _fitted_twice(engine: Engine, test: Backtest) -> tuple[Engine, Engine]:
    """To what precedes the test, and to the whole log."""
    return test.fitted(engine), engine.fitted(test.evidence)


def _workers_for_steps(constraints: Constraints, engines: Mapping[str, Engine]) -> Workers:
    """One thread, unless the engine is known before the search and there is memory for a second step.

    A user's function is never called from another thread.
    """
    workers = constraints.evidence.workers.local()
    engine, *others = engines.values()
    items = len(constraints.inventory)
    extra_bytes = BYTES_PER_EVENT * constraints.evidence.required_log.events
    extra_bytes += candidate_bytes(items, items, constraints.ranker.k)
    if others or engine.family == OWN or extra_bytes > min(workers.memory / 2, MOST_EXTRA_BYTES):
        return replace(workers, threads=1)
    return workers
