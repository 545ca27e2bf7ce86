"""What a test of next clicks found, in words and tables: for `audit` and `tune` alike."""

import re

import pandas as pd

from itemgraph.evaluation.backtest import MOST_UNSEEN
from itemgraph.evaluation.evaluator import READERS
from itemgraph.evaluation.metrics.registry import METRICS
from itemgraph.evaluation.results import Accuracy, FreshnessRow
from itemgraph.logs.time.durations import SECOND, duration_in_words
from itemgraph.report.document import Cell, Paragraph, Table
from itemgraph.report.scores import HIT_RATE, Score, Scores, Verdict
from itemgraph.report.text import counted, percent, tenths

CONFOUNDED = "The links that the site showed shaped these clicks, which favours lists that resemble them."
DATE_LETTERS = len("2000-01-01")
AN_HOUR = 3600

_HOW_OFTEN = {"1 hour": "hourly", "1 day": "daily", "7 days": "weekly"}


def how_often(every: str | int | None) -> str:
    """From a duration in words or in seconds.

    >>> how_often("1 day"), how_often(900)
    ('daily', 'every 15 minutes')
    """
    words = duration_in_words(every * SECOND) if isinstance(every, int) else str(every)
    return _HOW_OFTEN.get(words, f"every {words.removeprefix('1 ')}")


def moment(text: str) -> str:
    """A time as people write it.

    >>> moment("2017-10-06T20:06:37.994000001Z")
    '2017-10-06 20:06:37 UTC'
    """
    return re.sub(r"^(\S+)T([\d:]+)[.\d]*Z$", r"\1 \2 UTC", text)


def greatest_age(test: Accuracy) -> str | None:
    """How old lists that were made once got, where new items make that matter and the log has dates."""
    if test.refits > 1 or test.unseen_share <= MOST_UNSEEN or not test.until.endswith("Z"):
        return None
    return duration_in_words((pd.Timestamp(test.until) - pd.Timestamp(test.split)).value)


def how_tested(test: Accuracy) -> str:
    said = [
        f"Lists were made from the {counted(test.learning_events, 'event')} before the test, and tried on "
        f"{counted(test.test_transitions, 'click')} from {moment(test.split)} on."
    ]
    if test.user_share < 1:
        said.append(f"These are the clicks of {percent(test.user_share)} of the users.")
    if test.staggered:
        said.append(
            f"They were made afresh at {test.refits} moments, spread over all hours, from all that came "
            f"before each. The figures are those of lists that are made {how_often(test.refit_every)}, at "
            "any hour."
        )
    elif test.refits > 1:
        said.append(f"They were made afresh {how_often(test.refit_every)}, {test.refits} times in all.")
    said.append("The 95% intervals go by user, and all lists met the same clicks.")
    return " ".join(said)


def compared_in_words(scores: Scores, engine: str, versus: str, who_finds: str, whom: str) -> str:
    """How one hit rate stands to another, with the paired interval."""
    verdict = scores.against(engine, versus, scores.k, HIT_RATE)
    gap = scores.gap(engine, versus, scores.k, HIT_RATE)
    if gap is None or gap.low == gap.high != 0:
        return f"{who_finds} more or less than {whom}: the clicks are too few to tell."
    if verdict == Verdict.UNCLEAR and round(gap.low, 4) <= 0 <= round(gap.high, 4):
        return (
            f"{who_finds} not clearly more or less than {whom} ({tenths(gap.low)} to {tenths(gap.high)} "
            "points)."
        )
    low, high = sorted([abs(gap.low), abs(gap.high)])
    more = "more" if gap.value > 0 else "less"
    if verdict == Verdict.UNCLEAR:
        return (
            f"{who_finds} not clearly {more} than {whom}: among so many comparisons, "
            f"{tenths(abs(gap.value))} points could be chance."
        )
    return (
        f"{who_finds} {tenths(abs(gap.value))} points {more} than {whom} ({tenths(low)} to {tenths(high)})."
    )


def spread_in_words(scores: Scores, engine: str, lists: str) -> str:
    """Crowding, for a reader with no jargon. `lists` names the engine's lists at the start of a sentence."""
    readers = scores.get(READERS, scores.k, "effective_items")
    shown = scores.get(engine, scores.k, "effective_items")
    crowding = scores.get(engine, scores.k, "crowding")
    if readers is None or shown is None or crowding is None or crowding.low == crowding.high:
        return "The clicks are too few to tell over how many items these lists would spread readers."
    verdict = "about as many"
    if crowding.low > 1 or crowding.high < 1:
        verdict = "fewer" if crowding.low > 1 else "more"
    return (
        f"Readers spread over {counted(round(readers.value), 'item')}. {lists} would show them "
        f"{shown.value:,.0f}, which is {verdict}: a crowding of {crowding.value:.2f} "
        f"({crowding.low:.2f} to {crowding.high:.2f})."
    )


def freshness_in_words(test: Accuracy, engine: str) -> Paragraph | None:
    """The gain from the longest interval of an hour or less that shows one, or else from the shortest."""
    curve = [row for row in test.freshness if row.engine == engine]
    usual = next((row for row in curve if how_often(row.every) == how_often(test.refit_every)), None)
    if usual is None or len(curve) < 2:
        return None
    gains = [row for row in curve if row.clear and row.gain > 0]
    if gains:
        fresh = max(
            (row for row in gains if row.every <= AN_HOUR), key=lambda row: row.every, default=gains[0]
        )
        lead = (
            f"Rebuild {how_often(fresh.every)} and find {percent(fresh.hit_rate)}; "
            f"{how_often(usual.every)}, {percent(usual.hit_rate)}."
        )
        said = [f"New items keep coming, so that gains {_gain(fresh)}."]
    else:
        lead = f"Rebuild {how_often(usual.every)} and find {percent(usual.hit_rate)}."
        said = ["New items keep coming, but these clicks do not show that fresher lists would find more."]
    if losses := [row for row in curve if row.clear and row.gain < 0 and row.every > usual.every]:
        said.append(f"Lists made {how_often(losses[0].every)} find {percent(losses[0].hit_rate)}.")
    for hours in test.daily_hours:
        if hours.engine == engine and hours.low is not None and hours.high is not None:
            said.append(
                f"A daily job does best at about {hours.best:02}:00 UTC ({percent(hours.best_hit_rate)}) and "
                f"worst at about {hours.worst:02}:00 ({percent(hours.worst_hit_rate)}), by "
                f"{tenths(hours.low)} to {tenths(hours.high)} points."
            )
    return Paragraph(" ".join(said), lead)


def _gain(row: FreshnessRow) -> str:
    return f"{tenths(row.gain)} points ({tenths(row.gain_low or 0)} to {tenths(row.gain_high or 0)})"


def differences_table(scores: Scores, leader: str) -> Table:
    metrics = (HIT_RATE, "mrr", "ndcg")
    rows: list[list[str | Cell]] = [
        [scores.name(rival), *(_signed(scores.gap(leader, rival, scores.k, metric)) for metric in metrics)]
        for rival in scores.ranked()
        if rival != leader
    ]
    header = ["Against", *(METRICS[metric].label for metric in metrics)]
    note = "A gap whose interval includes 0 may be chance. So may one that only just clears it, among many."
    return Table(
        f"How far {scores.name(leader)} is ahead or behind (k = {scores.k})", header, rows, note=note
    )


def _signed(gap: Score | None) -> Cell:
    if gap is None:
        return Cell("")
    return Cell(f"{gap.value:+z.3f}", f"{gap.low:+z.3f} to {gap.high:+z.3f}" if gap.low < gap.high else "")
