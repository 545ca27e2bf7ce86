"""What each odd row and file gets."""

import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pytest
from log_helpers import build, content, frame, moves, steps

from itemgraph import ItemgraphError
from itemgraph.logs.formats import text

HEADER = "user,item,time\n"
CLEAN = HEADER + "u,A,1\nv,B,1\nu,B,2\nv,A,2\nu,C,3\n"


def zipped(data, name="log.csv"):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
        archive.writestr(f"__MACOSX/._{name}", b"\0\5")
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}


def test_repeats_make_no_edge():
    graph = build(frame("A B B C"))
    assert (steps(graph), graph.log["repeats"]) == ("A>B B>C", 1)
    assert (graph.ids.tolist(), graph.views.tolist()) == (["B", "A", "C"], [2, 1, 1])


def test_directions_are_kept():
    assert moves(build(frame("A B; B A; B A"))) == {("A", "B"): 1, ("B", "A"): 2}


def test_an_item_viewed_alone_is_no_node():
    graph = build(frame("A B; C; C C"))
    assert (graph.ids.tolist(), graph.log["items"], graph.log["users"]) == (["A", "B"], 3, 3)


def test_users_that_look_like_numbers_stay_apart(write):
    users = ["1000000000e999", "2000000000e999", "007", "7"]
    graph = build(write(HEADER + "".join(f"{user},A,1\n{user},B,2\n" for user in users)))
    assert (graph.log["users"], moves(graph)) == (4, {("A", "B"): 4})


def test_items_are_text_and_case_sensitive(write):
    assert steps(build(write(HEADER + "u,007,1\nu,7,2\nu,a,3\nu,A,4\n"))) == "007>7 7>a a>A"


def test_typesetting_tells_items_apart_but_does_not_keep_a_category_from_one(write):
    log = write(HEADER + "u,it's,1\nu,it\u2019s,2\nu,a - b,3\n")
    graph = build(log, categories={"it's": "x", "it\u2019s": "y", "a \u2013 b": "z"})
    assert graph.nodes.to_numpy().tolist() == [
        ["a - b", 1, ["z"]],
        ["it's", 1, ["x"]],
        ["it\u2019s", 1, ["y"]],
    ]


def test_spellings_of_one_id_are_one(write):
    first = write(HEADER + "17850.0,12.0,1\n17850.0,caf\u00e9,3\nZo\u00eb,2.0,1\n", "a.csv")
    second = write(HEADER + "17850,12,2\n17850,cafe\u0301,4\nZoe\u0308,12,2\n", "b.csv")
    graph = build([first, second])
    assert (graph.log["users"], graph.log["repeats"], steps(graph)) == (2, 2, "12>caf\u00e9 2.0>12")


@pytest.mark.parametrize(
    "marker", ["", " ", "\\N", "NA", "n/a", "NaN", "NULL", "none", "(Not Set)", "-", '""']
)
def test_null_users_never_become_one_user(write, marker):
    graph = build(write(CLEAN + f"{marker},X,1\n{marker},Y,2\n"))
    assert (graph.log["skipped"], graph.log["users"], graph.log["items"]) == ({"no_user": 2}, 2, 3)


@pytest.mark.parametrize("marker", ["", "  ", "\\N", "NULL", "null", "(not set)"])
def test_the_neighbours_of_a_null_item_become_successive(write, marker):
    graph = build(write(HEADER + f"u,A,1\nu,{marker},2\nu,B,3\nw,{marker},1\n"))
    assert (steps(graph), graph.log["skipped"], graph.log["users"]) == ("A>B", {"no_item": 2}, 1)


def test_a_page_may_be_called_none(write):
    assert steps(build(write(HEADER + "u,None,1\nu,NaN,2\nu,-,3\n"))) == "NaN>- None>NaN"


def test_skipped_rows_are_counted_and_told(write, caplog):
    caplog.set_level("INFO", "itemgraph")
    assert build(write(CLEAN + "u,D,\n,D,4\n")).log["skipped"] == {"no_time": 1, "no_user": 1}
    assert "Skipped 2 of 7 rows (no time: 1, no user: 1)" in caplog.text
    assert "user: user, item: item, time: time" in caplog.text


@pytest.mark.parametrize(
    ("row", "told"),
    [("u,D,soon", "'soon'"), ("u,D", "has 2 fields"), ("u,D,4,5", "4 fields"), ("u,D,inf", "'inf'")],
)
def test_a_bad_row_is_named_or_counted(write, row, told):
    path = write("# A comment\n" + CLEAN + f'\nw,"two\nlines",1\n{row}\nw,A,2\n')
    with pytest.raises(ItemgraphError, match=rf"log\.csv, line 11: .*{told}.*skip_bad_rows="):
        build(path)
    graph = build(path, skip_bad_rows=True)
    assert (graph.log["skipped"], graph.log["events"]) == ({"bad_row": 1}, 7)


def test_line_numbers_run_on_across_blocks(write, monkeypatch):
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", 64)
    with pytest.raises(ItemgraphError, match="line 302: 'x'"):
        build(write(HEADER + "u,A,1\r\n" * 300 + "u,B,x\n"))


@pytest.mark.parametrize(("rest", "more"), [("", ""), ('v,"C,3\nv,D,4\n', ' "C>D A>"C')])
def test_an_open_quote_does_not_swallow_rows(write, rest, more):
    graph = build(write(HEADER + 'u,A,1\nu,"B,2\nv,A,1\n' + rest))
    assert steps(graph).split() == sorted(f'A>"B{more}'.split())


@pytest.mark.parametrize(
    "written",
    [
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " ", "::", ", ", " , ")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", ",\n"),
        HEADER + CLEAN.removeprefix(HEADER).replace("\n", ",\n"),
        CLEAN.replace("time", "time,"),
        "Clicks, by user\n,,\n" + CLEAN,
        "# Columns: user, item, time\n# It's 12\" wide\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "#" + CLEAN,
        CLEAN.replace(HEADER, " User ID ,ITEM_id,Time Stamp\n"),
        CLEAN.replace("u,C", "\ufeff" + HEADER + "u,C"),
        '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
        '"' + CLEAN.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"',
        CLEAN.replace("\n", ',"a, ""b""\nc"\n'),
        CLEAN.replace("\n", ',12" pizza\n'),
        CLEAN.replace("u,B", "\u00a0u\u00a0,B\u00a0"),
        CLEAN.replace("u,B", "u\0\0,B\0"),
        "time,item,user\n1,A,u\n1,B,v\n2,B,u\n2,A,v\n3,C,u\n",
    ],
)
def test_a_file_as_people_save_it_is_the_clean_file(write, written):
    graph = build(write(written, "saved.csv"))
    assert content(graph) == content(build(write(CLEAN)))
    assert graph.log["rows"] == 5


@pytest.mark.parametrize("suffix", PACKERS)
def test_archives(write, suffix):
    assert steps(build(write(PACKERS[suffix](CLEAN.encode()), f"log.csv.{suffix}"))) == "A>B B>A B>C"


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("rows", [20, 60_000])
def test_a_cut_off_archive_is_an_error(write, suffix, rows):
    data = (HEADER + "".join(f"u{row % 7},{row},{row}\n" for row in range(rows))).encode()
    with pytest.raises(ItemgraphError, match=r"log\.csv.*cut.off"):
        build(write(PACKERS[suffix](data)[:-30], f"log.csv.{suffix}"))


def test_a_cut_off_pipe_is_an_error(run):
    result = run("inspect", "-", stdin=gzip.compress(CLEAN.encode())[:-6])
    assert result.exit_code == 2
    assert "cut off" in result.stderr


def test_what_there_is_of_an_archive_can_be_read(write):
    data = (HEADER + "".join(f"u,{row},{row}\n" for row in range(5000))).encode()
    graph = build(write(gzip.compress(data)[:-300], "log.csv.gz"), skip_bad_rows=True)
    assert graph.log["skipped"] == {"bad_row": 1}
    assert 4000 < graph.log["events"] < 5000
    assert all(int(b) == int(a) + 1 for a, b in moves(graph))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("filler", [0, 30_000])
def test_other_encodings_must_be_named(write, encoding, filler):
    path = write((HEADER + "v,A,1\n" * filler + "u,A,1\nu,caf\u00e9,2\n").encode(encoding))
    with pytest.raises(ItemgraphError, match="encoding="):
        build(path)
    assert steps(build(path, encoding=encoding)) == "A>caf\u00e9"


@pytest.mark.parametrize(
    ("data", "options", "told"),
    [
        (HEADER + "u,A,1\nv,B,2\n", {}, "every user has one event"),
        (HEADER + "u,A,1\nu,A,2\n", {}, "stays on one item"),
        (HEADER + "u,A,1\nu,B,9\n", {"session_gap": "1s", "time_unit": "s"}, "session_gap="),
        (HEADER, {}, "no rows"),
        ("", {}, "empty"),
        (HEADER + ",A,1\n", {}, "no user: 1"),
        ("user,item\nu,A\n", {}, "time=.*ordered="),
        ("user_id,session_id,item,time\nu,s,A,1\n", {}, "'user_id' or 'session_id'.*user="),
        ("user,item,item,time\nu,A,B,1\n", {}, "'item' or 'item'"),
        (CLEAN, {"item": "page"}, "no 'page'.*user, item, time"),
        (CLEAN, {"ordered": True, "session_gap": "1h"}, "session_gap= needs times"),
        (CLEAN, {"encoding": "klingon"}, "Unknown encoding="),
        ("u,A,1\nu,B,2\n", {}, "format="),
        ("Kunde;Ware;Zeit\nu;A;1\n", {}, "Kunde, Ware, Zeit.*user="),
        (HEADER + "1.23457E+13,A,1\n1.23457E+13,B,2\n", {}, "spreadsheet has rounded the column 'user'"),
        (HEADER + "u,A,1.46588E+12\nu,B,1.46588E+12\n", {}, "spreadsheet has rounded the column 'time'"),
        pytest.param("user,item,time" + ",x" * 10_000, {}, "10,003 columns", id="wide"),
        ('{"user": 1,\n"item": 2}', {}, "neither JSON lines"),
        (zipped("<Types/>", "[Content_Types].xml"), {}, "workbook.*CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "workbook.*CSV"),
        (zipped(CLEAN)[:40] + b"\xff" + zipped(CLEAN)[41:], {}, "damaged"),
        ('{"user":1,"item":"A","time":1}\n{"user":1,"item":"\\ud800","time":2}\n', {}, "line 2"),
        (b"PAR1\x15\x04", {}, "damaged"),
    ],
)
def test_a_message_names_the_cause(write, data, options, told):
    with pytest.raises(ItemgraphError, match=told):
        build(write(data), **options)


def test_columns_by_name_and_by_number(write):
    named = write("who;what;when\nu;A;2\nu;B;1\n")
    assert steps(build(named, user="WHO", item="what", time="when")) == "B>A"
    assert steps(build(named, user="who", item="what", ordered=True)) == "A>B"
    assert steps(build(write("2,u,A\n1,u,B\n", "bare.csv"), user="2", item="3", time="1")) == "B>A"


@pytest.mark.parametrize("start", ["", CLEAN * 9000 + "u,", CLEAN + 'u,"\n'])
def test_an_endless_line_is_refused_without_reading_it_all(write, monkeypatch, start):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 1_000_000)
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", 100_000)
    # The archive's end is missing, so reading that far would give another error.
    path = write(gzip.compress(start.encode() + b"x" * 5_000_000, 1)[:-10], "log.csv.gz")
    with pytest.raises(ItemgraphError, match="longer than the limit"):
        build(path)


def test_an_overlong_id_is_refused(write):
    with pytest.raises(ItemgraphError, match=r"line 7: 'xxx.*10,000 bytes"):
        build(write(CLEAN + f"u,{'x' * 200_000},4\n"))
