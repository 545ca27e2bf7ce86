"""Every layout, and folders of them."""

import gzip
import json
import zipfile
from functools import partial

import pytest
from log_helpers import build, categories, steps

from itemgraph import ItemgraphError, read_log
from itemgraph.common.output import LEDGER
from itemgraph.logs.options import FORMATS, GRAPH_FORMATS
from itemgraph.logs.schema.layouts import LAYOUTS

VIEWS = "uuid,document_id,timestamp,platform,geo_location,traffic_source\n"
VIEWS += "103e1,2,20,\\N,US,1\n103e1,1,10,1,US,1\n"
EVENTS = "display_id,uuid,document_id,timestamp,platform,geo_location\n1,a,2,5,1,US\n2,a,1,6,1,US\n"
OUTBRAIN_CATEGORIES = "document_id,category_id,confidence_level\n1,8,0.07\n1,7,0.92\n"
CLICKS = "display_id,ad_id,clicked\n1,2,0\n"
GLOBO_HEADER = "user_id,session_id,click_article_id,click_timestamp\n"
SHOP_HEADER = "year;order;session ID;page 1 (main category);page 2 (clothing model);page\n"
REES46_HEADER = (
    "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session\n"
)

# Each holds one user's step from item 1 to item 2: the layout's files, and the categories they give.
DOWNLOADS = {
    "outbrain": ({"page_views.csv": VIEWS, "documents_categories.csv": OUTBRAIN_CATEGORIES}, {"1": ["7"]}),
    "globo": (
        {
            "clicks_hour_000.csv": GLOBO_HEADER + "0,15,1,1506826828020\n",
            "clicks_hour_001.csv": GLOBO_HEADER + "0,16,2,1506830428020\n",
            "clicks_sample.csv": GLOBO_HEADER + "0,15,1,1506826828020\n",
        },
        None,
    ),
    "eshop": ({"e-shop.csv": SHOP_HEADER + "2008;1;1;3;1;1\n2008;2;1;4;2;1\n"}, {"1": ["3"], "2": ["4"]}),
    "wikispeedia": (
        {
            "paths_unfinished.tsv": "# Paths; all\n# FORMAT: hashedIpAddress timestamp durationInSec path\n\n"
            "ab\t1297054935\t5\t1;2\n",
            "categories.tsv": "# FORMAT: article category\n\n1\tsubject.Art\n1\tsubject.IT\n",
            "links.tsv": "# FORMAT: linkSource linkTarget\n1\t2\n",
        },
        {"1": ["subject.Art", "subject.IT"]},
    ),
    "otto": (
        {
            "train.jsonl": '{"session":0,"events":[{"aid":1,"ts":1,"type":"clicks"},'
            '{"aid":9,"ts":2,"type":"carts"},{"aid":2,"ts":3,"type":"clicks"}]}\n{"session":1,"events":[]}\n'
        },
        None,
    ),
    "yoochoose": (
        {
            "yoochoose-clicks.dat": "5,2014-04-07T10:51:09.277Z,2,0\n5,2014-04-07T10:51:09.276Z,1,3\n",
            "yoochoose-buys.dat": "5,2014-04-07T10:55:09.277Z,9,100,1\n",
        },
        {"1": ["3"]},
    ),
    "diginetica": (
        {
            "train-item-views.csv": "sessionId;userId;itemId;timeframe;eventdate\n"
            "1;NA;2;1031018;2016-05-09\n1;NA;1;526309;2016-05-09\n",
            "product-categories.csv": "itemId;categoryId\n2;1096\n",
        },
        {"2": ["1096"]},
    ),
    "retailrocket": (
        {
            "events.csv": "timestamp,visitorid,event,itemid,transactionid\n"
            "1433221332117,7,view,1,\n1433221332118,7,transaction,9,4\n1433221332119,7,view,2,\n",
            "item_properties_part1.csv": "timestamp,itemid,property,value\n1,1,categoryid,5\n1,1,790,n1 n2\n",
            "item_properties_part2.csv": "timestamp,itemid,property,value\n"
            "2,1,categoryid,6\n3,1,categoryid,6\n",
            "category_tree.csv": "categoryid,parentid\n5,6\n",
        },
        {"1": ["6"]},
    ),
    "taobao": (
        {"UserBehavior.csv": "1,2,40,pv,1511544072\n1,9,41,buy,1511544071\n1,1,42,pv,1511544070\n"},
        {"1": ["42"], "2": ["40"]},
    ),
    "rees46": (
        {
            "2019-Oct.csv": REES46_HEADER
            + "2019-10-01 00:00:00 UTC,view,1,2103807459595387724,,,35.79,54,a\n"
            "2019-10-01 00:00:01 UTC,cart,9,1,,,1,54,a\n",
            "2019-Nov.csv": REES46_HEADER
            + "2019-11-01 00:00:00 UTC,view,2,2103807459595387725,a.b,c,1,54,b\n",
        },
        {"1": ["2103807459595387724"], "2": ["2103807459595387725"]},
    ),
    "movielens": (
        {
            "ratings.csv": "userId,movieId,rating,timestamp\n1,2,4.0,964982703\n1,1,4.0,964981247\n",
            "movies.csv": 'movieId,title,genres\n1,"Up, Up (1995)",Comedy|Drama\n2,B,(no genres listed)\n',
            "tags.csv": "userId,movieId,tag,timestamp\n1,9,funny,964982704\n",
        },
        {"1": ["Comedy", "Drama"]},
    ),
    "recbole": (
        {
            "ml.inter": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
            "1\t2\t3\t8.5\n1\t1\t3\t8.25\n",
            "ml.item": "item_id:token\tmovie_title:token_seq\tclass:token_seq\n"
            "1\tToy Story\tAnimation Comedy\n",
        },
        {"1": ["Animation", "Comedy"]},
    ),
    "snowplow": (
        {
            "atomic.csv": '"collector_tstamp","event","user_id","domain_userid","page_url","page_urlpath"\n'
            '"2021-03-03 21:27:32.696","page_view","","d","x","1"\n'
            '"2021-03-03 21:27:33","page_ping","","d","x","9"\n'
            '"2021-03-03 21:27:34.1","page_view","","d","x","2"\n'
        },
        None,
    ),
    "mind": (
        {
            "behaviors.tsv": "1\tU1\t11/11/2019 9:05:58 AM\t1\t9-0 2-1\n",
            "news.tsv": "N1\tnews\tus\tA\t\t\t[]\t[]\n1\tsports\tgolf\tB\t\t\t[]\t[]\n",
            "entity_embedding.vec": "Q1\t0.1\t0.2\n",
        },
        {"1": ["sports"], "N1": ["news"]},
    ),
    "ga4": (
        {
            "events.csv": "event_timestamp,event_name,user_pseudo_id,page_location\n"
            "1706718600000002,page_view,a,2\n1706718600000001,page_view,a,1\n1706718600000003,scroll,a,9\n"
        },
        None,
    ),
    "sequences": ({"visits.txt": "1 2\n"}, None),
    "table": (
        {
            "part-1.csv": "Visitor,Page,Viewed At\nu,2,2\n",
            "part-0.csv": "ts,user_id,item_id\n1,u,1\n",
            "part-2.csv": "",
            "catalogue.csv": "item,category\n1,news\n",
            "titles.csv": "item,title\n1,One\n",
            "README.txt": "Some clicks.\n",
            "_SUCCESS": "",
        },
        {"1": ["news"]},
    ),
}


def test_every_format_has_a_layout_and_a_test():
    server_logs = {"apache", "w3c", "caddy"}  # These have a file of tests to themselves.
    assert set(FORMATS) - set(GRAPH_FORMATS) == set(LAYOUTS) == set(DOWNLOADS) | server_logs


@pytest.mark.parametrize("name", DOWNLOADS)
@pytest.mark.parametrize("as_zip", [False, True])
def test_layout(write, tmp_path, name, as_zip):
    files, expected = DOWNLOADS[name]
    source = tmp_path / "download"
    if as_zip:
        with zipfile.ZipFile(source, "w") as archive:
            for file, content in files.items():
                archive.writestr(f"data/{file}", content)
    else:
        for file, content in files.items():
            write(content, f"download/{file}")
    graph = build(source, format=name if name in ("yoochoose", "taobao", "sequences") else None)
    assert (graph.log["layout"], steps(graph)) == (name, "1>2")
    assert (graph.item_categories is None and expected is None) or categories(graph) == expected


@pytest.mark.parametrize("separator", ["::", "\t", ","])
def test_old_movielens(write, separator):
    ratings = write("1 2 5 978300760\n1 1 3 978300759\n".replace(" ", separator), "ratings.dat")
    movies = write("1::Up, Up (1995)::Comedy|Drama\n2::Heat, The (1995)::Crime\n", "movies.dat")
    graph = build(ratings, format="movielens", categories=movies)
    assert (steps(graph), categories(graph)) == ("1>2", {"1": ["Comedy", "Drama"], "2": ["Crime"]})


def test_the_back_button_and_one_user_a_path(write):
    graph = build(write("ip\t1\t5\tA;B;<;C\tT\nip\t1\t5\tA;B;D;<;<\tT\n"), format="wikispeedia")
    assert steps(graph) == "A>B A>B A>C B>A B>A B>D D>B"
    assert (graph.log["rows"], graph.log["users"]) == (9, 2)


def test_an_outbrain_folder_gives_its_fullest_log_once(write, tmp_path):
    write(CLICKS, "clicks_train.csv")
    write(VIEWS, "page_views_sample.csv")
    assert steps(build(tmp_path)) == "1>2"
    write(EVENTS, "events.csv")
    assert steps(build(tmp_path)) == "2>1"
    views, known = write(VIEWS, "page_views.csv"), write(OUTBRAIN_CATEGORIES, "documents_categories.csv")
    write(gzip.compress(VIEWS.encode()), "page_views.csv.gz")
    log = read_log(tmp_path)
    assert (log.events, log.inputs, log.description["files"]) == (2, [views, known], [str(views)])


def test_outbrain_times_count_from_its_own_origin(write):
    graph = build(write(VIEWS + "103e1,3,86400002,1,US,1\n"), since="2016-06-14T04:00:00.018Z")
    assert steps(graph) == "2>3"


def test_outbrain_columns_may_hold_epoch_seconds(write):
    path = write("uuid,document_id,timestamp\nu,1,1710000000\nu,2,1710000060\nu,3,1710009000\n")
    assert steps(build(path, session_gap="1h")) == "1>2"


def test_a_folder_with_categories_twice_and_other_things(write, tmp_path):
    write("user,item,time,category\nu,A,1,x\nu,B,2,x\nu,A,3,y\n", "clicks.2024-01-31")
    write("item,category\nA,z\n", "sections.csv")
    write("source,target\nA,B\n", "lists.csv")
    write(b"\x89PNG", "plot.png")
    write('{"simulated.csv": []}', f"out/{LEDGER}")
    write("user,item,time\nv,C,1\nv,D,2\n", "out/simulated.csv")
    graph = build([tmp_path, tmp_path / "clicks.2024-01-31"])
    assert (steps(graph), categories(graph)) == ("A>B B>A", {"A": ["z"]})
    assert "lists.csv, out/simulated.csv, plot.png" in graph.log["notes"][0]
    assert build(tmp_path, category="").item_categories is None


def test_one_log_in_two_formats_is_not_read_twice(write, tmp_path):
    write("user,item,time\nu,A,1\nu,B,2\n", "clicks.csv")
    write("user\titem\ttime\nu\tA\t1\nu\tB\t2\n", "clicks.tsv")
    with pytest.raises(ItemgraphError, match="may hold the same rows"):
        build(tmp_path)


def test_outbrain_clicks_point_to_page_views(write):
    with pytest.raises(ItemgraphError, match="page_views"):
        build(write(CLICKS, "clicks_train.csv"))


def test_equal_times_keep_the_order_of_files(write, tmp_path):
    first, second = write("user,item,time\nu,A,1\n", "a.csv"), write("item,user,time\nB,u,1\n", "b.csv")
    build_in_order = partial(build, equal_times="order")
    assert steps(build_in_order([second, first])) == "B>A"
    assert steps(build_in_order(tmp_path)) == steps(build_in_order(tmp_path / "*.csv")) == "A>B"
    assert build_in_order([first, second, first]).log["rows"] == 2


@pytest.mark.parametrize("damaged", ["u,C,3\nu,D,4\n", "user,item\nu,C\n"])
def test_a_damaged_part_of_a_folder_is_not_left_out(write, tmp_path, damaged):
    write("user,item,time\nu,A,1\nu,B,2\n", "a.csv")
    write(damaged, "b.csv")
    with pytest.raises(ItemgraphError, match=r"b\.csv"):
        build(tmp_path)


def test_json_lines_with_nested_keys_and_changing_types(write):
    rows = [{"who": {"id": 7}, "page": 1, "ts": 1}, {"who": {"id": "7"}, "page": "B", "ts": 2}, {"page": "C"}]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    graph = build(write("// Exported today\n" + lines), user="who.id")
    assert (steps(graph), graph.log["skipped"]) == ("1>B", {"no_user": 1})
    with pytest.raises(ItemgraphError, match=r"line 4: .*not a JSON record"):
        build(write(lines + '{"page": \n'), user="who.id")
    with pytest.raises(ItemgraphError, match="line 4: 'x'"):
        build(write(lines + '{"who": {"id": 7}, "page": 1, "ts": "x"}\n'), user="who.id")


@pytest.mark.parametrize("name", ["eshop", "wikispeedia", "otto"])
def test_real_logs(real_data, name):
    expected, graph = json.loads((real_data / name / "expected.json").read_text()), build(real_data / name)
    assert {key: graph.log[key] for key in expected["log"]} == expected["log"]
    edges = (graph.moves + graph.moves.T).nnz // 2
    assert (len(graph.ids), edges) == (expected["graph"]["nodes"], expected["graph"]["edges"])
