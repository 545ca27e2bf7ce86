"""GA4, MIND, one visit a line, and what a single cell may hold."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_helpers import build, categories, steps

from itemgraph import ItemgraphError
from itemgraph.graph.titles import read_titles

START = 1_706_718_600_000_000


def event(page, later=0, name="page_view", batch=(1, 1, 1), session=7):
    params = {"ga_session_id": (None, session), "page_location": (page, None), "page_title": ('"}]', None)}
    return {
        "event_timestamp": START + later,
        "event_name": name,
        "event_params": [
            {"key": key, "value": {"string_value": text, "int_value": number}}
            for key, (text, number) in params.items()
        ],
        "user_id": "someone",
        "user_pseudo_id": "1.2",
        "device": {"category": "mobile"},
        **dict(zip(("batch_page_id", "batch_ordering_id", "batch_event_index"), batch, strict=True)),
    }


EVENTS = [
    event("/e", 1, batch=(1, 1, 0), session=8),
    event("/d", batch=(1706718600999, 1, 0), session=8),
    event("/c", batch=(1706718600111, 2, 0)),
    event("/x", name="scroll"),
    event("/b?utm_source=a&gclid=1", batch=(1706718600111, 1, 11)),
    event("/\u00e4", batch=(1706718600111, 1, 2)),
]


def json_lines(records):
    return "".join(json.dumps(record).replace("&", "\\u0026") + "\n" for record in records)


@pytest.fixture(params=["json", "parquet", "polars", "pandas", "csv"])
def export(request, write, tmp_path):
    table = pa.Table.from_pylist(EVENTS)
    pq.write_table(table, tmp_path / "events.parquet")
    as_text = pd.DataFrame(EVENTS).assign(event_params=[json.dumps(one["event_params"]) for one in EVENTS])
    return {
        "json": write(json_lines(EVENTS), "events.json"),
        "parquet": tmp_path / "events.parquet",
        "polars": pl.from_arrow(table),
        "pandas": table.to_pandas(),
        "csv": write(as_text.to_csv(index=False)),
    }[request.param]


def test_ga4(export):
    graph = build(export)
    assert (graph.log["layout"], graph.log["skipped"]) == ("ga4", {"not_a_view": 1})
    assert steps(graph) == "/b>/c /d>/e /\u00e4>/b"
    assert steps(build(export, session_gap="never")) == "/b>/c /c>/d /d>/e /\u00e4>/b"
    assert "The user is user_pseudo_id, not user_id" in graph.log["notes"][0]
    assert steps(build(export, where=["event_params.ga_session_id=8"])) == "/d>/e"
    assert build(export, user="event_params.ga_session_id").log["users"] == 2


def test_ga4_events_in_two_exports_count_once(write):
    graph = build([write(json_lines(EVENTS), name) for name in ("daily.json", "intraday.json")])
    assert (graph.log["transitions"], graph.log["skipped"]["duplicate"]) == (3, 5)


def test_the_order_of_batches_does_not_depend_on_memory(write):
    long_rows = [one | {"note": "x" * 400_000} for one in EVENTS]
    assert steps(build(write(json_lines(long_rows)), memory="16MB")) == "/b>/c /d>/e /\u00e4>/b"


@pytest.mark.parametrize("memory", [None, "10kB"])
def test_ga4s_own_sessions_end_a_visit(write, memory):
    minutes = {"/a": (0, 1), "/b": (50, 1), "/c": (55, 2), "/d": (56, 2), "/e": (30_000, 3)}
    events = [
        event(page, minute * 60 * 10**6, session=session) for page, (minute, session) in minutes.items()
    ]
    graph = build(write(json_lines(events)), memory=memory)
    assert (steps(graph), graph.log["users"]) == ("/a>/b /c>/d", 1)
    flat = pd.DataFrame(events).drop(columns="event_params").assign(page_location=list(minutes))
    assert steps(build(flat)) == "/b>/c /c>/d"


@pytest.mark.parametrize("later", [[], [event("/f", 2, session=8)]])
def test_a_ga4_shard_that_starts_without_users_is_read(write, tmp_path, later):
    nobody = {name: value for name, value in event("/x").items() if not name.startswith("user")}
    write(json_lines([nobody | {"event_date": "20240131", "note": "x" * 200_000}] * 2 + later), "0.json")
    write(json_lines(EVENTS), "1.json")
    graph = build(tmp_path)
    assert (graph.log["skipped"]["no_user"], "/e>/f" in steps(graph)) == (2, bool(later))


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_records(write, monkeypatch, indent):
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", 7)
    rows = [{"user": "u", "item": item, "time": time} for time, item in enumerate(["A", "}, {\u00e9", "C"])]
    text = json.dumps(rows, indent=indent, ensure_ascii=False)
    assert steps(build(write("\ufeff" + text))) == "A>}, {\u00e9 }, {\u00e9>C"
    with pytest.raises(ItemgraphError, match="record 3: the file is cut off"):
        build(write(text[:-6]))
    with pytest.raises(ItemgraphError, match="record 2: 'soon'"):
        build(write(text.replace(": 1", ': "soon"')))


def test_the_clicks_of_one_mind_impression_have_no_order(write):
    rows = [f"{user}\tU{user}\t11/11/2019 1:00:00 PM\t\tN1-1 N2-1\n" for user in range(100)]
    graph = build(write("".join(rows), "behaviors.tsv"))
    assert 30 < steps(graph).count("N1>N2") < 70 and graph.log["baskets"]


def test_a_key_that_the_first_rows_lack(write):
    rows = [
        {"user": "u", "item": "A", "time": 1, "page": {"type": "x" * 200_000}},
        {"user": "u", "item": "B", "time": 2, "note": "x" * 200_000},
        {"user": "u", "item": "C", "time": 3, "eventType": "cart"},
        {"user": "u", "item": "D", "time": 4, "eventType": "view", "page": {"topic": "tea"}},
    ]
    path = write(json_lines(rows))
    with pytest.raises(ItemgraphError, match="line 3: the key 'eventType' may tell views"):
        build(path)
    graph = build(path, where="eventType=view,", category="page.topic")
    assert (steps(graph), categories(graph)) == ("A>B B>D", {"D": ["tea"]})
    with pytest.raises(ItemgraphError, match="has no 'topic' column"):
        build(path, where="topic!=tea")


def test_a_cut_off_ga4_line_is_one_bad_row(write):
    last = json_lines([event("/f", 2)])
    for length in range(1, len(last) - 1, 37):
        path = write(json_lines(EVENTS) + "\n" + last[:length])
        with pytest.raises(ItemgraphError, match="line 8: the line is not a JSON record"):
            build(path)
    assert build(path, skip_bad_rows=True).log["skipped"] == {"bad_row": 1, "not_a_view": 1}


def test_a_type_of_value_that_the_first_rows_lack_is_found(write):
    def row(time, value):
        return {"user": "u", "time": time, "params": [{"key": "id", "value": value}], "note": "x" * 200_000}

    path = write(
        json_lines([row(1, {"string_value": "A"}), row(2, {"int_value": "2"}), row(3, {"int_value": 3})])
    )
    assert steps(build(path, item="params.id")) == "2>3 A>2"


def test_a_dotted_name_reaches_into_json_text_and_maps(tmp_path):
    log = {"user": ["u"] * 3, "time": [1, 2, 3]}
    cells = ['{"page": {"id": "A"}}', "not json", '{"page.id": 2}']
    assert steps(build(pa.table(log | {"data": cells}), item="data.page.id")) == "A>2"
    maps = pa.array([[("id", "A")], None, [("x", "y"), ("id", "B")]], pa.map_(pa.string(), pa.string()))
    assert steps(build(pa.table(log | {"data": maps}), item="data.id")) == "A>B"
    pq.write_table(pa.table(log | {"data": maps}), tmp_path / "maps.parquet")
    assert steps(build(tmp_path / "maps.parquet", item="data.id")) == "A>B"
    with pytest.raises(ItemgraphError, match=r"no 'user\.id' \(item\) column"):
        build(pa.table(log), item="user.id")


@pytest.mark.parametrize("written", [list, json.dumps, str, lambda values: str(values).replace(",", "")])
def test_a_list_in_a_cell_is_several_views(written):
    items = [written(one) for one in (["C", "B"], [], ["A"])]
    log = pd.DataFrame({"user": "u", "item": items, "time": [5, 6, 4]})
    graph = build(log)
    assert (steps(graph), graph.log["skipped"]) == ("A>C C>B", {"no_item": 1})
    assert steps(build(log.assign(time=[written(one) for one in ([3, 1], [], [2])]))) == "A>C B>A"
    with pytest.raises(ItemgraphError, match=r"row 3: .* differ in length"):
        build(log.assign(time=[written(one) for one in ([3, 1], [], [2, 4])]))


def test_a_single_item_among_lists_is_one_view(write):
    rows = [{"user": 1, "item": [1, 2], "time": [2, 1]}, {"user": 1, "item": 3, "time": 3}]
    assert steps(build(write(json_lines(rows)))) == "1>3 2>1"
    with pytest.raises(ItemgraphError, match=r"line 1: '\[2, 1\]' cannot be read as a time"):
        build(write(json_lines([rows[0] | {"item": 1}])))


def test_escapes_in_a_list_of_text():
    cell = json.dumps(["caf\u00e9", '27"'])
    assert steps(build(pd.DataFrame({"user": ["u"], "item": [cell], "time": [1]}))) == 'caf\u00e9>27"'


def test_brackets_alone_make_no_list(write):
    assert steps(build(write("user,item,time\nu,[REC],1\nu,[REC] 2,2\n"))) == "[REC]>[REC] 2"


def test_a_date_in_three_columns(write):
    log = pd.DataFrame(
        {"user": "u", "item": list("CAB"), "day": [1, 9, 31], "month": [2, 1, 1], "year": 2024}
    )
    assert steps(build(log)) == steps(build(log, time="day+month+year")) == "A>B B>C"
    assert steps(build(write(log.to_csv(header=False)), user="2", item="3", time="6+5+4")) == "A>B B>C"
    one_day = log.assign(day=1, month=1)
    assert steps(build(one_day.assign(hour=[11, 9, 10]), session_gap="1h")) == "A>B B>C"
    assert steps(build(one_day.assign(time=["11:00", "9:00", "10:00"]), session_gap="1h")) == "A>B B>C"


@pytest.mark.parametrize("block_bytes", [32, 2**21])
def test_mind_counts_each_history_once(write, tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", block_bytes)
    write(
        "1\tU1\t11/11/2019 1:00:00 PM\tN1 N2 N1\tN9-0 N4-1\n2\tU2\t11/11/2019 9:00:00 AM\t\tN2-1 N1-1\n",
        "a/behaviors.tsv",
    )
    write("1\tU1\t11/11/2019 11:00:00 AM\tN1 N2 N1\tN3-1 N9-0\n", "b/behaviors.tsv")
    news = write('N1\tsports\tgolf\t"A" title\t"Open\thttps://example.org/1\t[]\t[]\n', "a/news.tsv")
    graph = build(tmp_path)
    assert (steps(graph), graph.log["skipped"]) == ("N1>N2 N1>N3 N2>N1 N2>N1 N3>N4", {"duplicate": 3})
    assert categories(graph) == {"N1": ["sports"]}
    assert read_titles(news).to_numpy().tolist() == [["N1", '"A" title']]


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3\n\n3\t 1 \r\n2",
        "@CONVERTED_FROM_TEXT\n# Visits\n1 -1 2 -1 3 -1 -2\n<0> 3 -1 <4> 1 -1 -2\n2 -1 -2\n",
        "1,2,3\n3, 1\n2\n",
    ],
)
def test_one_visit_a_line(write, text):
    graph = build([write(text, "a.txt"), write("4 5\n", "b.txt")], format="sequences")
    assert (steps(graph), graph.log["users"]) == ("1>2 2>3 3>1 4>5", 4)


def test_one_message_names_all_missing_columns_and_likely_ones(write):
    path = write("time_zone,visitor_hash,target,happened,itme\nCET,ann,/a,2024-01-31 10:00,1\n")
    with pytest.raises(ItemgraphError, match="has no user, item or time column") as error:
        build(path)
    assert str(error.value).endswith("add: user='visitor_hash' item='target' time='happened'")
    with pytest.raises(
        ItemgraphError, match=r"no 'visitor_hsh' \(user\) column.*\nTo go on, add: user='visitor_hash'"
    ):
        build(path, user="visitor_hsh", item="target", time="happened")
    with pytest.raises(ItemgraphError, match=r"no header.*\nTo go on, add: user=2 item=3 time=1"):
        build(write("1706718600,ann@example.org,/a\n"))


def test_a_visit_may_start_like_a_comment(write):
    graph = build(write("# tags and handles\n#tea #milk\n@shop #tea\n"), format="sequences")
    assert steps(graph) == "#tea>#milk @shop>#tea"
