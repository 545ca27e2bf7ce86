"""The HTML report in a real browser."""

import base64
import io
import re
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from clicks import shop
from PIL import Image

import itemgraph as ig
from itemgraph.report.drawing import style

PHONE, DESKTOP, A4_WITHIN_MARGINS = 360, 1280, 695

UNFOLD = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
LAYOUT = """() => {
    const all = selector => [...document.querySelectorAll(selector)];
    const box = element => element.getBoundingClientRect();
    const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2;
    const size = element => parseFloat(getComputedStyle(element).fontSize);
    const scale = svg => box(svg).width / svg.viewBox.baseVal.width;
    return {
        width: document.documentElement.scrollWidth,
        smallest: Math.min(
            ...all("svg text").map(text => size(text) * scale(text.ownerSVGElement)),
            ...all("p, li, td, th, small").map(size)),
        clipped: all("svg text").filter(text => outside(box(text), box(text.ownerSVGElement)))
            .map(text => text.textContent),
        scrolling: all(".ig-scroll, .ig-panels").filter(one => one.scrollWidth > one.clientWidth + 1).length,
        panels: all("svg").length,
    };
}"""


@pytest.mark.parametrize("name", ["4 categories", "128 categories", "no categories", "five rows", "odd text"])
def test_a_report_loads_nothing_and_fits_phone_desktop_and_paper(page, saved, name):
    address, requests, complaints = (saved(name) / "report.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(address)
    page.evaluate(UNFOLD)
    for media, width in [("screen", PHONE), ("screen", DESKTOP), ("print", A4_WITHIN_MARGINS)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        layout = page.evaluate(LAYOUT)
        assert layout["width"] <= width
        assert layout["smallest"] >= 8  # Pixels, which print as 6 points.
        assert layout["clipped"] == []
        assert layout["scrolling"] == 0 or width == PHONE
        assert layout["panels"] >= 9
    assert (requests, complaints) == ([address], [])


def test_the_answer_is_on_the_first_screen_and_the_folded_details_print(page, saved):
    page.goto((saved("4 categories") / "report.html").as_uri())
    page.set_viewport_size({"width": DESKTOP, "height": 800})
    reasons = page.locator(".ig-points").bounding_box()
    assert reasons["y"] + reasons["height"] <= 800
    seen = "tables => tables.map(table => table.checkVisibility())"
    tables = page.locator("details table")
    assert set(tables.evaluate_all(seen)) == {False}
    page.emulate_media(media="print")
    assert set(tables.evaluate_all(seen)) == {True}


@pytest.mark.parametrize("font", ["DejaVuSans", "DejaVuSerif-Bold", "DejaVuSansMono"])
def test_figures_hold_their_text_in_fonts_as_wide_as_ours_or_wider(page, saved, font):
    file = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf")
    source = f"url(data:font/ttf;base64,{base64.b64encode(file.read_bytes()).decode()})"
    page.goto((saved("odd text") / "report.html").as_uri())
    page.evaluate(UNFOLD)
    page.add_style_tag(content=f"@font-face {{ font-family: Wide; src: {source} }}")
    page.add_style_tag(content="main .itemgraph svg text { font-family: Wide !important }")
    assert page.evaluate("document.fonts.load('9px Wide').then(fonts => fonts.length)") == 1
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT)["clipped"] == []


def test_users_text_is_text_on_the_page_and_in_its_figures(page, saved, odd):
    page.goto((saved("odd text") / "report.html").as_uri())
    page.evaluate(UNFOLD)
    cells = page.locator("tbody th").all_inner_texts()
    drawn = [text.split(" · ")[0] for text in page.locator("svg text").all_text_contents()]
    assert set(odd) <= set(cells)
    assert {*odd, "_$x_1$<b>"} <= set(drawn)
    assert page.locator("script, b").count() == 0


def test_a_notebook_keeps_its_own_look(page, audited):
    cell = "<h1>a</h1><p>b</p><table><tr><td>c</td></tr></table><svg><path d='M0 0h9'/><text>d</text></svg>"
    look = """() => [document.body, ...document.querySelectorAll("#cell *")].map(element => {
        const style = getComputedStyle(element);
        return [...style].filter(name => !/height|size|origin/.test(name)).map(name => style[name]);
    })"""
    page.set_content(f"<div id='cell'>{cell}</div>")
    before = page.evaluate(look)
    page.set_content(f"<div id='cell'>{cell}</div>{audited('no categories')._repr_html_()}")
    assert page.evaluate(look) == before
    assert page.locator(".itemgraph.mathjax_ignore svg").first.is_visible()


@pytest.mark.parametrize("deficiency", ["protanopia", "deuteranopia", "tritanopia"])
def test_the_two_main_families_colours_stay_apart_for_the_colour_blind(page, deficiency):
    page.set_viewport_size({"width": 10, "height": 20})
    swatches = "".join(f"<div style='height: 10px; background: {one}'></div>" for one in style.COLOURS[:2])
    page.set_content(f"<body style='margin: 0'>{swatches}")

    def seen():
        return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), float)[5::10, 5]

    plain = seen()
    page.context.new_cdp_session(page).send("Emulation.setEmulatedVisionDeficiency", {"type": deficiency})
    altered = seen()
    assert (altered != plain).any()
    assert np.linalg.norm(altered[0] - altered[1]) > np.linalg.norm(plain[0] - plain[1]) / 2


def test_tunes_costs_are_on_the_narrowest_screen_and_its_words_are_plain(page, tmp_path):
    tuned = ig.tune(shop(users=700), engine="markov", k=3, max_popularity=0.4, max_age="never")
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(tuned.save(tmp_path).as_uri())
    costs = page.locator("section td:last-child")
    assert (
        costs.count() > 10
        and max(costs.evaluate_all("cells => cells.map(one => one.getBoundingClientRect().right)")) <= 320
    )
    text = page.locator("section").all_inner_texts()
    assert not re.search(r"validation|paper's four|Ship |-0\.0%", " ".join(text))


def test_the_first_screen_says_what_an_engine_is_and_keys_its_lines_before_it_uses_them(page, saved):
    page.goto((saved("4 categories") / "report.html").as_uri())
    first = page.locator("section").first
    assert "engine" not in first.locator("h2").inner_text().lower()
    assert first.locator("p").first.inner_text().startswith("An engine is a rule")
    assert "dotted line marks readers" in first.locator("figcaption").first.inner_text()
