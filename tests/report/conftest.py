import functools
import shutil

import numpy as np
import pandas as pd
import pytest
from clicks import news

import itemgraph as ig

BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)

ODD = [
    "<script>x</script>",
    "=1+1",
    "a|b",
    "$x_1$",
    "[red]",
    "50% & co",
    "中文新闻",
    "café",
    "*a* `b`",
    "_c_",
]


def clicks(items, rows, categories=0, seed=0):
    """Skewed clicks, of which most go to an item of the same category."""
    random = np.random.default_rng(seed)
    item = (items * random.random(rows) ** 2).astype(int)
    log = pd.DataFrame({"user": np.arange(rows) // 6, "item": item, "time": np.arange(rows)})
    if categories:
        home = random.integers(categories, size=rows)[log["user"]]
        log["item"] = np.where(random.random(rows) < 0.7, item - item % categories + home, item)
        log["category"] = "news.section.Topic_" + (log["item"] % categories).astype(str)
    return log


def odd_audit():
    log = clicks(len(ODD), 60).assign(item=lambda log: np.array(ODD)[log["item"]])
    return ig.audit(
        log,
        categories=dict(zip(ODD, ODD, strict=True)),
        engine="cosine",
        lists={
            name: pd.DataFrame({"source": ODD, "target": np.roll(ODD, 1)})
            for name in ("=1+1", "_$x_1$<b>", "a long name " * 9)
        },
        titles={item: f"On {item}" for item in ODD[::2]},
        credit=" ".join(ODD),
    )


TWO = ["adamic_adar", "cosine"]
AUDITS = {
    "4 categories": lambda: ig.audit(clicks(200, 6000, 4)),
    "128 categories": lambda: ig.audit(clicks(1280, 12000, 128), engine=TWO),
    "no categories": lambda: ig.audit(clicks(300, 3000), engine=TWO),
    "five rows": lambda: ig.audit(
        pd.DataFrame({"user": [1, 1, 1, 2, 2], "item": [*"abcab"], "time": range(5), "category": [*"xxyxx"]})
    ),
    "odd text": odd_audit,
    "news": lambda: ig.audit(news(users=6000), engine=["markov", "trending"]),
}


@pytest.fixture(scope="session")
def odd():
    return ODD


@pytest.fixture(scope="session")
def make_clicks():
    return clicks


@pytest.fixture(scope="session")
def audited():
    """One of AUDITS, made once."""
    return functools.cache(lambda name: AUDITS[name]())


@pytest.fixture(scope="session")
def saved(audited, tmp_path_factory):
    """The folder of one of AUDITS, saved once."""

    @functools.cache
    def save(name):
        figures = "svg" if name == "odd text" else None
        return audited(name).save(tmp_path_factory.mktemp("report"), figures=figures).parent

    return save


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    # With the page's own policy bypassed, anything that it tried to load would be seen.
    with browser.new_context(offline=True, bypass_csp=True) as context:
        yield context.new_page()
