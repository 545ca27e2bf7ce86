"""The page of `explore`: what it holds, and how it behaves in a real browser."""

import base64
import gzip
import json
import re
from dataclasses import fields
from urllib.parse import quote

import networkx as nx
import pandas as pd
import pytest
from graphs import graph_of, random_graph, visits

import itemgraph as ig
from itemgraph.report.explorer_page import mitigation_in_words
from itemgraph.report.options import ExploreOptions
from itemgraph.similarity.options import ListOptions

PHONE = 320
DESKTOP = 1280

LABELS = """() => {
    const boxes = [...document.querySelectorAll("#labels > *")].map(label => label.getBoundingClientRect());
    const map = document.querySelector("#map").getBoundingClientRect();
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return {
        count: boxes.length,
        overlapping: boxes.filter(one => boxes.some(other => one !== other && meet(one, other))).length,
        outside: boxes.filter(one => one.left < map.left || one.right > map.right).length,
    };
}"""


BROKEN_WORDS = """() => {
    const broken = [];
    const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
        }
    }
    return broken;
}"""

FOCUS_IS_ON_SCREEN = """() => {
    const box = document.activeElement.getBoundingClientRect();
    return document.activeElement !== document.body && box.top >= 0 && box.bottom <= innerHeight;
}"""


def data_of(explorer):
    (packed,) = re.findall(r'type="application/gzip">([^<]*)<', explorer.html)
    return json.loads(gzip.decompress(base64.b64decode(packed)))


@pytest.fixture(scope="module")
def log(make_clicks):
    clicks = make_clicks(120, 3000, 4)
    return clicks.assign(user="visitor-" + clicks["user"].astype(str), item="p" + clicks["item"].astype(str))


@pytest.fixture(scope="module")
def explorer(log):
    return ig.explore(log, engine=["adamic_adar", "markov", "rp3beta"], k=4, map_items=100)


@pytest.fixture
def has_touch():
    return False


@pytest.fixture
def visit(browser, tmp_path, has_touch):
    """Opens a page under its own policy, and in the end checks that it asked for nothing and said nothing."""
    requests = []
    complaints = []
    file = tmp_path / "map.html"
    with browser.new_context(offline=True, reduced_motion="reduce", has_touch=has_touch) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))

        def visit(html, width=DESKTOP, address=""):
            file.write_text(html, "utf-8")
            page.set_viewport_size({"width": width, "height": 800 if width == DESKTOP else 720})
            page.goto(file.as_uri() + address)
            return page

        yield visit
    assert {request.partition("#")[0] for request in requests} == {file.as_uri()}
    assert complaints == []


def wait_for_heading(page, text):
    page.locator("#side h2").and_(page.get_by_text(text, exact=True)).wait_for()


def found(page, query):
    page.locator("#search").fill(query)
    return page.locator("#matches bdi").all_inner_texts()


def label_places(page):
    """Once the map has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator("#labels").inner_html()


def graph_by_views(ids):
    """A star, whose items have fewer views the later they come."""
    edges = pd.DataFrame({"source": ids[0], "target": ids[1:], "weight": 1})
    return ig.build_graph(edges, views=dict(zip(ids, range(100, 0, -1), strict=False)))


def test_the_page_holds_the_lists_of_recommend_and_no_user(log, explorer):
    data = data_of(explorer)
    ids = data["names"]
    for engine in data["engines"]:
        expected = ig.recommend(log, engine["name"], 4, items=ids[:100])
        assert [ids[target] for target in engine["targets"]] == expected["target"].tolist()
        assert engine["scores"] == pytest.approx(expected["score"].tolist(), rel=1e-3)
    assert len(ids) > len(data["map"]["places"]) == 100
    assert "visitor-" not in json.dumps(data) + explorer.html
    assert re.search(r"The 100 most viewed of 1\d\d linked items, with \d+% of their views", explorer.html)


def test_flows_and_reasons_name_the_right_items_off_the_map():
    graph = random_graph(0, 300, 900, 0.5, 9)
    network = graph.to_networkx(directed=True)
    data = data_of(ig.explore(graph, engine="adamic_adar", k=2, map_items=2))
    names = data["names"]
    first = names[0]
    for direction, links in {"arrivals": network.pred[first], "departures": network.succ[first]}.items():
        flows = data[direction]
        shown = list(zip(flows["items"], flows["counts"], strict=True))[: flows["starts"][1]]
        assert [links[names[item]]["weight"] for item, _ in shown] == [count for _, count in shown]
        assert sorted(count for _, count in shown) == sorted(link["weight"] for link in links.values())[-7:]
    (engine,) = data["engines"]
    shared = nx.common_neighbors(network.to_undirected(), first, names[engine["targets"][0]])
    assert {names[one] for one in engine["overlap"]["carriers"][0] if one >= 0} <= shared
    assert names != graph.ids[: len(names)].tolist()


def test_no_name_can_turn_the_text_around_it():
    turning = "a\N{RIGHT-TO-LEFT OVERRIDE}b"
    graph = graph_of(f"{turning} c {quote(turning)}", categories={"c": turning})
    page = json.dumps(data_of(ig.explore(graph, engine="cosine")), ensure_ascii=False)
    assert turning not in page
    assert r"a\\u202eb" in page


def test_own_lists_keep_their_unknown_targets_apart():
    graph = graph_of("a b a c; b c")
    lists = {
        name: pd.DataFrame({"source": ["a", "a", "c"], "target": [name, "c", "listed off the map"]})
        for name in ("new", "newer")
    }
    data = data_of(ig.explore(graph, engine="cosine", lists=lists, map_items=2))
    assert data["names"] == ["a", "b", "c", "new", "newer"]
    for engine in data["engines"][1:]:
        assert [data["names"][target] for target in engine["targets"]] == [engine["name"], "c"]
        assert (engine["scores"], engine["overlap"]["forward"]) == ([None, None], [0, 1])


def test_titles_name_the_items_however_their_urls_are_spelled():
    data = data_of(ig.explore(graph_of("/a /b /a"), engine="markov", titles={"/a?utm_source=mail": "Home"}))
    assert (data["ids"], data["names"]) == (["/a", "/b"], ["Home", "/b"])


def test_many_long_lists_shrink_the_map_or_are_refused():
    assert ExploreOptions().items_for(4) == 5000
    assert ExploreOptions(k=100).items_for(4) == 500
    with pytest.raises(ig.ItemgraphError, match="Lower map_items= or k="):
        ig.explore("never read.csv", k=1000, map_items=1000)


def test_the_command_writes_the_same_page_for_any_threads_and_only_as_html(run, tmp_path):
    source = tmp_path / "log.csv"
    visits("a b a c; b c d; d e").to_csv(source, index=False)
    for threads in (1, 2):
        assert (
            run("explore", source, "--threads", threads, "--out", tmp_path / f"{threads}.html").exit_code == 0
        )
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "2.html").read_bytes()
    refused = run("explore", source, "--out", tmp_path / "map.png")
    assert (refused.exit_code, "must end in .html" in refused.stderr) == (2, True)


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_walk_by_mouse(visit, log, explorer, width):
    page = visit(explorer.html, width)
    wait_for_heading(page, "Communities")
    label_places(page)
    labels = page.evaluate(LABELS)
    assert (labels["count"] >= 8, labels["overlapping"], labels["outside"]) == (True, 0, 0)

    label = page.locator("#labels [data-item]").first
    item = label.inner_text()
    label.click()
    wait_for_heading(page, item)
    following = log.groupby("user")["item"].shift(-1)[log["item"] == item].dropna()
    counts = following[following != item].value_counts()
    target, count, *_ = page.locator("#departures li").first.inner_text().split()
    assert int(count) == counts[target] == counts.max()
    assert f"{count} transitions to it" in page.locator(".engine").nth(1).locator("li").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    pick = page.locator(".engine .row a").first
    picked = pick.inner_text()
    pick.click()
    wait_for_heading(page, picked)
    assert page.locator(":focus").inner_text() == picked
    assert page.evaluate(FOCUS_IS_ON_SCREEN)
    page.go_back()
    wait_for_heading(page, item)
    assert page.evaluate(FOCUS_IS_ON_SCREEN)
    page.go_back()
    wait_for_heading(page, "Communities")
    page.locator("select").select_option("category")
    wait_for_heading(page, "Categories")
    assert page.locator(".legend li").count() == 4


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_walk_by_keyboard(visit, explorer, width):
    page = visit(explorer.html, width)
    wait_for_heading(page, "Communities")
    page.keyboard.press("/")
    page.keyboard.type("P1")
    best, second, *_ = [text.split()[0] for text in page.get_by_role("option", name="view").all_inner_texts()]
    assert best == "p1"
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    wait_for_heading(page, second)
    page.keyboard.press("Tab")
    focused = page.locator("#arrivals :focus").inner_text()
    page.keyboard.press("Enter")
    wait_for_heading(page, focused)
    page.keyboard.press("Escape")
    wait_for_heading(page, "Communities")
    before = label_places(page)
    page.locator("#map").press("+")
    assert label_places(page) != before


def test_a_click_on_a_dot_opens_it_and_a_drag_does_not(visit):
    page = visit(ig.explore(graph_of("a b a c; b c d; d e")).html)
    label = page.locator("#labels [data-item='0']")
    drawn = label.element_handle()
    page.locator("#zoom-fit").click()
    label_places(page)
    box = drawn.bounding_box()  # Drawing the same view again has kept the label.
    x = box["x"] + box["width"] / 2
    y = box["y"] - 8  # A label hangs under its dot.
    page.mouse.move(x, y)
    assert page.locator("#tip").inner_text() == "a · 2 views"
    page.mouse.down()
    page.mouse.move(x + 30, y)
    page.mouse.move(x, y)
    page.mouse.up()
    assert "#item" not in page.url
    page.mouse.click(x, y)
    wait_for_heading(page, "a")


def test_search_puts_the_best_match_first_in_any_language(visit):
    names = ["Seward", "World_War_II", "Washington,_D.C.", "Warsaw", "Zürich", "C++", "Москва", "北京市"]
    names += ["Spider-Man:_Homecoming", "Ocean's_Eleven", "Łódź", "War_of_1812"]
    page = visit(
        ig.explore(graph_by_views([*map(quote, names)]), engine="cosine").html, address="#item=Zürich"
    )
    wait_for_heading(page, "Zürich")
    assert "%C3" not in page.locator("main").inner_text()
    assert found(page, "war") == ["World_War_II", "War_of_1812", "Warsaw", "Seward"]
    best = {
        "zurich": "Zürich",
        "Z%C3%BCrich": "Zürich",
        "c++": "C++",
        "моск": "Москва",
        "北京": "北京市",
        "lodz": "Łódź",
        "washington dc": "Washington,_D.C.",
        "spiderman homecoming": "Spider-Man:_Homecoming",
        "oceans eleven!": "Ocean's_Eleven",
    }
    assert {query: found(page, query)[0] for query in best} == best
    assert page.locator("#match-count").inner_text() == ""
    assert found(page, "?") == []
    assert page.locator("#match-count").inner_text() == "No match."
    page.keyboard.press("Escape")
    assert (page.locator("#search").input_value(), page.locator("#menu").is_visible()) == ("", False)
    assert "#item" in page.url


def test_search_puts_titles_before_ids_and_says_where_it_stops(visit):
    ids = [f"21{digit}" for digit in range(10)] + ["21", "7"]
    titles = dict.fromkeys(ids, "A film") | {"21": "Heat", "7": "21 (2008)"}
    page = visit(ig.explore(graph_by_views(ids), engine="cosine", titles=titles).html)
    wait_for_heading(page, "Communities")
    assert found(page, "21") == ["21 (2008)", "Heat", *8 * ["A film"]]
    assert page.locator("#match-count").inner_text().startswith("10 of 12 matches")


def test_a_communitys_name_picks_it_out_and_escape_clears_it(visit, explorer):
    page = visit(explorer.html)
    second = page.locator("#labels [data-island='1']")
    second.wait_for()
    whole_map = label_places(page)
    second.click()
    page.locator(".legend li:nth-child(2) [aria-current]").wait_for()
    assert label_places(page) != whole_map
    page.keyboard.press("Escape")
    page.locator("[aria-current]").wait_for(state="detached")
    assert label_places(page) == whole_map


def test_a_double_click_or_a_click_on_empty_map_keeps_the_item(visit, explorer):
    page = visit(explorer.html)
    for link in (page.locator("#labels [data-item]").first, page.locator("#departures a").first):
        item = link.inner_text()
        link.dblclick(delay=100)
        page.locator("#zoom-fit").click()  # Now the corner is empty.
        page.locator("#map").click(position={"x": 8, "y": 8})
        label_places(page)
        assert page.url.endswith(f"#item={item}")


def test_a_reload_keeps_the_walk_and_the_colouring(visit, explorer):
    page = visit(explorer.html)
    page.locator("select").select_option("category")
    wait_for_heading(page, "Categories")
    for item in ("p1", "p2", "p3"):
        found(page, item)
        page.keyboard.press("Enter")
        wait_for_heading(page, item)
    page.reload()
    for *steps, item in (["Map", "p1", "p2", "p3"], ["Map", "p1", "p2"], ["Map", "p1"]):
        wait_for_heading(page, item)
        assert page.locator("nav a").all_inner_texts() == steps
        page.go_back()
    wait_for_heading(page, "Categories")
    assert page.locator("select").input_value() == "category"
    page.go_back()
    wait_for_heading(page, "Communities")
    assert page.locator("select").input_value() == "community"


def test_mitigation_is_said_of_the_engines_that_it_changes(visit, explorer):
    own = {"own": pd.DataFrame({"source": ["a"], "target": ["b"]})}
    changed = ig.explore(graph_of("a b a c; b c d"), engine="cosine", lists=own, popularity_discount=0.5)
    page = visit(changed.html, address="#item=a")
    wait_for_heading(page, "a")
    engine, lists = page.locator(".engine").all_inner_texts()
    assert "divided by the item's views to the power 0.5" in engine
    assert "Adjusted" not in lists
    assert [engine["mitigation"] for engine in data_of(explorer)["engines"]] == ["", "", ""]


def test_every_mitigation_has_words_of_its_own():
    mitigations = [option.name for option in fields(ListOptions) if option.name != "ties"]
    said = {mitigation_in_words(ListOptions(**{name: name == "new_links_only" or 1})) for name in mitigations}
    assert len(said - {""}) == len(mitigations)
    assert "at most 0 picks" in mitigation_in_words(ListOptions(max_same_category=0))


def test_tab_goes_from_list_to_list_and_the_arrows_within_one(visit):
    engines = ["adamic_adar", "cosine", "jaccard"]
    page = visit(ig.explore(nx.complete_graph("abcdefgh"), engine=engines).html, address="#item=a")
    wait_for_heading(page, "a")
    page.locator("#departures a").first.focus()
    for _ in range(3):
        page.keyboard.press("Tab")
        assert page.evaluate(FOCUS_IS_ON_SCREEN)
    assert page.locator(".engine").last.locator(":focus").count() == 1
    for key in ("Shift+Tab", "Shift+Tab", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    second_pick = page.locator(".engine").first.locator("li").nth(1)
    assert second_pick.locator(".row :focus").count() == 1
    page.keyboard.press("ArrowRight")
    assert second_pick.locator(".note :focus").count() == 1


def test_on_a_phone_names_break_between_their_words(visit):
    ids = ["List_of_countries_by_system_of_government", "/international/telecommunications/regulation"]
    ids += ["Electroencephalography", "x" * 5 + "9" * 80]
    graph = graph_of(" ".join([*ids, *ids[::2], *ids[1::2]]), raw_urls=True)
    page = visit(ig.explore(graph, engine=["preferential_attachment", "cosine", "markov"]).html, PHONE)
    for item in ids:
        page.evaluate("address => location.hash = address", f"item={item}")
        wait_for_heading(page, item)
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE


@pytest.mark.parametrize("has_touch", [True])
def test_one_finger_scrolls_the_page_and_two_move_the_map(visit, explorer):
    page = visit(explorer.html, PHONE, "#item=p1")
    wait_for_heading(page, "p1")
    assert page.locator("#side h2").bounding_box()["y"] < page.locator("#map").bounding_box()["y"] < 360
    page.locator("#zoom-in").tap()
    screen = page.context.new_cdp_session(page)

    def swipe_up(*fingers):
        for step, kind in enumerate(["touchStart", *5 * ["touchMove"]]):
            points = [{"x": x, "y": 400 - 20 * step} for x in fingers]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return label_places(page)

    before = label_places(page)
    moved = swipe_up(100, 200)
    assert (moved != before, page.evaluate("scrollY")) == (True, 0)
    assert swipe_up(150) == moved
    page.wait_for_function("() => scrollY > 0")


def test_odd_ids_stay_text_and_can_be_linked_to(visit, odd):
    ids = [*odd, "</script><b>", "a+b=c&item=d#e", "100%", "9007199254740993", "__proto__"]
    log = pd.DataFrame({"user": 1, "item": ids * 2, "time": range(2 * len(ids))})
    categories = dict(zip(ids, ids, strict=True))
    html = ig.explore(log, engine="cosine", categories=categories, credit="<b>ours</b>").html
    page = visit(html, address="#item=gone")
    assert "gone" in page.get_by_role("alert").inner_text()
    for item in ids:
        page.evaluate("address => location.hash = address", f"item={quote(item, safe='')}")
        wait_for_heading(page, item)
        assert page.locator("b").count() == 0
    page.reload()
    wait_for_heading(page, ids[-1])
    page.locator("#departures a").click()
    wait_for_heading(page, ids[0])
    assert page.locator("script").count() == 2


def test_it_works_inside_a_notebook(visit, explorer):
    page = visit(
        f"<!doctype html><meta charset='utf-8'><link rel='icon' href='data:,'>{explorer._repr_html_()}"
    )
    notebook = page.url
    frame = page.frame_locator("iframe")
    start = frame.locator(".starts a").first
    item = start.inner_text()
    start.click()
    wait_for_heading(frame, item)
    frame.get_by_role("link", name="Map", exact=True).click()
    wait_for_heading(frame, "Communities")
    assert page.url == notebook


def test_an_undirected_graph_is_given_no_direction(visit):
    network = nx.Graph()
    network.add_weighted_edges_from([("a", "b", 5), ("b", "c", 2), ("a", "c", 1)])
    page = visit(ig.explore(network, engine="cosine").html, address="#item=a")
    wait_for_heading(page, "a")
    text = page.locator("main").inner_text()
    assert "taken from its counts" in page.locator("#extent").inner_text()
    assert "5 transitions between them" in text
    assert not re.search("come from|go to|to it", text)
