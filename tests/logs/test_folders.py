"""Everything in a folder is read or listed, and nothing is read twice."""

import gzip
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from log_helpers import build, categories, frame, moves, moves_by_pandas, steps

import itemgraph as ig
from itemgraph import ItemgraphError
from itemgraph.api.engines import GivenLists
from itemgraph.common.errors import Question, named
from itemgraph.common.output import LEDGER
from itemgraph.logs.formats import folders
from itemgraph.logs.options import ReadOptions
from itemgraph.logs.schema.sources import find_sources


def log(user, first, second):
    return f"user,item,time\n{user},{first},1\n{user},{second},2\n"


def left_out(graph):
    return "".join(note.partition(": ")[2] for note in graph.log["notes"] if note.startswith("Left out"))


def test_a_report_beside_a_log_hides_neither(write, tmp_path):
    for folder in ("", "jan/"):
        write(log("u" + folder, "A", "B"), folder + "log.csv")
        write("item,category\nA,wrong\n", folder + "items.csv")
        write(json.dumps({"items.csv": []}), folder + LEDGER)
    graph = build(tmp_path)
    assert (steps(graph), graph.item_categories) == ("A>B A>B", None)
    assert left_out(graph) == "items.csv, jan/items.csv."


def test_a_log_is_read_whatever_it_is_called(write, tmp_path):
    names = [
        "notices.csv",
        "notice_board.txt",
        "licenses.tsv",
        "product_description_views.csv",
        "x.log-20240131",
    ]
    for name in names:
        write(log(name, "A", "B"), name)
    write("Rows look like this:\n" + log("u", "C", "D"), "README.txt")
    write(log("u", "E", "F"), "_old.csv")
    write("", "_SUCCESS")
    graph = build(tmp_path)
    assert (steps(graph), left_out(graph)) == (" ".join(["A>B"] * len(names)), "README.txt, _old.csv.")


def test_links_are_followed_once(write, tmp_path):
    write(log("u", "A", "B"), "logs/jan.csv")
    write(log("v", "B", "C"), "elsewhere/feb.csv")
    write(log("w", "C", "D"), "outside.csv")
    for name, target in {"feb": "../elsewhere", "latest": "feb", "up": "..", "again.csv": "jan.csv"}.items():
        (tmp_path / "logs" / name).symlink_to(target)
    graph = build(tmp_path / "logs")
    assert (steps(graph), graph.log["rows"]) == ("A>B B>C", 4)
    (tmp_path / "logs" / "march").symlink_to("../gone")
    with pytest.raises(ItemgraphError, match="march is a link to nothing"):
        build(tmp_path / "logs")


@pytest.mark.parametrize(
    ("packed", "expected", "unread"),
    [
        (log("u", "A", "B"), "A>B", "x.csv.gz."),
        (log("u", "A", "B") + "u,C,3\n", "A>B B>C", "x.csv."),
        (log("v", "B", "C"), "A>B B>C", ""),
    ],
)
def test_an_archive_is_left_out_only_if_it_is_a_copy(write, tmp_path, packed, expected, unread):
    write(log("u", "A", "B"), "x.csv")
    write(gzip.compress(packed.encode()), "x.csv.gz")
    graph = build(tmp_path)
    assert (steps(graph), left_out(graph), graph.log["skipped"]) == (expected, unread, {})


def test_a_long_archive_that_starts_alike_is_compared_to_its_end(write, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "COMPARED_BYTES", 8)
    monkeypatch.setattr(folders, "CHUNK_BYTES", 8)
    write(log("u", "A", "B"), "x.csv")
    write(gzip.compress(log("other", "B", "C").encode()), "x.csv.gz")
    assert steps(build(tmp_path)) == "A>B B>C"


def test_a_zip_beside_what_came_out_of_it(write, tmp_path):
    write(log("u", "A", "B"), "data/clicks.csv")
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("data/clicks.csv", log("u", "A", "B"))
    graph = build(tmp_path)
    assert (graph.log["rows"], left_out(graph)) == (2, "download.zip.")


def test_partition_folders_are_columns(write, tmp_path):
    for country, trail in {"de": "A B", "C%C3%B4te": "B C", "__HIVE_DEFAULT_PARTITION__": "C D"}.items():
        (tmp_path / f"country={country}").mkdir()
        frame(trail).assign(user=country).to_parquet(tmp_path / f"country={country}" / "part-0.parquet")
    assert steps(build(tmp_path, where=["country=de"])) == "A>B"
    assert steps(build(tmp_path / "*" / "*.parquet", where=["country=C\u00f4te"])) == "B>C"
    assert steps(build(tmp_path, where=["country="])) == "C>D"


def test_partition_folders_take_any_role_and_name_nobody(tmp_path):
    for day, item in (("2024-01-02", "A"), ("2024-01-01", "B")):
        folder = tmp_path / "user=ann" / f"category=about {item}" / f"date={day}"
        folder.mkdir(parents=True)
        (folder / "part.csv").write_text(f"item,time\n{item},10:00\n")
        (folder / "plot.png").write_text("")
    graph = build(tmp_path)
    assert (steps(graph), categories(graph)) == ("B>A", {"A": ["about A"], "B": ["about B"]})
    assert "ann" not in str(graph.log)


def test_the_recorded_sources_name_nobody(write, tmp_path):
    path = write("item,time\nA,1\nB,2\n", "user=zelda/part.csv")
    write("", "user=zelda/plot.png")
    for source in (path, path.parent, [path]):
        graph = build(source)
        assert "zelda" not in str(graph.settings) + str(graph.log)
    every_user = str(tmp_path / "user=*" / "*.csv")
    assert build(every_user).settings["sources"] == [every_user]


@pytest.mark.parametrize("content", [b"item,time\nA,1\n\xff,2\n", b"\x1f\x8b\x08broken", b"PAR1\x15broken"])
def test_a_damaged_file_names_nobody(write, tmp_path, content):
    write(content, "who=zelda/part.csv")
    with pytest.raises(ItemgraphError, match=r"who=<hidden>.part\.csv"):
        build(tmp_path, user="who")


@pytest.mark.parametrize("person", ["Lee, Zelda", "Dr. Zelda Lee", "lee, zelda"])
def test_a_name_with_punctuation_is_hidden_whole(write, person):
    graph = build(write("item,time\nA,1\nB,2\n", f"who={person}/part.csv"), user="who")
    assert "zelda" not in f"{graph.settings} {graph.log}".lower()


def test_a_path_that_cannot_be_used_names_nobody(write, tmp_path):
    folder = tmp_path / "who=Lee, Zelda"
    write("", "who=Lee, Zelda/plot.png")
    for source, options in ((folder, {}), (folder / "gone", {}), (frame("A B"), {"temp_dir": folder / "x"})):
        with pytest.raises(ItemgraphError, match="who=<hidden>") as error:
            build(source, **options)
        assert "Zelda" not in repr(error.value)


def test_an_error_shows_no_markers_and_keeps_its_options_when_pickled():
    error = pickle.loads(pickle.dumps(Question(f"Lower {named('k')}.", [("k", 5)])))
    assert error.args == ("Lower k=.\nTo go on, add: k=5",) and repr(error).isascii()
    assert (error.options, error.answers) == (["k", "k"], [("k", "5")])


def test_lists_that_are_named_after_their_settings_keep_those_names(write):
    pairs = "source,target\nA,B\n"
    files = [write(pairs, f"alpha={alpha}.csv") for alpha in (0.5, 0.9)]
    folders = [write(pairs, f"{name}/part.csv").parent for name in ("engine=als", "engine=bpr", "who=zelda")]
    names = ["alpha=0.5", "alpha=0.9", "engine=als", "engine=bpr", "who=<hidden>"]
    assert list(GivenLists.read(files + folders).tables) == names


def test_no_recorded_path_names_anybody(write, caplog):
    def file(text, name):
        return str(write(text, f"who=zelda/{name}.csv"))

    pairs = file("source,target\nA,B\nB,C\n", "pairs")
    tables = {
        "categories": file("item,category\nA,x\nB,y\n", "categories"),
        "titles": file("item,title\nA,First\n", "titles"),
        "exclude_file": file("C\n", "unwanted"),
        "lists": [pairs],
        "shown": [file("page,item\nA,B\n", "shown")],
    }
    with caplog.at_level("INFO", "itemgraph"):
        for source in (pairs, file(frame("A B C").to_csv(index=False), "log")):
            record = ig.audit(source, engine="common_neighbors", accuracy=False, k=1, **tables).record
            assert "who=<hidden>" in record.command
            assert "zelda" not in str(record) + caplog.text


def test_a_partition_folder_is_no_rival_to_a_column(write, tmp_path):
    write("device_id,item,time\nu,A,1\nu,B,2\nv,C,3\n", "customer=acme/log.csv")
    assert steps(build(tmp_path)) == "A>B"
    assert steps(build(tmp_path, user="customer")) == "A>B B>C"


@pytest.mark.parametrize(
    ("mark", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_that_keeps_removed_files_is_refused(tmp_path, mark, kind):
    table = tmp_path / "table"
    for path in (table / mark, table / "data" / "old.parquet", table / "data" / "new.parquet"):
        path.parent.mkdir(parents=True, exist_ok=True)
        frame("A B").to_parquet(path)
    for source in (tmp_path, table, table / "data", table / "data" / "*", list(table.glob("data/*"))):
        with pytest.raises(ItemgraphError, match=f"{kind} table.*Export"):
            build(source)
    assert steps(build(table / "data" / "new.parquet")) == "A>B"


def test_files_that_databricks_has_not_committed_are_refused(write, tmp_path):
    for name in ("a", "b"):
        frame("A B").assign(user=name).to_parquet(tmp_path / f"{name}.parquet")
    write("", "_started_1")
    write('{"added": ["a.parquet", "b.parquet"], "removed": ["gone.parquet"]}', "_committed_1")
    assert steps(build(tmp_path)) == "A>B A>B"
    for name, text in (("_started_2", ""), ("_committed_2", '{"added": [], "removed": ["a.parquet"]}')):
        write(text, name)
        for source in (tmp_path, tmp_path / "*.parquet"):
            with pytest.raises(ItemgraphError, match="Databricks table"):
                build(source)


def test_two_layouts_are_not_one_log(write, tmp_path):
    write("session,aid,ts,type\n1,1,1700000000000,clicks\n", "a.csv")
    write(log(1, "A", "B"), "b.csv")
    with pytest.raises(ItemgraphError, match=r"a\.csv has the layout otto and .*b\.csv the layout table"):
        build(tmp_path)


def test_a_folder_without_a_log_names_what_its_largest_table_lacks(write, tmp_path):
    write("household,thing,bought\nh,1,1700000000\nh,2,1700000001\n", "purchases.csv")
    write("thing,aisle\n1,x\n", "aisles.csv")
    with pytest.raises(ItemgraphError, match=r"purchases\.csv has no item or time column"):
        build(tmp_path, user="household")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "json", "parquet"])
@pytest.mark.parametrize("block_bytes", [300, 2**22])
def test_many_like_files_are_one_table_that_knows_their_lines(tmp_path, monkeypatch, suffix, block_bytes):
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", block_bytes)
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"user": rng.integers(5, size=90), "item": rng.choice(list("ABCD"), 90)})
    events["time"] = (pd.Timestamp("2024") + pd.to_timedelta(events.index, "min")).astype(str)

    def save(number, rows):
        path = tmp_path / f"{number:02}.{suffix}"
        text = rows.to_json(orient="records", lines=True) if suffix == "json" else rows.to_csv(index=False)
        data = text.encode()[: -1 if number % 4 == 1 else None]  # Some lack their last line break.
        path.write_bytes({"parquet": rows.to_parquet(), "csv.gz": gzip.compress(data)}.get(suffix, data))

    for number, rows in events.groupby(events.index // 3):
        save(number, rows.reset_index(drop=True))
    (plan,) = find_sources([tmp_path], ReadOptions()).plans
    assert len(plan.table.files) == 30
    assert moves(build(tmp_path)) == moves_by_pandas(events)
    save(18, events[54:57].replace(events["time"][55], "soon").reset_index(drop=True))
    place = {"json": "line 2", "parquet": "row 2"}.get(suffix, "line 3")
    with pytest.raises(ItemgraphError, match=f"18.{suffix}, {place}: 'soon'"):
        build(tmp_path)


def test_a_file_that_differs_is_read_in_its_own_way(write, tmp_path):
    log = frame("A B").assign(event="view")
    log.drop(columns="event").to_parquet(tmp_path / "0.parquet")
    log.assign(user="v", event=["view", "cart"]).to_parquet(tmp_path / "1.parquet")
    log.assign(user=7).to_parquet(tmp_path / "2.parquet")
    write("user,item,time\nw,A,1700000000\n", "3.csv")
    write("user,item,time\nw,C,2024-01-01\n", "4.csv")
    write("item,user,time\nD,w,2024-01-02\n", "5.csv")
    assert steps(build(tmp_path)) == "A>B A>B A>C C>D"


def test_a_rounded_file_among_sound_ones_is_refused(write, tmp_path):
    write(log(12345678901234, "A", "B"), "1.csv")
    write(log("1.23457E+13", "A", "B"), "2.csv")
    with pytest.raises(ItemgraphError, match="spreadsheet has rounded"):
        build(tmp_path)


def test_a_cluster_shares_out_like_files_and_finds_robots_and_own_pages(write, tmp_path, client):
    for day in range(4):
        pages = ["/a", f"/users/reader{day}", "/b", "/robots.txt" if day == 3 else "/c"]
        rows = frame(" ".join(pages)).assign(user=f"reader{day}", status=200)
        write(rows.to_csv(index=False), f"day={day // 2}/{day}.csv")
    graph = build(tmp_path, where="day=0,1", scheduler=client)
    assert steps(graph) == " ".join(3 * ["/a>/b"] + 3 * ["/b>/c"])
    assert graph.log["skipped"] == {"not_a_view": 1, "robot": 3, "personal_page": 3}


def test_a_file_outside_the_partition_folders_has_no_such_column(write, tmp_path):
    write(log("u", "A", "B"), "country=de/a.csv")
    write(log("v", "B", "C"), "late.csv")
    with pytest.raises(ItemgraphError, match=r"late\.csv has no 'country' column"):
        build(tmp_path, where="country=de")
