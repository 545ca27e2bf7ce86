"""The pages of `compare` and `collate` in a real browser."""

import pandas as pd
import pytest
from comparison.made_audits import made_audit, night

import itemgraph as ig

PHONE, DESKTOP, A4_WITHIN_MARGINS = 320, 1280, 695

LAYOUT = """() => {
    document.querySelectorAll('details').forEach(fold => fold.open = true);
    const all = selector => [...document.querySelectorAll(selector)];
    const box = element => element.getBoundingClientRect();
    const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1;
    return {
        width: document.documentElement.scrollWidth,
        tables: Math.max(...all("table").map(table => box(table).right)),
        clipped: all("svg text").filter(text => outside(box(text), box(text.ownerSVGElement)))
            .map(text => text.textContent),
    };
}"""


def check_fits(page, result, folder):
    page.goto(result.save(folder).as_uri())
    for media, width in [("screen", PHONE), ("screen", DESKTOP), ("print", A4_WITHIN_MARGINS)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        layout = page.evaluate(LAYOUT)
        assert layout["width"] <= width and layout["clipped"] == []
        assert layout["tables"] <= width or width == PHONE


def test_a_series_of_many_engines_prints_whole_with_few_lines_and_many_dates(
    page, make_clicks, tmp_path, monkeypatch
):
    monkeypatch.setattr("itemgraph.comparison.measuring.SPLITS", 2)
    log = make_clicks(40, 1920)
    log["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(log["time"] * 21, "min")
    engines = {f"engine number {number}": "cosine" for number in range(12)}
    check_fits(page, ig.compare(log, every="7d", engine=engines, k=10, threads=1), tmp_path)
    labels = [svg.locator("text").all_text_contents() for svg in page.locator("svg").all()]
    assert max(sum("number" in label.lower() for label in panel) for panel in labels) == 4
    assert {"Jan", "05", "09", "13", "17", "21"} <= set(labels[0])


@pytest.mark.parametrize("make", [made_audit, night])
def test_collated_runs_fit_phone_desktop_and_paper(page, tmp_path, make):
    audits = {f"<b>a long name of run {number}": make(number) for number in range(3)}
    for audit in audits.values():
        audit["metrics"] = [row for row in audit["metrics"] if row["k"] == 1 and row["metric"] == "widening"]
    check_fits(page, ig.collate(audits), tmp_path)
    assert page.locator("b").count() == 0
    assert page.locator("svg text").filter(has_text="Blot et al.").count() == (make is made_audit)
