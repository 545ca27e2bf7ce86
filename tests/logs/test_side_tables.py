"""Categories, lists, titles and rules."""

import json

import pandas as pd
import pytest
from log_helpers import build, categories, frame

from itemgraph import ItemgraphError
from itemgraph.common.tables import write_table
from itemgraph.graph.titles import read_titles
from itemgraph.logs.ids import locate
from itemgraph.logs.side_tables.lists import read_lists
from itemgraph.logs.side_tables.rule_tables import read_blocked, read_pins
from itemgraph.serving.files import with_titles, write_lists

LOG = frame("1 2 3")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("item,category,confidence\n1,b,0.07\n1,a,0.92\n", {"1": ["a"]}),
        ("item,category,confidence\n1,a,0.1\n1,a,0.2\n1,b,0.3\n1,c,0.29\n", {"1": ["a", "b"]}),
        ("item;category;confidence\n1;a;0,9\n1;b;0,1\n", {"1": ["a"]}),
        ("item,category\n1,a\n1,a\n1,b\n", {"1": ["a", "b"]}),
        ("item,category\n1,\n2,NULL\n2,n/a\n3,a\n9,b\n", {"3": ["a"], "9": ["b"]}),
        ("item,category\n1.0,5.0\n2, 5 \n", {"1": ["5"], "2": ["5"]}),
        ("Section,Page\nnews,1\n", {"1": ["news"]}),
        ("id,kind\n1,news\n", {"1": ["news"]}),
        ("1\tnews\n2\tsport\n", {"1": ["news"], "2": ["sport"]}),
        ("1,category\n2,page\n", {"1": ["category"], "2": ["page"]}),
        ("1,a,0.2\n1,b,0.8\n", {"1": ["b"]}),
    ],
)
def test_category_files(write, rows, expected):
    found = categories(build(LOG, categories=write(rows)))
    assert found == expected


@pytest.mark.parametrize(
    "given",
    [
        {1: "a", 2: ["a", "b"], 3: None},
        pd.Series({1: ["a"], 2: ["a", "b"]}),
        pd.DataFrame({"item": [1.0, 2.0, 2.0], "category": pd.Categorical(["a", "a", "b"])}),
        pd.DataFrame({"item": [1, 2], "category": [["a"], ["a", "b"]]}),
    ],
)
def test_categories_from_python(given):
    assert categories(build(LOG, categories=given)) == {"1": ["a"], "2": ["a", "b"]}


def test_a_category_column_counts_every_row():
    log = frame("A A A B B C").assign(category=["x", "y", "y", "x", "y", "\\N"])
    assert categories(build(log)) == {"A": ["y"], "B": ["x", "y"]}


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        ("item,category\n001,a\n002,a\n", "match none.*'001', '002'.*'1', '2', '3'"),
        ("item,category,confidence\n1,a,0.5\n2,a,high\n", "line 3: the confidence 'high'"),
        ("item,category\n1,a\n2,a,b\n", r"line 3.*3 fields, not 2\. Mend it\.$"),
        ("item,category\n1,\n", "gives no item a category"),
        ("item,colour,size\n1,a,b\n", "no category column"),
        ("item,category\n" + "".join(f"1,c{number}\n" for number in range(101)), "101 categories"),
    ],
)
def test_bad_category_files(write, rows, told):
    with pytest.raises(ItemgraphError, match=told):
        build(LOG, categories=write(rows))


def test_ids_join_across_types_and_spellings():
    assert locate(["007", "17850.0", "caf\u00e9"], [7, 17850, None]).tolist() == [-1, 1, -1]
    assert locate(["2.0", "2", "caf\u00e9"], ["2", "2.0", " cafe\u0301"]).tolist() == [1, 0, 2]
    assert locate(pd.Index([2**62 + 1]), [str(2**62), str(2**62 + 1)]).tolist() == [-1, 0]


@pytest.mark.parametrize("name", ["lists.csv", "lists.tsv", "lists.parquet"])
def test_our_own_lists_come_back(tmp_path, name):
    ids = ["=1+1", "'=x", "'tis", "-5", "007", 'a,"b"\nc', "None"]
    lists = pd.DataFrame({"source": ids, "target": ids[::-1], "rank": 1, "score": 0.1})
    write_table(lists, tmp_path / name)
    pd.testing.assert_frame_equal(read_lists(tmp_path / name), lists)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".json", ".jsonl"])
@pytest.mark.parametrize("titles", [None, pd.DataFrame({"item": [1, 2], "title": ['"list": [{', "=B"]})])
def test_served_lists_come_back_with_their_default(tmp_path, suffix, titles):
    long = 2**62 + 1
    lists = pd.DataFrame({"source": [1, 1, long], "target": [2, long, 1], "rank": [1, 2, 1]})
    lists = with_titles(lists.assign(score=[0.5, None, 2], origin="cosine"), titles)
    default = lists[:2].drop(columns=["source", "source_title"], errors="ignore")
    files = [tmp_path / f"lists{suffix}"]
    write_lists(lists, files[0], default)
    if "json" not in suffix:
        files.append(tmp_path / f"default{suffix}")
        write_lists(default, files[1])

    def rows(table):
        return [
            " ".join("-" if pd.isna(cell) else str(cell) for cell in row) for row in table.to_numpy(object)
        ]

    own = ["1 2 1 0.5", f"1 {long} 2 -", f"{long} 1 1 2.0"]
    assert rows(read_lists(files[0])) == own
    assert rows(read_lists(files, with_default=True)) == [*own, "- 2 1 0.5", f"- {long} 2 -"]


def test_served_json_may_be_indented_but_not_cut_off(write):
    text = json.dumps({"lists": {"a": [{"target": "b"}]}}, indent=1)
    assert read_lists(write(text, "lists.json"), with_default=True)["target"].tolist() == ["b"]
    with pytest.raises(ItemgraphError, match="cut off or altered"):
        read_lists(write(text[:-3], "lists.json"))


@pytest.mark.parametrize(
    "rows",
    [
        "Item ID;Recommended Item;Similarity\nA;B;0,5\nC;;\n",
        "score,item_id,seed_item\n5e-1,B,A\n",
        "Exported today\nfrom\tto\tweight\nA\tB\t.5\n",
    ],
)
def test_usual_names_in_lists(write, rows):
    assert read_lists(write(rows)).to_dict("records") == [{"source": "A", "target": "B", "score": 0.5}]


def test_ranked_lists_need_no_scores(write):
    assert read_lists(write("source,target,rank,score\nA,B,1,\n"))["rank"].tolist() == [1]


def test_lists_keep_their_types():
    assert read_lists(pd.DataFrame({"source": [1], "target": [2]})).to_dict("list") == {
        "source": [1],
        "target": [2],
    }


@pytest.mark.parametrize(
    ("rows", "told"),
    [("a,b\n1,2\n", "no source or target column"), ("source,target,rank\nA,B,1\nA,C,\n", "line 3: the rank")],
)
def test_bad_lists(write, rows, told):
    with pytest.raises(ItemgraphError, match=told):
        read_lists(write(rows))


def test_titles(write):
    expected = [{"item": "1", "title": "Up, Up"}]
    assert (
        read_titles(write('movieId,title,genres\n1,"Up, Up",x\n1,Again,x\n2,,x\n')).to_dict("records")
        == expected
    )
    assert read_titles(write('StockCode,Description,Price\n1,"Up, Up",3\n')).to_dict("records") == expected
    assert read_titles({"1": "Up, Up"}).to_dict("records") == expected


def test_scores_that_belong_to_other_rows_lists_are_refused():
    table = pd.DataFrame({"source": ["a", "b"], "target": [["b", "c"], ["a"]], "score": [[3], [2, 1]]})
    with pytest.raises(ItemgraphError, match="not all equally long"):
        read_lists(table)


def test_a_bad_score_in_a_list_is_placed_in_its_row():
    table = pd.DataFrame({"source": ["a", "b"], "target": [["b", "c"], ["a"]], "score": [[3, 2], [None]]})
    with pytest.raises(ItemgraphError, match="row 2: the score"):
        read_lists(table)


@pytest.mark.parametrize(
    ("read", "rows", "told"),
    [
        (read_blocked, [("a", "b"), "cd"], "only ids, or only rows"),
        (read_blocked, ["cd", ("a", "b")], "only ids, or only rows"),
        (read_blocked, [("a", "b", "c")], "source and target"),
        (read_pins, [("a", "b"), ("a", "c", 1)], "A pin needs"),
    ],
)
def test_bad_lists_of_rules(read, rows, told):
    with pytest.raises(ItemgraphError, match=told):
        read(rows)
