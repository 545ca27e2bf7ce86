"""URLs and paths as items."""

import json
from urllib.parse import parse_qsl, urlencode

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import build, categories, frame, steps

import itemgraph as ig
from itemgraph import ItemgraphError
from itemgraph.logs.urls import UrlRules

PAGE = "https://blog.test/tea"


@pytest.mark.parametrize(
    "spelling",
    [
        PAGE + "/",
        PAGE + "?",
        PAGE + "#brewing",
        PAGE + "/#/",
        PAGE + "?utm_campaign=may&amp;UTM_medium=post",
        PAGE + "/?gclid=77#top",
        PAGE + ";jsessionid=A1B2",
        "http://blog.test/tea",
        "blog.test/tea/?utm_source=x",
        "HTTPS://Blog.TEST:443/tea",
        "https://ann:pass@blog.test/tea",
        "https://blog.test/%74ea?pk_campaign=may&mc_cid=1",
        "https://blog.test/green/../tea",
    ],
)
def test_spellings_of_one_page(spelling):
    log = frame(f"/ {PAGE}; / {PAGE}; / other").replace("other", spelling)
    assert steps(build(log)) == " ".join(3 * [f"/>{PAGE}"])


@pytest.mark.parametrize(
    "other", ["/Tea", "/tea#/green", "/tea#!green", "https://blog.test/tea", "A.NET/C#", "tea?"]
)
def test_other_pages(other):
    assert steps(build(frame(f"/tea {other}"))) == f"/tea>{other}"


def test_a_page_is_shown_in_its_most_viewed_spelling_in_every_view():
    log = ig.read_log(frame("/a /b /a/?fbclid=1 /b /a/#x"))
    assert log.ids.tolist() == log.before(log.moment(0.4)).ids.tolist() == ["/a/", "/b"]


def test_assets_are_no_views_unless_they_are_all():
    graph = build(frame("/a /logo@2x.PNG /app.js?v=3 /f.woff2 /b.html /s.css https://three.js"))
    assert steps(graph) == "/a>/b.html /b.html>https://three.js"
    assert graph.log["skipped"] == {"not_a_view": 4}
    assert steps(build(frame("/1.jpg /2.jpg"))) == "/1.jpg>/2.jpg"


def test_a_page_named_like_a_file_is_told_by_its_folder():
    pages = "/wiki/Tea /wiki/Node.js /wiki/Milk /wiki/File:Cup.jpg /wiki/Ice /wiki/Salt /wiki/Rye"
    files = "/wiki/logo.png /static/app.js /sw.js /old/menu.js"
    graph = build(frame(f"{pages} {files} /old/a.html /old/b.html"))
    assert set(graph.ids) == {*pages.split(), "/old/a.html", "/old/b.html"}
    loaded_by_each = "/news/a /news/menu.js /news/b /news/menu.js /news/c /news/menu.js"
    assert steps(build(frame(loaded_by_each))) == "/news/a>/news/b /news/b>/news/c"


def test_common_parameters_stop_a_run_and_inspect_by_their_names_alone(write, run):
    log = frame("/p?sku=1&to=ann /p?sku=2 /p?bob@mail.test /#/list?page=2 /p?c2VjcmV0Cg==")
    path = write(log.to_csv(index=False))
    for command in ("stats", "inspect"):
        result = run(command, path)
        said = " ".join(result.stderr.split())
        assert result.exit_code == 2
        assert "(unnamed), sku, page, to. " in said
        assert "--url-params none" in said
    assert build(log, url_params="none").ids.tolist() == ["/p", "/#/list"]
    assert build(log, url_params=["SKU", "page"]).ids.tolist() == [
        "/p",
        "/#/list?page=2",
        "/p?sku=1",
        "/p?sku=2",
    ]
    assert build(log, raw_urls=True).ids.tolist() == sorted(log["item"])


def test_rare_parameters_are_dropped_with_a_note():
    graph = build(frame("/a /b " * 50 + "/a?ref=ann"))
    assert graph.ids.tolist() == ["/a", "/b"]
    assert graph.log["notes"] == ["URL parameters dropped from 1 of 101 events: ref."]
    with pytest.raises(ItemgraphError, match=r"person: ref\. Keep"):
        build(frame("/a /b " * 49 + "/b /a?ref=ann"))


@pytest.mark.parametrize(
    ("query", "kept"), [("email=a&q=b", "none"), ("email=a&sku=1", "sku"), ("pk_id=1", "pk_id")]
)
def test_only_a_parameter_that_is_there_and_names_nobody_is_held_up_as_one_to_keep(query, kept):
    with pytest.raises(ItemgraphError) as error:
        build(frame(f"/a /b?{query}"))
    assert error.value.answers == [("url_params", kept)] and "'id'" not in str(error.value)


@given(
    st.lists(st.lists(st.tuples(st.sampled_from(["id", "p", "x", "utm_a"]), st.text("ab =&#?", min_size=1))))
)
def test_kept_parameters_agree_with_the_standard_library(queries):
    urls = [f"/p?{urlencode(query)}#end" for query in queries]
    cleaned = UrlRules(params=("id", "p")).cleaned(urls).to_pylist()
    for url, query in zip(cleaned, queries, strict=True):
        assert sorted(parse_qsl(url.partition("?")[2])) == sorted(
            one for one in query if one[0] in ("id", "p")
        )


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("/people/ann.lee@mail.test/edit", "/people/{email}/edit"),
        ("blog.test/u/ann@mail.test?to=bob", "blog.test/u/{email}"),
        ("/p?id=ann%40mail.test", "/p?id={email}"),
        ("/in/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ifQ.c2ln", "/in/{token}"),
        ("/password-reset/MQ/5f4dcc3b5aa765d61d83", "/password-reset/MQ/{token}"),
        ("/#/access_token=s3cret", "/#/access_token={token}"),
        ("/help/reset/how-to-reset-your-router-in-2024", None),
        ("/@writer/a-story-1a2b3c4d5e6f", None),
        ("/pkg/react@18.2.0", None),
        ("/users/verify_email/9f86d081884c7d65/done", "/users/verify_email/{token}/done"),
        ("/password/reset/confirm/MTI/c3k2x1-5f4dcc3b5aa765d6", "/password/reset/confirm/MTI/{token}"),
        ("/wedding-invitations/100000000001", None),
        ("/invitations/floral/SKU202400000", None),
        ("/news/man-confirmed/20240600000001", None),
    ],
)
def test_emails_and_tokens_in_a_path(url, kept):
    assert UrlRules(params=("id",)).cleaned([url]).to_pylist() == [kept or url]


def test_a_parameter_that_no_url_has_is_said():
    graph = build(frame("/a?id=1 /b?id=2"), url_params="idd")
    assert (steps(graph), graph.log["notes"]) == ("/a>/b", ["Named in --url-params, but in no URL: idd."])


@pytest.mark.parametrize("page", ["/c/linux@forum.test", "/invite/100000000001"])
@pytest.mark.parametrize("viewers", [4, 5])
def test_a_page_that_many_people_viewed_is_public(page, viewers):
    log = frame(f"/a {page} {page}/ {page} /b;" * viewers)
    graph = ig.build_graph(log, categories={f"{page}/": "x", "/a": "y"}, memory="10kB")
    assert (page in graph.ids) == (page in categories(graph)) == (viewers == 5)
    assert ("--raw-urls keeps them" in str(graph.log["notes"])) == (viewers == 4)


@pytest.mark.parametrize("own", ["/users/{}/orders", "https://shop.test/@{}", "/cart?id={}"])
@pytest.mark.parametrize("users", [["ann", "bob", "eve"], [7, 8, 9]])
def test_a_page_with_its_only_viewers_id_is_personal(own, users):
    rows = [(user, page) for user in users for page in ("/a", own.format(user), "/b", f"/by/{users[0]}")]
    graph = build(pd.DataFrame(rows, columns=["user", "item"]), ordered=True, url_params="id")
    assert (set(graph.ids), graph.log["skipped"]) == ({"/a", "/b", f"/by/{users[0]}"}, {"personal_page": 3})


def test_a_number_may_be_its_viewers_by_chance():
    log = pd.DataFrame({"user": [17, 17, 18, 18], "item": ["/", "/news/17", "/", "/news/3"]})
    assert build(log, ordered=True).log["skipped"] == {}
    stories = pd.DataFrame({"user": [1, 2, 3, *[0] * 40], "item": [f"/news/{n}" for n in range(1, 44)]})
    assert build(stories, ordered=True).log["skipped"] == {}


def test_escapes_make_no_other_page_unless_they_are_reserved():
    log = frame("/caf%C3%A9 /caf%c3%a9 /caf\u00e9 /a%2Fb /a%2fb /a/b /100%25 /100%2525")
    graph = build(log, categories={"/cafe\u0301": "x"})
    assert graph.ids.tolist() == ["/caf\u00e9", "/a%2Fb", "/100%25", "/100%2525", "/a/b"]
    assert categories(graph) == {"/caf\u00e9": ["x"]}
    saved = ["/caf%C3%A9", "/caf\u00e9"]
    assert UrlRules().respelled(saved, saved).to_pylist() == saved


def test_spellings_that_anchors_merged_are_counted():
    (note,) = build(frame("/shop#p-1 /shop?utm_source=x#p-2 /shop /a#top /#/route")).log["notes"]
    assert "merged 3 spellings into 1 of the pages" in note


@pytest.mark.parametrize("site", ["", "https://blog.test"])
def test_a_star_in_an_exclusion_is_any_text(site):
    log = frame("/a /tag/x /tag/y/ /b /b/print /100%_".replace(" /", f" {site}/").replace("/a", f"{site}/a"))
    graph = build(log, exclude=["/tag/*", "*/print", "/1_0*"])
    assert graph.ids.tolist() == [site + page for page in ("/100%_", "/a", "/b")]
    assert graph.log["notes"] == [f"To be excluded, but not among the items: '{site}/1_0*'."]


def test_one_persons_page_is_no_page():
    log = frame("/a /u/ann@mail.test /reset/5f4dcc3b5aa765d61d83 u/bob@mail.test/edit /b")
    graph = build(log)
    assert (steps(graph), graph.log["skipped"]) == ("/a>/b", {"personal_page": 3})
    pairs = pd.DataFrame({"source": ["/a", "/a"], "target": ["/b", "/u/ann@mail.test"]})
    assert ig.build_graph(pairs).ids.tolist() == ["/a", "/b"]
    lists = ig.recommend(log, "common_neighbors", fill=True, available=["/a", "/b", "/u/eve@mail.test"])
    assert set(lists["target"]) == {"/a", "/b"}


@pytest.mark.parametrize(
    ("written", "page"),
    [
        ("page.php?email=ann@mail.test", "page.php"),
        ("page.php?ann@mail.test", "page.php"),
        ("a.html#top", "a.html"),
        ("shop/tea?x&to=ann", "shop/tea"),
        ("app://ann:pass@shop/tea?to=ann", "app://shop/tea"),
        ("Why? 1+1=2", None),
        ("P?=NP", None),
        ("ann@mail.test", None),
        ("AC/DC#1", None),
    ],
)
def test_relative_urls_and_other_schemes(written, page):
    log = frame("start other").replace("other", written)
    assert steps(build(log, url_params="none")) == f"start>{page or written}"


def test_a_relative_url_is_asked_about_and_keeps_what_names_it():
    log = frame("item.php?id=1&email=a@mail.test item.php?id=2")
    with pytest.raises(ItemgraphError, match=r"person: id, email\. Keep"):
        build(log)
    assert steps(build(log, url_params="id")) == "item.php?id=1>item.php?id=2"


def test_rare_parameters_make_no_false_hub():
    others = "/a /b " * 1000
    products = " ".join(f"/p?id={number}" for number in range(10))
    with pytest.raises(ItemgraphError, match=r"Most views of '/p' have URL parameters .*: id\. Keep"):
        build(frame(f"{others} /a?ref=x {products}"))
    assert build(frame(f"{others} {products} {'/p ' * 10}")).ids.tolist() == ["/a", "/b", "/p"]


def test_a_home_page_that_leads_is_pointed_out():
    log = frame("/ /a / /b " * 25)
    (note,) = build(log).log["notes"]
    assert note.startswith("The home page has 50% of the views") and note.endswith("--exclude /")
    assert build(log, exclude="/").log["notes"] == []


def test_the_front_pages_of_sections_are_pointed_out():
    stories = " ".join(f"/sport/ /sport/{number} /about /about/us" for number in range(25))
    (note,) = build(frame(stories)).log["notes"]
    assert note.startswith("The front pages of sections have 25% of the views: /sport/. If")
    assert build(frame(stories), exclude="/sport").log["notes"] == []


@pytest.mark.parametrize(("in_log", "outside"), [("", "https://blog.test"), ("https://blog.test", "")])
def test_paths_and_whole_urls_name_the_same_pages(in_log, outside):
    log = frame("/ /a /b; /a /c; /a /b".replace("/", f"{in_log}/"))
    graph = ig.build_graph(log, exclude=f"{outside}/", categories={f"{outside}/a/": "x"})
    assert categories(graph) == {f"{in_log}/a": ["x"]}
    lists = ig.recommend(graph, "markov", items=f"{outside}/a", block=[f"{outside}/b"])
    assert lists[["source", "target"]].to_numpy().tolist() == [[f"{in_log}/a", f"{in_log}/c"]]


@pytest.mark.parametrize(
    ("url", "known"),
    [
        ("/a", ["https://one.test/a", "https://two.test/a"]),
        ("https://two.test/a", ["https://one.test/a"]),
        ("https://two.test/a", ["/a", "/b", "https://two.test/a"]),
        ("index.html", ["/", "/a"]),
    ],
)
def test_a_host_is_not_guessed_or_swapped(url, known):
    assert UrlRules().respelled([url], known).to_pylist() == [url]


def test_another_sites_urls_keep_their_host_beside_a_log_of_paths():
    own = ["https://shop.test/a/", "https://shop.test/new", "https://shop.test/"]
    others = ["https://partner.test/promo", "https://partner.test/"]
    respelled = UrlRules().respelled([*own, *others], ["/", "/a"]).to_pylist()
    assert respelled == ["/a", "/new", "/", *others]


def test_side_tables_and_items_match_by_the_same_rules_and_name_nobody(tmp_path, run, write):
    log = frame("/a /p?id=1 /b/ /a; /a /c /p?id=2 /x")
    known = {"/a/#top": "x", "/p?ref=1&id=1": "y", "/new?key=hush": "y"}
    graph = ig.build_graph(log, url_params="id", categories=known, exclude="/x/?key=hush")
    assert categories(graph) == {"/a": ["x"], "/p?id=1": ["y"], "/new": ["y"]}
    assert "/x" not in graph.ids
    graph.save(tmp_path / "graph")
    assert set(ig.recommend(tmp_path / "graph", "cosine", items="/b?key=hush")["source"]) == {"/b/"}

    lists = write("source,target\n/a?utm_term=t,/b\n/a/,/new/?key=hush\n", "ours.csv")
    titles = write("url,title\n/a/?key=hush,Start\n", "titles.csv")
    result = run("audit", tmp_path / "graph", "--lists", lists, "--titles", titles, "--json")
    report = json.loads(result.stdout)
    assert report["engines"]["ours"]["health"]["unknown_sources"] == 0
    assert report["engines"]["ours"]["health"]["unknown_targets"] == 1
    assert report["details"]["titles"] == {"/a": "Start"}
    missing = run("similar", tmp_path / "graph", "--engine", "cosine", "--item", "/gone?key=hush")
    assert "/gone" in missing.stderr
    assert "hush" not in result.stdout + result.stderr + missing.stderr


def test_a_graph_that_records_no_rules_matches_ids_as_written(tmp_path):
    ig.build_graph(frame("/a /a/ /a?x=1"), raw_urls=True, categories={"/a#y": "z", "/a": "w"}).save(tmp_path)
    graph = ig.ItemGraph.load(tmp_path)
    assert "url_params" not in graph.log
    assert graph.ids[graph.positions(["/a?x=1", "/a/"])].tolist() == ["/a?x=1", "/a/"]
    assert graph.nodes["categories"].tolist() == [["w"], [], []]


def test_typed_columns_of_urls():
    log = frame("/a?gclid=1 /b /a")
    for kind in ("category", object, pd.StringDtype("pyarrow")):
        assert steps(build(log.astype({"item": kind}))) == "/a>/b /b>/a"


def test_parameters_given_as_a_list_are_recorded_as_one_flag():
    command = ig.stats(frame("/p?id=1 /p?page=2"), url_params=["id", "page"])["command"]
    assert command.endswith("--url-params id,page")
