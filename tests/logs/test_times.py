import datetime

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import build, steps

from itemgraph import ItemgraphError, read_log
from itemgraph.common.workers import local_workers
from itemgraph.logs.time import date_text
from itemgraph.logs.time.durations import duration


def log_of(times, items="ABCDEFGH"):
    return "user\titem\ttime\n" + "".join(
        f"u\t{item}\t{time}\n" for item, time in zip(items, times, strict=False)
    )


def times_read(source, **options):
    log = read_log(source, **options)
    return [
        log.clock.show(tick) for trails in log.map(lambda one: one, local_workers()) for tick in trails.time
    ]


@pytest.mark.parametrize(
    ("items", "times", "expected"),
    [
        ("CAB", [1465876800003, 1465876800001, 1465876800002], "A>B B>C"),
        ("ACB", [1465876800000000001, 1465876800000000003, 1465876800000000002], "A>B B>C"),
        ("ACB", [f"1465876800.00000000{digit}" for digit in "132"], "A>B B>C"),
        ("ACB", [f"2024-01-31T10:00:00.00000000{digit}Z" for digit in "132"], "A>B B>C"),
        ("CAB", [5, 5, 6], "A>B C>A"),
        ("ABC", [900, 1000, 80], "A>B C>A"),
        ("ABC", ["0.25", "1e0", "-3"], "A>B C>A"),
        ("ABC", ["0,25", "1.000,5", "-3"], "A>B C>A"),
        ("ABC", [20240131090000, 20240201080000, 20231231100000], "A>B C>A"),
        ("ABC", ["2024-01-31T12:00+05:30", "2024-01-31 07:00:00", "2024-01-31T01:00:00-0500"], "A>B C>A"),
        ("ABC", ["9/30/2024 9:05", "10/1/2024", "12/1/2023 10:00"], "A>B C>A"),
    ],
)
def test_order(write, items, times, expected):
    assert steps(build(write(log_of(times, items)))) == expected


@pytest.mark.parametrize(
    ("written", "options"),
    [
        *((time, {}) for time in (1706718600, 1706718600000, 1706718600000000, 1706718600000000000)),
        ("1706718600.0", {}),
        ("1706718600." + "0" * 50, {}),
        ("1.7067186E+12", {}),
        ("1,706,718,600", {}),
        ("45322.6875", {"time_unit": "d"}),
        ("45322,687499999", {"time_unit": "d"}),
        ("2024-01-31T16:30:00Z", {}),
        ("2024-01-31 16:30:00 UTC", {}),
        ("2024-01-31 22:00:00.000 +0530", {}),
        ("2024/01/31 16:30", {}),
        ("31/01/2024 16:30", {}),
        ("31.01.24 16:30:00", {}),
        ("1/31/2024 4:30:00 PM", {}),
        ("1/31/24, 4:30\u202fpm", {}),
        ("31 Jan 2024 16:30", {}),
        ("31-Jan-24 16:30", {}),
        ("January 31, 2024 at 4:30 PM", {}),
        ("Wed, 31 Jan 2024 16:30:00 GMT", {}),
        ("31/Jan/2024:11:30:00 -0500", {}),
        ("20240131 1630", {"time_format": "%Y%m%d %H%M"}),
    ],
)
def test_spellings_of_one_moment(write, written, options):
    assert times_read(write(log_of([written])), **options) == ["2024-01-31T16:30:00Z"]


@given(
    st.lists(st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2068, 12, 31)), min_size=1),
    st.sampled_from(
        ["%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p", "%d.%m.%y %H:%M:%S,%f", "%b %d %Y %H:%M:%S.%f"]
    ),
)
def test_dates_agree_with_the_standard_library(moments, pattern):
    text = pa.array([moment.strftime(pattern) for moment in moments])
    assert date_text.of_text(text, pattern.startswith("%d")).tolist() == [
        pd.Timestamp(one).value for one in moments
    ]


@pytest.mark.parametrize(
    "time",
    [
        "2024-02-30",
        "31/04/2024",
        "01/31/2024",
        "2024-01-31 25:00",
        "10:31",
        "now",
        "24-01-31",
        "9999-12-31",
        "17",
    ],
)
def test_what_is_no_date_is_an_error(write, time):
    with pytest.raises(ItemgraphError, match=f"line 5: '{time}'.*time_format="):
        build(write(log_of(["30/01/2024", "31/01/2024", "29/01/2024", time])))


@pytest.mark.parametrize("time", ["9" * 19, "9" * 37 + "e19", "1e300", "1e-300", "1,234"])
def test_what_is_no_usable_number_is_an_error(write, time):
    with pytest.raises(ItemgraphError, match=r"line 4: .*cannot be read as a time"):
        build(write(log_of([1, 2, time])), time_unit="s")


def test_day_and_month_are_told_apart_by_the_whole_column(write):
    early = log_of(["02/01/2024", "01/02/2024"]) + "v\tA\t03/03/2024\n" * 20_000
    with pytest.raises(ItemgraphError, match="time_format="):
        build(write(early))
    assert steps(build(write(early), time_format="%m/%d/%Y")) == "B>A"
    assert steps(build(write(early + "v\tA\t13/03/2024\n"))) == "A>B"
    assert steps(build([write(early), write(log_of(["03/13/2024"], "B"), "later.csv")])) == "A>B B>A"


def test_a_time_of_day_takes_its_date(write):
    path = write("user,item,date,time\nu,A,2024-01-02,08:00\nu,B,2024-01-01,09:00\nu,C,,10:00\n")
    graph = build(path)
    assert (steps(graph), graph.log["columns"]["time"]) == ("B>A", "date+time")


def test_files_may_write_times_differently(write):
    files = [
        write(log_of([time], item), f"{item}.csv")
        for item, time in zip("CAB", (1706718602, "2024-01-31 16:30", 1706718601000), strict=True)
    ]
    assert steps(build(files)) == "A>B B>C"
    with pytest.raises(ItemgraphError, match="no evident unit"):
        build([*files, write(log_of([5]))])


def test_a_late_fraction_is_not_cut_off(write):
    path = write(log_of([1]) + "v\tA\t1\n" * 30_000 + "u\tC\t1.7\nu\tB\t1.5\n")
    with pytest.raises(ItemgraphError, match=r"'1\.7'.*time_unit="):
        build(path)
    assert steps(build(path, time_unit="s")) == "A>B B>C"


def test_a_duration_needs_a_unit(write):
    path = write(log_of([0, 1800, 3601]))
    with pytest.raises(ItemgraphError, match="time_unit="):
        build(path, session_gap="30m")
    assert steps(build(path, session_gap="30m", time_unit="s")) == "A>B"
    assert steps(build(path, session_gap=datetime.timedelta(minutes=30), time_unit="ms")) == "A>B B>C"


@pytest.mark.parametrize("gap", ["30", 30, "-5m", "soon", "3 months", ""])
def test_what_is_no_duration(gap):
    with pytest.raises(ItemgraphError, match="with a unit"):
        duration(gap, "--session-gap")


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2024-01-31 17:30", None]).tz_localize("Europe/Paris"),
        pd.to_datetime(["2024-01-31 16:30", None]).as_unit("s"),
        [1706718600.0, float("nan")],
        pd.array([1706718600, None], "Int64"),
        pd.Categorical(["2024-01-31 16:30", None]),
    ],
)
def test_typed_times(times):
    assert times_read(pd.DataFrame({"user": 1, "item": 1, "time": times})) == ["2024-01-31T16:30:00Z"]


def test_a_day_that_a_month_lacks_does_not_roll_over():
    ticks = date_text.of_text(pa.array([f"{day}/02/2023 10:00:00" for day in (28, 29, 30, 31)]), True)
    assert ticks.tolist() == [pd.Timestamp("2023-02-28 10:00").value, *3 * [date_text.NO_TIME]]
