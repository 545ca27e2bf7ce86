"""Innocent sites lose no row to a guard, and a site that must be asked is asked once."""

import json
import shlex
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from log_helpers import build, frame, moves, moves_by_pandas

from itemgraph import ItemgraphError

PAGES = {
    "shop": ["/{word}-invitations/{other}/{long}", "/p/activated-{word}/SKU{long}", "/gift-tokens/{number}"],
    "news": ["/news/{word}-confirmed-dead/{long}", "/2024/06/15/{word}-reset-{number}.html", "/a/{number}"],
    "wiki": [
        "/wiki/{word}_{number}",
        "/wiki/Talk:{word}_({other})",
        "/wiki/Password_{number}",
        "/wiki/{word}",
    ],
    "forum": ["/t/verify-my-{word}/{number}", "/u/{user}", "/viewtopic.php?t={number}", "/tag/{word}"],
    "blog": ["/@{word}/{other}-{hash}", "/{number}", "/category/{word}/page/{number}"],
    "code": [
        "/{word}/token-auth/commit/{hash}",
        "/{word}/{other}/issues/{number}",
        "/pkg/react@18.{number}.0",
    ],
}
WORDS = [
    ["wedding", "charcoal", "router", "tea"],
    ["свадьба", "чай", "новости", "уголь"],
    ["結婚式", "お茶", "ニュース", "炭"],
    ["زفاف", "شاي", "café", "Straße"],
]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/{}.0 Safari/537.36",
    "Mozilla/5.0 (Linux; Android 15; CUBOT P80 Build/AP3A.240617.008; wv) Chrome/{}.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Version/{}.0 Safari/604.1",
]
FORMS = ["tracker", "tracker with agents", "server", "behind a balancer", "behind a network", "JSON"]
USERS = 150


def site(kind, form, seed):
    """Views of a few popular pages and a long tail of rare ones, by people of whom some share an address."""
    rng = np.random.default_rng(seed)
    words = WORDS[seed % len(WORDS)]
    user_id = ["{}", "reader{}"][seed % 2].format
    pages = {
        rng.choice(PAGES[kind]).format(
            word=rng.choice(words),
            other=rng.choice(words),
            number=rng.integers(1, 200),
            long=rng.integers(10**11, 10**12),
            hash=rng.bytes(6).hex(),
            user=f"author{rng.integers(USERS)}",
        ): None
        for _ in range(400)
    }
    pages = np.array([page if form == "tracker" else quote(page, "/?=@:()") for page in pages])
    person = rng.integers(USERS, size=1000)
    chances = 1 / np.arange(1, len(pages) + 1)
    return pd.DataFrame(
        {
            "user": list(map(user_id, person)),
            "item": rng.choice(pages, len(person), p=chances / chances.sum()),
            "time": 1_718_452_800 + np.cumsum(rng.integers(1, 20, len(person))),
            "address": [f"203.0.113.{one // 3}" for one in person],
            "agent": [AGENTS[one % 3].format(100 + one % 31) for one in person],
            "edge": [f"198.51.100.{one}" for one in rng.integers(20, size=len(person))],
        }
    )


def as_logged(views, form):
    if form.startswith("tracker"):
        return views[["user", "item", "time", *(["agent"] if "agents" in form else [])]].to_csv(index=False)
    if form == "JSON":
        requests = views.drop(columns=["user", "edge"]).assign(status=200, method="GET")
        return requests.rename(columns={"address": "remote_addr"}).to_json(orient="records", lines=True)
    peer = {"server": "{address}", "behind a balancer": "10.0.0.7", "behind a network": "{edge}"}[form]
    forwarded = "-" if form == "server" else "{address}"
    line = peer + ' - - [{date} +0000] "GET {item} HTTP/2.0" 200 9 "-" "{agent}" "' + forwarded + '"\n'
    dates = pd.to_datetime(views["time"], unit="s").dt.strftime("%d/%b/%Y:%H:%M:%S")
    return "".join(map(line.format_map, views.assign(date=dates).to_dict("records")))


@pytest.mark.parametrize("kind", PAGES)
@pytest.mark.parametrize("form", FORMS)
def test_an_innocent_site_loses_no_row(write, kind, form):
    views = site(kind, form, seed=7 * list(PAGES).index(kind) + FORMS.index(form))
    path = write(as_logged(views, form))
    options = {}
    if kind == "forum":  # Only its owner knows whether `t` names the page.
        with pytest.raises(ItemgraphError, match="URL parameters") as error:
            build(path)
        assert [option for option, _ in error.value.answers] == ["url_params"]
        options = {"url_params": "t"}
    graph = build(path, **options)
    assert (graph.log["skipped"], graph.log["losses"]) == ({}, [])
    assert moves(graph) == moves_by_pandas(views, None if form.startswith("tracker") else 1800)


def baskets():
    """Its columns, its dates, its parameters and its equal times are each a question."""
    rows = [
        (user, user, f"/p?sku={item}&ref=x", "01/02/2024 10:00") for user in range(9) for item in range(4)
    ]
    return pd.DataFrame(rows, columns=["session_id", "user_id", "target", "time"]).to_csv(index=False)


@pytest.mark.parametrize("command", ["inspect", "stats"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_one_stop_asks_everything_and_ends_in_what_to_add(run, write, command, is_piped):
    source = "-" if is_piped else write(baskets())
    asked = run(command, source, stdin=baskets())
    answers = shlex.split(asked.stderr.partition("To go on, add: ")[2].splitlines()[0])
    assert asked.exit_code == 2
    assert dict(zip(answers[::2], answers[1::2], strict=True)) == {
        "--user": "user_id",
        "--item": "target",
        "--time-format": "%d/%m/%Y %H:%M",
        "--url-params": "sku",
        "--equal-times": "shuffle",
    }
    answered = run(command, source, *answers, "--json", stdin=baskets())
    assert answered.exit_code == 0 and "another item of the same basket" in answered.stdout


def test_fewer_views_than_clicks_are_asked_about():
    log = frame("A B C D E")
    with pytest.raises(ItemgraphError, match="2 rows are views and 3 are clicks") as error:
        build(log.assign(event=["click", "View", "click", "View", "click"]))
    assert error.value.answers == [("where", "event=View,click")]
    assert build(log.assign(event=["click", "View", "click", "View", "cart"])).log["events"] == 2


def test_a_star_in_a_filter_is_any_text_and_a_filter_that_does_nothing_says_so():
    log = frame("A B C").assign(invoice=["501", "C502", "5C"], event="view")
    graph = build(log, where=["invoice!=C*", "event=view"])
    assert (graph.ids.tolist(), graph.log["notes"]) == (["A", "C"], [])
    notes = build(log, where=["invoice!=X*", "user!=ann", "event=*"]).log["notes"]
    assert [note.split()[1] for note in notes if "changes nothing" in note] == [
        "invoice!=X*",
        "user!=<hidden>",
    ]


@pytest.mark.parametrize(
    ("lost", "reason", "remedy"),
    [
        ({"user": "guest"}, "no_user", "--user"),
        ({"item": "/u/ann@mail.test"}, "personal_page", "--raw-urls"),
        ({"event": "open"}, "not_a_view", "--where 'event=*'"),
        ({"time": 1_700_000_000, "item": "/a"}, "duplicate", "--equal-times order"),
    ],
)
def test_a_large_loss_is_said_last_with_its_remedy(run, write, lost, reason, remedy):
    kept = frame("/a /b " * 20).assign(event="view")
    others = frame("/a /b " * 30).assign(event="view", time=lambda rows: rows["time"] + 1).assign(**lost)
    result = run("stats", write(pd.concat([kept, others]).to_csv(index=False)), "--json")
    (loss,) = json.loads(result.stdout)["log"]["losses"]
    assert (loss["reason"], loss["rows"], loss["share"]) == (reason, 60, 0.6)
    assert remedy in loss["sentence"] and f"Warning: {loss['sentence']}" in result.stderr
    assert build(pd.concat([kept, others[:2]])).log["losses"] == []


def test_the_last_line_of_a_stop_is_a_command_to_paste(run, write):
    asked = run("stats", write(baskets()), "--user", "user_di", "--json")
    program, *words = shlex.split(asked.stderr.splitlines()[-1])
    assert (program, run(*words).exit_code) == ("itemgraph", 0)


def test_the_command_to_paste_hides_nothing_but_folders(run, write):
    path = write(frame("/a /b").to_csv(index=False))
    typed = ["--where", "item!=https://a.example/*", "--exclude", "/p?id=7", "--out=graphs/user=ann/"]
    asked = run("build", path, "--user=user_di", *typed)
    words = shlex.split(asked.stderr.splitlines()[-1])
    assert words[3:] == [*typed[:4], "--out", "graphs/user=<hidden>/", "--user", "user"]
