"""The forms in which shown lists come, and the errors for tables that cannot be used."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import itemgraph as ig

USERS = [f"person-{user}" for user in range(30)]
ITEMS = np.array([[f"i{(7 * user + 3 * place) % 40}" for place in range(4)] for user in range(30)])
SCORES = [0.9, 0.7, 0.4, 0.1]
LONG = pd.DataFrame(
    {
        "user_id": np.repeat(USERS, 4),
        "item_id": ITEMS.ravel(),
        "score": SCORES * 30,
        "rank": [1, 2, 3, 4] * 30,
    }
)
RECORDS = [rows.drop(columns="user_id").to_dict("records") for _, rows in LONG.groupby("user_id", sort=False)]
FORMS = {
    "older LensKit": LONG.set_axis(["user", "item", "score", "rank"], axis=1)[::-1],
    "LensKit's own": pd.DataFrame({"user_id": USERS, "items": RECORDS}),
    "implicit's arrays": pd.DataFrame({"user": USERS, "items": list(ITEMS), "scores": [SCORES] * 30}),
    "padded": pd.DataFrame({"user": USERS, "item": [[*items, "[PAD]"] for items in ITEMS.tolist()]}),
    "RecBole": pd.DataFrame({"user_id:token": USERS, "item_id_list:token_seq": list(map(" ".join, ITEMS))}),
    "scores alone": LONG.drop(columns="rank")[::-1],
    "ranks from 0": LONG.assign(rank=LONG["rank"] - 1),
    "best first": LONG[["user_id", "item_id"]],
}


def figures(result):
    shown = result.record.shown["shown"]
    return result.metrics.query("engine == 'shown'")["value"].fillna(-1).tolist(), shown.users


@pytest.fixture(scope="module")
def expected(site):
    return figures(
        ig.audit(site[0], categories=site[1], shown=LONG, engine="cosine", accuracy=False, k=[1, 3])
    )


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_lists_for_users_gives_the_same(form, audit_shown, expected, tmp_path):
    if form == "LensKit's own":
        path = tmp_path / "shown.parquet"
        pyarrow.parquet.write_table(pa.table(FORMS[form]), path)
    else:
        path = tmp_path / "shown.csv"
        FORMS[form].to_csv(path, index=False)
    assert figures(audit_shown(path)) == expected
    assert figures(audit_shown(FORMS[form])) == expected


def test_an_incomplete_row_keeps_its_place(audit_shown):
    result = audit_shown(LONG.assign(item_id=LONG["item_id"].where(LONG["rank"] > 1), clicked=0))
    shown = result.record.shown["shown"]
    assert (shown.counts.incomplete_rows, [one.place for one in shown.clicks.by_place]) == (30, [2, 3])


def test_a_list_that_holds_an_item_twice_still_weighs_one(audit_shown):
    table = pd.DataFrame({"display_id": [1, 1, 1, 2], "page": "i5", "item": ["i0", "i0", "i0", "i39"]})
    result = audit_shown(table)
    assert result.record.shown["shown"].counts.showings == 2
    assert result.metrics.query("engine == 'shown' and metric == 'novelty'")["value"].tolist() == [0.5, 0.5]


def test_outbrain_is_joined_from_its_folder(tmp_path):
    files = {
        "page_views.csv": "uuid,document_id,timestamp\nu1,1,10\nu1,2,20\nu2,1,10\nu2,3,20\nu2,4,30\n",
        "documents_categories.csv": "document_id,category_id,confidence_level\n1,7,1\n2,7,1\n3,8,1\n9,8,1\n",
        "events.csv": "display_id,uuid,document_id,timestamp,platform\n2,u2,3,25,1\n1,u1,2,20,\\N\n",
        "promoted_content.csv": "ad_id,document_id,campaign_id,advertiser_id\n11,1,1,1\n12,3,1,1\n13,9,1,1\n",
        "clicks_train.csv": "display_id,ad_id,clicked\n1,11,1\n1,12,0\n1,13,0\n2,11,0\n2,13,1\n3,11,1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for given, name in [(tmp_path, tmp_path.name), (tmp_path / "clicks_train.csv", "clicks_train")]:
        result = ig.audit(tmp_path, shown=given, engine="cosine", accuracy=False)
        shown = result.record.shown[name]
        confirmation = result.metrics.query("engine == @name and metric == 'confirmation'")["value"]
        assert confirmation.tolist() == pytest.approx([(1 / 3 + 1 / 2) / 2] * 2)  # Whole lists at each k.
        assert (shown.counts.showings, shown.counts.incomplete_rows, shown.counts.unknown_targets) == (
            2,
            1,
            2,
        )
        assert shown.users[0].already_seen == pytest.approx((1 / 3 + 1 / 2) / 2)
        assert (shown.clicks.impressions, shown.clicks.clicks, shown.clicks.by_place) == (5, 2, [])


def test_mind_is_judged_against_the_last_click_before_an_impression(tmp_path):
    (tmp_path / "behaviors.tsv").write_text(
        "1\tU1\t11/12/2019 9:05:58 AM\tN1 N2\tN3-1 N1-0 N4-1\n"
        "2\tU1\t11/13/2019 1:00:00 PM\tN1 N2\tN1-0 N5-1\n"
        "3\tU2\t11/13/2019 2:00:00 PM\t\tN1-1 N2-0\n"
    )
    topics = ["sports", "sports", "news", "news", "news"]
    lines = (f"N{n}\t{topic}\tsub\tTitle\tAbstract\turl\t[]\t[]\n" for n, topic in enumerate(topics, 1))
    (tmp_path / "news.tsv").write_text("".join(lines))
    result = ig.audit(tmp_path, shown={"mind": tmp_path}, engine="cosine", accuracy=False, k=1)
    rows = result.per_item.query("engine == 'mind'").dropna(subset="confirmation")
    # N3 and N4 were clicked in one impression, so either may be the last.
    assert rows.set_index("source")["confirmation"].to_dict() in [
        pytest.approx({"N2": 1 / 3, last: 1 / 2}) for last in ("N3", "N4")
    ]
    shown = result.record.shown["mind"]
    assert (shown.counts.unknown_sources, shown.clicks.impressions, shown.clicks.clicks) == (2, 7, 4)


def test_dates_meet_epoch_times_and_urls_their_pages():
    log = pd.DataFrame({"user": 7, "item": ["/a", "/b/", "/c"], "time": 1_700_000_000 + 60 * np.arange(3)})
    shown = pd.DataFrame({"user": [7.0], "shown_at": "2023-11-14T23:14:50+01:00", "url": "/a?utm_source=w"})
    result = ig.audit(log, shown=shown, engine="cosine", accuracy=False, k=1)
    assert result.per_item.query("engine == 'shown'").dropna(subset="novelty")["source"].item() == "/b/"
    assert result.record.shown["shown"].users[0].already_seen == 1


def test_a_graph_will_do_for_impressions_with_pages(site, audit_shown):
    graph = ig.build_graph(site[0], categories=site[1])
    impressions = LONG.assign(page="i3")
    found, users = figures(ig.audit(graph, shown=impressions, engine="cosine", k=[1, 3]))
    assert (found, users) == (figures(audit_shown(impressions))[0], None)
    with pytest.raises(ig.ItemgraphError, match="without a page column needs the log"):
        ig.audit(graph, shown=LONG)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.assign(user_id=LONG["user_id"] + "x"), "No user in shown"),
        (LONG.assign(item_id=LONG["user_id"], user_id=LONG["item_id"]), "No item in shown"),
        (LONG.assign(page=LONG["user_id"]).drop(columns="user_id"), "No page in shown"),
        (LONG.assign(time=-5), "comes after its user's view"),
        (LONG.assign(time="2024-01-31"), "Write them alike"),
        (LONG.assign(rank="top"), "row 1: the rank 'top' is not a place"),
        (LONG.assign(clicked="maybe"), "neither 1 nor 0"),
        (LONG.assign(model=["als", "bpr"] * 60), "several values of 'model'"),
        (LONG.drop(columns="user_id"), "neither to whom"),
        (LONG.drop(columns="item_id"), "no item column"),
        (ITEMS, "arrays do not say whose"),
        (LONG[:0], "has no row"),
        (pd.DataFrame({"user": USERS, "items": list(ITEMS), "scores": [[1.0]] * 30}), "not equally long"),
    ],
)
def test_a_table_of_no_use_is_an_error_that_names_no_user(audit_shown, table, message):
    with pytest.raises(ig.ItemgraphError, match=message) as error:
        audit_shown(table)
    assert "person-" not in str(error.value)


def test_the_names_given_for_the_log_serve_too(site, expected):
    log = site[0].rename(columns={"user": "who", "item": "what"})
    shown = LONG.rename(columns={"user_id": "who", "item_id": "what"}).assign(session_id=1)
    options = {"categories": site[1], "engine": "cosine", "accuracy": False, "k": [1, 3]}
    assert figures(ig.audit(log, user="who", item="what", shown=shown, **options)) == expected


def test_a_folder_for_each_user_names_none(audit_shown, expected, tmp_path, caplog):
    LONG.to_parquet(tmp_path / "shown", partition_cols=["user_id"])
    with caplog.at_level("INFO", "itemgraph"):
        assert figures(audit_shown(tmp_path / "shown")) == expected
    assert "user_id=<hidden>" in caplog.text
    assert "person-" not in caplog.text


@pytest.mark.parametrize("table", [LONG, LONG.assign(page="i1")], ids=["lists", "impressions"])
def test_lists_for_users_given_as_lists_for_items_are_pointed_here(site, table):
    with pytest.raises(ig.ItemgraphError, match="lists for each user, or impressions, to audit's shown"):
        ig.audit(site[0], lists=table)
