import gzip

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import graph_of, graphs, random_graph, visits
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import itemgraph as ig
from itemgraph.graph.sources import edge_lists

ODD = ["<b>", "=1+1", "a\"b'c", "/a?x=1&y=2", "中文", "two\nlines", "007", "7", "_x002F_", "n1", "a,b"]


def with_odd_names(graph):
    ids = pd.Index([*ODD[: len(graph)], *graph.ids[len(ODD) :]])
    table = graph.item_categories.assign(
        item=lambda rows: ids[graph.ids.get_indexer(rows["item"])],
        category=lambda rows: "a|\\" + rows["category"],
    )
    return ig.ItemGraph(ids, graph.views, graph.moves, table)


def counts(graph, directed=True):
    """Each pair's count, by ids."""
    entries = graph.matrix(directed).tocoo()
    return dict(
        zip(zip(graph.ids[entries.row], graph.ids[entries.col], strict=True), entries.data, strict=True)
    )


def nodes(graph):
    return {item: (views, categories) for item, views, categories in graph.nodes.to_numpy().tolist()}


@pytest.fixture
def file(tmp_path):
    def write(text, name="edges.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@settings(max_examples=6)
@given(graphs(20, categories=st.integers(1, 3)).map(with_odd_names), st.booleans())
def test_objects_and_xml_come_back_whole(tmp_path_factory, graph, directed):
    folder = tmp_path_factory.mktemp("graph")
    graph.export(folder / "a.graphml", directed)
    graph.export(folder / "a.gexf", directed)
    nx.write_graphml(graph.to_networkx(directed), folder / "b.graphml")
    ig.build_graph(folder / "a.gexf").save(folder / "saved")
    forms = [graph.to_networkx(directed), graph.to_igraph(directed), graph.to_scipy(directed)]
    for form in [*forms, *(folder / name for name in ("a.graphml", "a.gexf", "b.graphml", "saved"))]:
        found = ig.build_graph(form)
        assert (found.directed, found.log["views_from"]) == (directed, "source")
        assert counts(found, directed) == counts(graph, directed)
        assert nodes(found) == nodes(graph)


@settings(max_examples=6)
@given(graphs(20, categories=st.just(1)).map(with_odd_names), st.booleans())
def test_edge_lists_come_back_with_their_ids_and_counts(tmp_path_factory, graph, directed):
    folder = tmp_path_factory.mktemp("graph")
    as_text = {"raw_urls": True, "direction": "directed" if directed else "undirected"}
    for name, options in {"a.csv": as_text, "a.tsv": as_text, "a.parquet": {}}.items():
        graph.export(folder / name, directed)
        found = ig.build_graph(folder / name, views=graph.nodes[["item", "views"]], **options)
        assert found.directed == directed
        assert counts(found, directed) == counts(graph, directed)
        assert dict(zip(found.ids, found.views, strict=True)) == dict(
            zip(graph.ids, graph.views, strict=True)
        )


def test_an_edge_lists_shape_tells_whether_it_has_a_direction():
    graph = random_graph(0, 30, 200, 1.0, 5)
    one_way = graph.edges
    both_ways = pd.concat([one_way, one_way.rename(columns={"source": "target", "target": "source"})])
    for table in (one_way, both_ways):
        found = ig.build_graph(table)
        assert not found.directed and "read as undirected" in found.log["notes"][0]
        assert counts(found, False) == counts(graph, False)
    assert ig.build_graph(one_way, direction="directed").moves.nnz == len(one_way)
    assert counts(ig.build_graph(nx.to_pandas_edgelist(graph.to_networkx(True)))) == counts(graph)
    assert not ig.build_graph(one_way[:2].assign(Type="Undirected")).directed


def test_a_directed_graph_read_as_undirected_adds_its_two_ways_up():
    graph = ig.build_graph(nx.DiGraph([("a", "b"), ("b", "a")]), direction="undirected")
    assert graph.edges.to_numpy().tolist() == [["a", "b", 2]]


def test_ids_that_a_blank_cell_made_floats_stay_whole():
    graph = ig.build_graph(pd.DataFrame({"source": [1, 2, 3], "target": [2, 4, None]}))
    assert counts(graph) == {(1, 2): 1, (2, 4): 1}
    with pytest.raises(ig.ItemgraphError, match="floats"):
        ig.build_graph(pd.DataFrame({"source": [1, 2], "target": [2**60, None]}))


def test_an_undirected_graph_says_what_it_rules_out(tmp_path):
    graph = ig.build_graph(nx.karate_club_graph(), categories=dict(nx.karate_club_graph().nodes(data="club")))
    for refused in (lambda: ig.recommend(graph, "markov"), lambda: graph.export(tmp_path / "a.csv", True)):
        with pytest.raises(ig.ItemgraphError, match="undirected"):
            refused()
    result = ig.audit(graph, engine="cosine", k=3)
    assert result.data["graph"]["total_weight"] == nx.karate_club_graph().size("weight")
    between = nx.cut_size(
        nx.karate_club_graph(), graph.ids[graph.categories.member[:, [0]].nonzero()[0]], weight="weight"
    )
    assert result.data["category_graph"]["total_weight"] == between
    page = result.save(tmp_path / "report").read_text("utf-8")
    assert "rules out the markov engine" in page and "taken from its counts" in page


def test_rows_add_up_across_blocks_and_files_and_the_rest_is_counted(file, tmp_path, monkeypatch):
    monkeypatch.setattr(edge_lists, "BLOCK_BYTES", 64)
    monkeypatch.setattr(edge_lists, "FEW_ROWS", 5)
    file("From;To;Clicks\n" + 40 * "a;b;2\nb;c;1\n" + "c;c;7\n;a;1\nc;a;0\n(entrance);a;100\n", "1.csv")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"source,target\nb,a\n"))
    graph = ig.build_graph(tmp_path)
    assert counts(graph) == {("a", "b"): 80, ("b", "c"): 40, ("b", "a"): 1}
    assert nodes(graph) == {"a": (101, []), "b": (80, []), "c": (47, [])}
    assert (graph.log["rows"], graph.log["repeats"]) == (85, 7)
    assert graph.log["skipped"] == {"no_item": 1, "zero_count": 1}
    assert counts(ig.build_graph(tmp_path, min_views=50)) == counts(ig.build_graph(tmp_path, exclude="c"))


def test_wikipedias_clickstream_is_recognised_and_outside_arrivals_are_views(file):
    rows = ['"Weird"_Al\tOboe\tlink\t12', "other-empty\tOboe\texternal\t500", "Oboe\t/dev/null?\tother\t10"]
    graph = ig.build_graph(file("\n".join(rows) + "\n", "dump.tsv"))
    assert counts(graph) == {('"Weird"_Al', "Oboe"): 12, ("Oboe", "/dev/null?"): 10}
    assert graph.views.tolist() == [512, 12, 10]


def test_titles_and_nodes_that_a_log_would_merge_or_skip_stay_apart(file):
    titles = ["Heroes", '"Heroes"', "1.0", "1", "NULL", "'=x", '"open', 'closed"']
    text = "".join(f"A\t{title}\tlink\t10\n" for title in titles)
    for source in (file(text, "dump.tsv"), nx.star_graph(["A", *titles])):
        assert sorted(ig.build_graph(source).ids) == sorted(["A", *titles])
        assert sorted(ig.build_graph(source, exclude="1").ids) == sorted({"A", *titles} - {"1"})


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3 \n3 1\n",
        "1 2 \r\n2 3 \r\n3 1 ",
        "% asym unweighted\n% 3 3 3\n1 2\n2 3\n3 1\n",
        "%\n1\t2\n2\t3\n3\t1",
    ],
)
def test_comments_and_spaces_as_in_konect(file, text):
    assert counts(ig.build_graph(file(text), format="edges")) == {("1", "2"): 1, ("2", "3"): 1, ("3", "1"): 1}


@pytest.mark.parametrize("more", ["1710500000", "1 1710500000"])
def test_a_column_that_may_be_a_time_is_asked_about(file, more):
    with pytest.raises(ig.ItemgraphError, match="such as a time") as error:
        ig.build_graph(file(f"1 2 {more}\n"), format="edges")
    assert counts(ig.build_graph(file(f"1 2 {more}\n"), **dict(error.value.answers))) == {("1", "2"): 1}
    assert counts(ig.build_graph(file("1 2 17105000\n"), format="edges")) == {("1", "2"): 17105000}


@pytest.mark.parametrize("namespace", ["www.gexf.net/1.3", "gexf.net/1.3", "www.gexf.net/1.1draft"])
def test_every_version_of_gexf(file, namespace):
    graph = (
        '<nodes><node id="a"/><node id="b"/></nodes><edges><edge source="a" target="b" weight="2.0"/></edges>'
    )
    text = f'<gexf xmlns="http://{namespace}"><graph defaultedgetype="directed">{graph}</graph></gexf>'
    assert counts(ig.build_graph(file(text, "g.gexf"))) == {("a", "b"): 2}


def test_graphml_keeps_the_default_of_a_key_for_all_and_spells_infinity(file, tmp_path):
    key = '<key id="w" attr.name="weight" attr.type="int"><default>3</default></key>'
    body = '<graph edgedefault="directed"><node id="a"/><node id="b"/><edge source="a" target="b"/></graph>'
    text = f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{key}{body}</graphml>'
    graph = ig.build_graph(file(text, "g.graphml"))
    assert counts(graph) == {("a", "b"): 3}
    graph.export(tmp_path / "out.graphml", items=pd.DataFrame({"item": ["a", "b"], "x": [np.inf, -np.inf]}))
    assert (tmp_path / "out.graphml").read_text().count("INF<") == 2


def test_urls_in_an_edge_list_are_read_as_in_a_log(file):
    path = file("source,target,n\n/a?utm_source=ann@x.example,/b/,1\n/a,/b,2\n/b,/a#top,1\n/a,/logo.png,9\n")
    graph = ig.build_graph(path, views={"/a/": 30, "/a?gclid=1": 10})
    assert counts(graph) == {("/a", "/b"): 3, ("/b", "/a"): 1}
    assert (graph.views.tolist(), graph.log["views_from"]) == ([40, 3], "source and counts")


def test_columns_may_be_named_or_go_by_their_order(file):
    expected = {("a", "b"): 3, ("b", "c"): 1}
    assert counts(ig.build_graph(file("x,y,hits\nb,a,3\nc,b,1\n"), edge_columns="y,x,hits")) == expected
    assert counts(ig.build_graph(file("# a comment\na b 3\nb c 1\n"), format="edges")) == expected


def test_a_log_with_a_source_and_a_target_is_still_a_log():
    log = visits("A B C").assign(source="newsletter", target="_blank")
    assert counts(ig.build_graph(log)) == {("A", "B"): 1, ("B", "C"): 1}


def test_other_programs_graphs_are_read(tmp_path):
    ring = igraph.Graph.Ring(3, directed=True)
    ring.vs["name"] = ["x&y", "b", "c"]
    ring.write_graphml(str(tmp_path / "ring.graphml"))
    assert counts(ig.build_graph(tmp_path / "ring.graphml")) == {
        ("x&y", "b"): 1,
        ("b", "c"): 1,
        ("c", "x&y"): 1,
    }
    multi = nx.MultiDiGraph([(1, 2), (1, 2), (2, 2)])
    multi.add_node(9)
    assert counts(ig.build_graph(multi)) == {(1, 2): 2}
    assert len(ig.build_graph(nx.grid_2d_graph(2, 2))) == 4
    assert counts(ig.build_graph((sparse.coo_matrix([[0, 2.0], [1, 0]]), ["a", "b"]))) == {
        ("a", "b"): 2,
        ("b", "a"): 1,
    }


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("source,target,weight\na,b,1\nb,c,0.5\n", {}, "line 3.*'0.5' is not a whole number"),
        ("source,target,weight\na,b,-2\n", {}, "whole number"),
        ("source,target,score\na,b,2\n", {}, "'score' its count.*edge_columns="),
        ("u,v\n1,2\n2,3\n", {"format": "edges"}, "no usual header"),
        ("source,target\na,a\n", {}, "No two items are linked"),
        ("source,target\n", {}, "No two items are linked"),
        ("source,target\na,b\n", {"session_gap": "30m"}, "session_gap= does not apply"),
        ("source,target\na,b\n", {"categories": {"z": "news"}}, "match none"),
        ("source,target\na,b\n", {"views": {"z": 5}}, "No item in views="),
        ("user,item,time\n1,a,1\n1,b,2\n", {"direction": "directed"}, "this is a log"),
        ("<graphml><graph", {"format": "graphml"}, "cannot be read as graphml"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(file, text, options, message):
    with pytest.raises(ig.ItemgraphError, match=message):
        ig.build_graph(file(text), **options)


def test_too_many_pairs_for_the_memory_are_refused(file, monkeypatch):
    monkeypatch.setattr(edge_lists, "BYTES_PER_PAIR", 10**9)
    with pytest.raises(ig.ItemgraphError, match="more than memory= allows"):
        ig.build_graph(file("source,target\na,b\n"), memory="500MB")


def test_what_needs_a_log_refuses_an_edge_list(file):
    with pytest.raises(ig.ItemgraphError, match="needs the log itself"):
        ig.tune(file("source,target\na,b\n"))
    with pytest.raises(ig.ItemgraphError, match="not a log"):
        ig.read_log(file("source,target\na,b\n"), format="edges")


@pytest.mark.parametrize(
    ("ids", "views", "moves", "message"),
    [
        ("ab", [2, 1], [[0, 0.9], [0, 0]], "whole numbers.*0.9"),
        ("ab", [2, 1], [[0, -1], [0, 0]], "whole numbers"),
        ("ab", [2, np.nan], [[0, 1], [0, 0]], "whole numbers"),
        ("ab", [1, 2], [[0, 1], [0, 0]], "falling views"),
        ("ab", [1, 0], [[0, 1], [0, 0]], "no views"),
        ("aa", [2, 1], [[0, 1], [0, 0]], "Two nodes have the id 'a'"),
        ("abc", [2, 1], [[0, 1], [0, 0]], "3 ids"),
        ("abc", [2, 1, 1], [[0, 1], [0, 0]], "3 ids"),
        ("ab", [2, 1], [[1, 1], [0, 0]], "itself"),
        ("ab", [2, 1], [[0, 0], [0, 0]], "no link"),
    ],
)
def test_an_item_graph_checks_its_parts(ids, views, moves, message):
    with pytest.raises(ig.ItemgraphError, match=message):
        ig.ItemGraph(list(ids), views, moves)


def test_an_item_graph_puts_its_matrix_in_order():
    untidy = sparse.csr_matrix(([1.0, 2, 3, 0], [2, 1, 2, 0], [0, 3, 4, 4]), (3, 3))
    graph = ig.ItemGraph(["a", "b", "c"], [6, 4, 4], untidy)
    assert graph.edges.to_numpy().tolist() == [["a", "b", 2], ["a", "c", 4]]
    assert untidy.indices.tolist() == [2, 1, 2, 0]


def test_communities_serve_as_categories_of_a_log_or_a_graph():
    log = visits("a b c a b c a x y z x y z x")
    for source in (log.assign(category="ignored"), ig.build_graph(log)):
        data = ig.stats(source, categories="communities")
        assert data["graph"]["confirmation"] == 6 / 7
        assert data["log"]["categories_from"] == "communities"
        assert "--categories communities" in data["command"]


def test_the_note_on_derived_categories_goes_with_them():
    graph = graph_of("/a/1 /a/2 /b/1", categories="communities")
    assert ig.build_graph(graph, categories={"/a/1": "x"}).log["notes"] == []
    (note,) = ig.build_graph(graph, categories="path").log["notes"]
    assert "first part" in note


def test_the_first_part_of_a_path_serves_as_category():
    graph = graph_of("https://x.example/news/1 /news /shop/a/b / sku7", categories="path")
    found = {item: categories for item, (_, categories) in nodes(graph).items()}
    assert found == {
        "https://x.example/news/1": ["/news"],
        "/news": ["/news"],
        "/shop/a/b": ["/shop"],
        "/": ["/"],
        "sku7": [],
    }
    for log, message in {
        "A B": "needs URLs",
        " ".join(f"/post-{n}" for n in range(30)): "of its own",
    }.items():
        with pytest.raises(ig.ItemgraphError, match=message):
            graph_of(log, categories="path")


def test_pairs_as_pandas_counts_them():
    steps = pd.DataFrame({"page": list("aaab"), "then": list("bbca")})
    expected = {("a", "b"): 2, ("a", "c"): 1, ("b", "a"): 1}
    named = steps.set_axis(["from_url", "to_url"], axis="columns")
    for pairs in (
        steps.groupby(["page", "then"]).size(),
        named[["to_url", "from_url"]].value_counts(),
        named.groupby(["from_url", "to_url"], as_index=False).size(),
    ):
        assert counts(ig.build_graph(pairs)) == expected
    assert ig.stats(steps.value_counts())["graph"]["edges"] == 2

    unnamed = steps.value_counts().reset_index()
    with pytest.raises(ig.ItemgraphError, match="counted pairs, with edge_columns='1,2,3'"):
        ig.build_graph(unnamed)
    assert counts(ig.build_graph(unnamed, edge_columns="1,2,3")) == expected
    with pytest.raises(ig.ItemgraphError):
        ig.build_graph(steps.rename(columns={"page": "user"}).value_counts())


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", ["edges.csv", "edges.tsv"])
def test_a_small_exported_text_keeps_its_direction(tmp_path, name, directed):
    graph = ig.build_graph(pd.DataFrame({"user": 1, "item": list("abcab"), "time": range(5)}))
    graph.export(tmp_path / name, directed)
    found = ig.build_graph(tmp_path / name)
    assert found.directed == directed
    assert counts(found, directed) == counts(graph, directed)


def test_views_that_are_not_given_are_the_fewest_that_could_make_the_counts():
    edges = pd.DataFrame({"source": list("ab"), "target": list("bc"), "weight": [3, 4]})

    def views(**options):
        graph = ig.build_graph(edges, **options)
        return dict(zip(graph.ids, graph.views, strict=True))

    assert views() == {"a": 3, "b": 4, "c": 4}
    assert views(direction="undirected") == {"a": 2, "b": 4, "c": 2}
    assert views(views={"b": 2}) == {"a": 3, "b": 2, "c": 4}


@pytest.mark.parametrize(("pairs", "directed"), [(16, True), (17, False)])
def test_a_list_without_a_way_back_is_undirected_only_with_ten_more_pairs_than_items(pairs, directed):
    edges = nx.to_pandas_edgelist(nx.complete_graph(7))[:pairs]
    assert ig.build_graph(edges).directed == directed


@pytest.mark.parametrize(
    "text", ["page,next_page,count\na,b,3\n", "Page path,Previous page path,Views\nb,a,3\n"]
)
def test_a_page_beside_its_next_or_previous_one_is_a_pair(file, text):
    assert counts(ig.build_graph(file(text))) == {("a", "b"): 3}


def test_a_page_beside_its_source_of_traffic_is_no_pair(file):
    with pytest.raises(ig.ItemgraphError, match="no user"):
        ig.build_graph(file("source,page,count\nsearch,a,3\n"))
