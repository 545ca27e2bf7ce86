"""Logs that could be given a false meaning, and messages that could name a person."""

import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import build, categories, frame, steps

import itemgraph as ig
from itemgraph import ItemgraphError
from itemgraph.graph.titles import read_titles
from itemgraph.logs.ids import NO_USER
from itemgraph.logs.side_tables.lists import read_lists
from itemgraph.logs.time import date_text

NOON = 1_718_452_800  # 15 June 2024


def timed(times, items="ABCDEFG"):
    rows = zip(items, times, strict=False)
    return "user,item,time\n" + "".join(f"u,{item},{time}\n" for item, time in rows)


def test_placeholders_are_no_users():
    users = [
        *NO_USER,
        *(one.upper() for one in NO_USER),
        "-1.0",
        "guest7",
        "-12",
        "0",
        "00000000" * 3 + "1" * 8,
    ]
    log = pd.DataFrame({"user": 2 * users, "item": np.repeat(["A", "B"], len(users))})
    graph = build(log, ordered=True)
    assert (graph.log["users"], graph.log["skipped"]) == (4, {"no_user": 2 * (len(users) - 4)})
    assert build(frame("A B C").assign(user=[7, -1, 7])).log["skipped"] == {"no_user": 1}


@pytest.mark.parametrize(
    ("column", "kinds", "options", "expected", "note"),
    [
        ("eventType", "VIEW LIKE VIEW VIEW", {}, "A>C C>D", "Only views"),
        ("event", "$pageview click $pageleave Product_Viewed", {}, "A>D", "Only views"),
        ("event_type", "[Amplitude]_Page_Viewed form $mp_web_page_view $mp_click", {}, "A>C", "Only views"),
        ("action", "impression click review click", {}, "B>D", "Only clicks"),
        ("action", "read share click read", {}, "A>C C>D", "Only clicks and the like"),
        ("type", "watch ring preview page", {}, "A>B B>C C>D", "every row is kept"),
        ("type", "pv cart pv buy", {}, "A>C", "Only views"),
        ("type", "pv wind pv hydro", {"where": "type!="}, "A>B B>C C>D", None),
        ("event", "view cart view cart", {"where": "event=cart"}, "B>D", None),
        ("event", "view cart view cart", {"where": "event!="}, "A>B B>C C>D", None),
        ("type", "view cart view cart", {"category": "type"}, "A>B B>C C>D", None),
    ],
)
def test_event_columns(column, kinds, options, expected, note):
    graph = build(frame("A B C D").assign(**{column: kinds.split()}), **options)
    assert steps(graph) == expected
    assert [note in one for one in graph.log["notes"]] == ([True] if note else [])


@pytest.mark.parametrize("kinds", ["pv wind pv hydro", "detail home listing detail"])
def test_a_type_that_may_be_the_items_stops_the_run(kinds):
    with pytest.raises(ItemgraphError, match=f"where='type={kinds.split()[0]}'.*where='type=[*]'"):
        build(frame("A B C D").assign(type=kinds.split()))


def test_views_count_however_late_they_come(write, run, monkeypatch):
    monkeypatch.setattr("itemgraph.logs.formats.files.HEAD_BYTES", 2**14)
    others = "".join(f"v{row},X,{row},{'cart' if row < 15_998 else 'click'}\n" for row in range(16_000))
    text = "user,item,time,event\n" + others + "u,A,1,view\nu,B,2,view\n"
    graph = build(write(text))
    assert (steps(graph), graph.log["skipped"]) == ("A>B", {"not_a_view": 16_000})
    piped = run("stats", "-", stdin=text)
    assert piped.exit_code == 2
    assert "event=view" in piped.stderr


def test_a_cluster_finds_late_views_and_reads_urls_too(write, client):
    others = "".join(f"v{row},/x,{row},cart\n" for row in range(9000))
    path = write("user,item,time,event\n" + others + "u,/a?gclid=1,1,view\nu,/b,2,view\nu,/a/,3,view\n")
    assert steps(build(path, scheduler=client)) == "/a>/b /b>/a"


def test_all_files_keep_the_same_kind_of_event(write):
    carts = write("user,item,time,event\nu,X,2,cart\n", "carts.csv")
    views = write("user,item,time,event\nu,A,1,view\nu,B,3,view\n", "views.csv")
    assert steps(build([carts, views])) == "A>B"


@pytest.mark.parametrize("role", ["user", "item"])
@pytest.mark.parametrize(("kind", "limit"), [("float64", 2**53), ("float32", 2**24)])
def test_float_ids_that_lost_digits_are_refused(role, kind, limit):
    log = pd.DataFrame({"user": 1, "item": [1, 2], "time": [1, 2]})
    exact = log.assign(**{role: (limit - log[role]).astype(kind)})
    assert build(exact).log["transitions"] == 1
    with pytest.raises(ItemgraphError, match=f"column '{role}' holds ids as floats"):
        build(log.assign(**{role: (limit + log[role]).astype(kind)}))


@pytest.mark.parametrize("user", ["-8.845298781299428e+18", "9007199254740994.0"])
def test_such_floats_are_refused_in_text_too(write, run, user):
    result = run("inspect", write(timed([1, 2]) + f"{user},C,3\n"))
    assert result.exit_code == 2
    assert "column 'user'" in " ".join(result.stderr.split())


@pytest.mark.parametrize("scales", [(1000, 1, 1000), (1, 1000, 1), (10**6, 1, 1000), (1, 10**9, 1)])
@pytest.mark.parametrize("typed", [False, True])
def test_mixed_units(write, scales, typed):
    text = timed([(NOON + 60 * step) * scale for step, scale in enumerate(scales)])
    assert (
        steps(build(pd.read_csv(io.StringIO(text)) if typed else write(text), session_gap="1m")) == "A>B B>C"
    )


@pytest.mark.parametrize(
    ("good", "absurd"),
    [
        *((NOON, time) for time in (-1, 0, NOON // 10, NOON // 10**5, 2**32 - 1)),
        *(("2024-06-15", time) for time in ("1970-01-01", "1969-12-31 23:59:59", "1970-01-20", "1900-01-01")),
    ],
)
def test_an_absurd_time_is_a_bad_row(write, good, absurd):
    path = write(timed([good, absurd, good]))
    with pytest.raises(ItemgraphError, match=f"line 3: '{absurd}'"):
        build(path)
    graph = build(path, skip_bad_rows=True, equal_times="order")
    assert (steps(graph), graph.log["skipped"]) == ("A>C", {"bad_row": 1})


@pytest.mark.parametrize("header", ["user,item,time", "uuid,document_id,timestamp"])
def test_minus_one_is_absurd_without_a_calendar_too(write, header):
    with pytest.raises(ItemgraphError, match="line 3: '-1'"):
        build(write(f"{header}\nu,A,50000\nu,B,-1\nu,C,60000\n"))
    assert steps(build(write(timed([3, -1, 7])))) == "A>C B>A"


def test_a_sorted_file_starts_with_its_unknown_times(write):
    path = write(timed([-1] * 30_000 + [NOON, NOON + 1], "X" * 30_000 + "AB"))
    with pytest.raises(ItemgraphError, match="line 2: '-1'"):
        build(path)
    assert build(path, since="2024").log["skipped"] == {"outside_time_window": 30_000}


def test_old_dates_and_plain_counts_are_not_absurd(write):
    assert steps(build(write(timed(["2024-01-01", "1965-05-05", "2025-01-01"])))) == "A>C B>A"
    assert steps(build(write(timed([7e8, 4e8, 9e8, 5])))) == "A>C B>A D>B"


def test_stray_years_in_taobao(write):
    times = [1511600000, -2134949234, 259, 1511600001, 2122867355, 1440000000, 1511600002]
    path = write("".join(f"1,{item},9,pv,{time}\n" for item, time in enumerate(times)))
    graph = build(path, format="taobao")
    assert (steps(graph), graph.log["skipped"]) == ("0>3 3>6", {"stray_time": 4})


@pytest.mark.parametrize("since", [2024, "2024", "2024-01", "202401", 20240101, "20240101000000", 1704067200])
@pytest.mark.parametrize(
    "times", [(1704067199000, 1704067200000, 1704067201000), ("2023-12-31", "2024-01-01", "2024-01-02")]
)
def test_digits_in_since_are_a_date(write, since, times):
    if since == 1704067200 and isinstance(times[0], str):
        with pytest.raises(ItemgraphError, match="takes a time such as"):
            build(write(timed(times)), since=since)
    else:
        assert steps(build(write(timed(times)), since=since)) == "B>C"


@pytest.mark.parametrize("since", [2024, "2024-01", 20240101])
def test_since_among_dates_that_are_run_together(write, since):
    assert steps(build(write(timed([20231231235959, 20240101000000, 20240102000000])), since=since)) == "B>C"


def test_without_a_calendar_since_is_a_count(write):
    assert steps(build(write(timed([2023, 2024, 2025])), since=2024, time_unit="s")) == "B>C"
    with pytest.raises(ItemgraphError, match="takes a time such as"):
        build(write(timed([NOON, NOON + 1])), since=24)


@given(
    st.lists(st.tuples(st.integers(1, 31), st.integers(1, 12), st.integers(1990, 2040)), min_size=1),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%d %b %Y %H:%M:%S", "%d/%b/%Y:%H:%M:%S %z"]),
)
def test_common_patterns_agree_with_the_standard_library(dates, pattern):
    def written(day, month, year):
        moment = datetime.datetime(
            year, month, 1, 1, 2, 3, tzinfo=datetime.timezone(datetime.timedelta(hours=9))
        )
        return moment.strftime(pattern.replace("%d", f"{day:02}"))

    def tick(text):
        try:
            return pd.Timestamp(datetime.datetime.strptime(text, pattern)).value
        except ValueError:
            return date_text.NO_TIME

    texts = [written(*date) for date in [*dates, (31, 4, 2024), (29, 2, 2023)]]
    assert date_text.of_text(pa.array(texts), pattern.startswith("%d")).tolist() == list(map(tick, texts))


def test_two_numbered_time_columns(write):
    rows = [
        ("2024-06-15", "09:00", "u", "B", *"1234567", "1"),
        ("2024-06-15", "08:00", "u", "A", *"1234567", "2"),
    ]
    path = write("".join(",".join(row) + "\n" for row in rows))
    assert steps(build(path, user="3", item="4", time="1+2")) == "A>B"


def test_snowplow_is_ordered_by_derived_time_where_there_is_one(write):
    events = [("/c", "10:00:30", ""), ("/b", "10:00:40", "10:00:20"), ("/a", "10:00:50", "10:00:10")]
    rows = []
    for page, collected, derived in events:
        cells = dict.fromkeys(range(131), "") | {5: "page_view", 15: "u", 35: page, 53: "video", 54: "time"}
        cells |= {3: f"2024-06-15 {collected}", 124: derived and f"2024-06-15 {derived}", 30: f'"{page} wide'}
        rows.append("\t".join(cells.values()) + "\n")
    graph = build(write("".join(rows), "enriched.tsv"))
    assert (graph.log["layout"], steps(graph)) == ("snowplow", "/a>/b /b>/c")


def test_flat_otto():
    log = pd.DataFrame({"session": 4, "aid": [1, 2, 3, 4], "ts": NOON + np.arange(4), "type": [0, 1, 2, 0]})
    graph = build(log)
    assert (graph.log["layout"], steps(graph)) == ("otto", "1>4")


def test_yoochoose_offers_and_brands_are_no_categories(write):
    rows = enumerate(["S", "0", "12", "13", "2053060736", "1"])
    path = write("".join(f"1,2014-04-07T10:51:0{item}Z,{item},{category}\n" for item, category in rows))
    assert categories(build(path, format="yoochoose")) == {"2": ["12"], "5": ["1"]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["'Hair, Nails', \"Men's\"", "'Bath & Body'"],
            {"1": ["Hair, Nails", "Men's"], "2": ["Bath & Body"]},
        ),
        (["Drama Sci-Fi", "(no genres listed)"], {"1": ["Drama", "Sci-Fi"]}),
        (["Bars, Fast Food", "Ice Cream"], {"1": ["Bars", "Fast Food"], "2": ["Ice Cream"]}),
    ],
)
def test_recbole(write, tmp_path, cells, expected):
    write("session_id:token\titem_id:token\ttimestamp:float\n9\t1\t1\n9\t2\t2\n", "shop.inter")
    write(f"item_id:token\tcategories:token_seq\n1\t{cells[0]}\n2\t{cells[1]}\n", "shop.item")
    graph = build(tmp_path)
    assert (graph.log["layout"], categories(graph)) == ("recbole", expected)


def test_retailrocket_keeps_the_latest_category(write):
    header = "timestamp,itemid,property,value\n"
    first = write(header + "30,1,categoryid,new\n10,1,categoryid,old\n40,1,available,0\n", "part1.csv")
    second = write(header + "20,1,categoryid,old\n5,2,categoryid,only\n", "part2.csv")
    assert categories(build(frame("1 2"), categories=[first, second])) == {"1": ["new"], "2": ["only"]}


@pytest.mark.parametrize(("download", "encoding"), [("ml-1m", "latin-1"), ("tweets", "utf-8")])
def test_old_movielens_folders(write, tmp_path, monkeypatch, download, encoding):
    write("1::1::5::978300760\n1::2::5::978300761\n", f"{download}/ratings.dat")
    films = write(
        "1::Caf\u00e9 (1995)::Drama|War\n2::B (1996)::War\n".encode(encoding), f"{download}/movies.dat"
    )
    write("1\t1\t5\t878300760\n1\t2\t5\t878300761\n", "100k/u.data")
    flags = ["|".join("1" if at in genres else "0" for at in range(19)) for genres in ((8, 17), (17,))]
    rows = f"1|Caf\u00e9 (1995)|01-Jan-1995||x|{flags[0]}\n2|B (1996)|01-Jan-1996||x|{flags[1]}\n"
    for folder, file in ((download, films), ("100k", write(rows.encode("latin-1"), "100k/u.item"))):
        assert categories(build(tmp_path / folder, format="movielens")) == {
            "1": ["Drama", "War"],
            "2": ["War"],
        }
        assert read_titles(file)["title"][0] == "Caf\u00e9 (1995)"
    monkeypatch.chdir(films.parent)
    assert read_titles("movies.dat")["title"][0] == "Caf\u00e9 (1995)"


def test_a_category_for_each_item_is_no_category(write):
    log = frame(" ".join(map(str, range(30))))
    titles = "Title " + log["item"]
    with pytest.raises(ItemgraphError, match="30 of 30 items have a category of their own"):
        build(log, categories=write(log.assign(name=titles)[["item", "name"]].to_csv(index=False)))
    with pytest.raises(ItemgraphError, match=r"'topic'.*category="):
        build(log.assign(topic=titles))
    assert len(categories(build(log.assign(topic=titles), category="topic"))) == 30


def test_lists_from_rectools(write, caplog):
    caplog.set_level("INFO", "itemgraph")
    lists = read_lists(write("target_item_id,item_id,score,rank\nA,B,0.5,1\n"))
    assert lists[["source", "target"]].to_numpy().tolist() == [["A", "B"]]
    assert "(source: target_item_id, target: item_id, rank: rank, score: score)" in caplog.text
    assert read_lists(write("source_item_id,target_item_id\nA,B\n"))["source"].tolist() == ["A"]
    with pytest.raises(ItemgraphError, match="RecTools"):
        read_lists(write("item_id,target_item_id\nA,B\n"))


@pytest.mark.parametrize(
    ("where", "is_hidden"),
    [
        *(
            (where, True)
            for where in ("user!=ann", "1!=ann", "Email!=ann", "lastName!=ann", "note!=ann@x.test")
        ),
        *((where, True) for where in ("note!=10.0.0.7", "note!=/in?key=ann")),
        *(
            (where, False)
            for where in ("note!=draft", "user_type=new", "item!=2053013555631882655", "time>=5")
        ),
    ],
)
def test_no_record_holds_a_where_that_may_name_a_person(write, run, where, is_hidden):
    log = frame("A B").assign(Email="x", lastName="x", note="x", user_type="new")
    column, value = where.split("=", 1)
    recorded = ig.build_graph(log, where=where).settings["where"]
    assert recorded == [f"{column}=<hidden>" if is_hidden else where]
    assert (value in run("inspect", write(log.to_csv(index=False)), "--where", where).stdout) != is_hidden


def test_a_first_row_of_data_is_not_quoted(write):
    with pytest.raises(ItemgraphError) as error:
        build(write("ann,home,1\nann,news,2\n"))
    assert "ann" not in str(error.value).replace("meaning", "")


def test_categories_are_titles_only_if_nine_items_in_ten_have_their_own():
    def with_shared(count):
        known = {str(item): "shared" if item < count else f"own {item}" for item in range(100)}
        return build(frame("0 1"), categories=known)

    assert categories(with_shared(11))["0"] == ["shared"]
    with pytest.raises(ItemgraphError, match="90 of 100 items have a category of their own"):
        with_shared(10)
