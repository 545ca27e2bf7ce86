"""What was shown, against plain pandas, an engine's own figures, and the simulator's ground truth."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon

import itemgraph as ig

ROOT = Path(__file__).parents[2]
SHARES = ["confirmation", "popularity_influence", "novelty", "linked_share", "confirmation_lift"]


def random_impressions(seed, showings=300):
    """Lists of one to five, in shuffled rows. Some users, pages and items are not in the log."""
    rng = np.random.default_rng(seed)
    rows = []
    for time in 2 * rng.choice(900, showings, replace=False) + 1:
        user = f"person-{rng.integers(130)}"
        page = f"i{rng.integers(43)}"
        for rank, item in enumerate(rng.choice(48, rng.integers(1, 6), replace=False), 1):
            rows.append((user, page, time, f"i{item}", rank, rng.random() < 0.5 / rank))
    table = pd.DataFrame(rows, columns=["user", "page", "time", "item", "rank", "clicked"])
    return table.sample(frac=1, random_state=seed, ignore_index=True)


def described(table, site, graph, k):
    """The first k places, each with its weight, its source and the facts about its pair."""
    log, categories = site
    sets = categories.groupby("item")["category"].agg(set).to_dict()
    trails = {
        user: list(zip(views["time"], views["item"], strict=True)) for user, views in log.groupby("user")
    }
    head = dict(zip(graph.ids, graph.head, strict=True))
    rows = table[table["rank"] <= k].copy()
    keys = [column for column in ("user", "time") if column in rows]
    rows["weight"] = 1 / rows.groupby(keys)["item"].transform("size")
    times = rows["time"] if "time" in rows else [np.inf] * len(rows)
    earlier = [
        [item for at, item in sorted(trails.get(user, [])) if at < time]
        for user, time in zip(rows["user"], times, strict=True)
    ]
    rows["source"] = rows["page"] if "page" in rows else [items[-1] if items else "" for items in earlier]
    rows["seen"] = [item in items for item, items in zip(rows["item"], earlier, strict=True)]
    rows["head"] = rows["item"].map(head).fillna(0)
    rows["same"] = [
        float(bool(sets[source] & sets[item]))
        if source in head and source in sets and item in sets
        else np.nan
        for source, item in zip(rows["source"], rows["item"], strict=True)
    ]
    return rows


def mean(rows, column):
    rows = rows.dropna(subset=column)
    return np.average(rows[column], weights=rows["weight"])


def values_of(result, engine, column="value"):
    return result.metrics.query("engine == @engine").set_index(["k", "metric"])[column]


@pytest.mark.parametrize("dropped", [[], ["page"], ["page", "time"]], ids=["page", "time", "user"])
def test_shares_and_counts_equal_pandas(site, audit_shown, dropped):
    table = random_impressions(len(dropped))
    if "time" in dropped:
        table = table[table["time"] == table.groupby("user")["time"].transform("max")]
    table = table.drop(columns=dropped)
    result = audit_shown(table)
    nodes = result.graph.ids
    found = values_of(result, "shown")
    for k in (1, 3):
        rows = described(table, site, result.graph, k).query("source in @nodes")
        assert found[k, "popularity_influence"] == pytest.approx(mean(rows, "head"), abs=1e-12)
        assert found[k, "confirmation"] == pytest.approx(mean(rows, "same"), abs=1e-12)
        assert found[k, "widening"] == nodes.isin(rows["item"]).mean()
    assert values_of(result, "shown", "as_seen")[3, "confirmation"] == found[3, "confirmation"]

    rows = described(table, site, result.graph, 5)
    expected = {
        "rows": len(table),
        "incomplete_rows": 0,
        "showings": (table["rank"] == 1).sum(),
        "unknown_sources": (~rows["source"].isin(nodes)).sum(),
        "unknown_targets": (~rows["item"].isin(nodes)).sum(),
        "users": table["user"].nunique(),
        "unknown_users": len(set(table["user"]) - set(site[0]["user"])),
    }
    assert result.data["shown"]["shown"]["counts"] == expected
    assert min(expected["unknown_sources"], expected["unknown_targets"], expected["unknown_users"]) > 0


def test_the_measures_for_users_equal_pandas(site, audit_shown):
    log, categories = site
    table = random_impressions(5).drop(columns="page")
    result = audit_shown(table)
    mix = pd.crosstab(categories["item"], categories["category"], normalize="index")
    head = pd.Series(result.graph.head, result.graph.ids)
    users = []
    for user, rows in described(table, site, result.graph, 3).groupby("user"):
        if len(read := log.loc[log["user"] == user, "item"]):
            shown_mix = rows["weight"].to_numpy() @ mix.reindex(rows["item"], fill_value=0).to_numpy()
            read_mix = mix.reindex(read, fill_value=0).sum().to_numpy()
            distance = jensenshannon(shown_mix, read_mix, 2) if shown_mix.any() and read_mix.any() else np.nan
            read_head = head.reindex(read, fill_value=0).mean()
            users.append((mean(rows, "seen"), distance, read_head, mean(rows, "head") - read_head))
    users = pd.DataFrame(users, columns=["already_seen", "calibration", "popularity_read", "popularity_gap"])
    everyone, niche, _, mainstream = result.record.shown["shown"].users
    assert everyone.users == len(users)
    for name, value in users.mean().items():
        assert getattr(everyone, name) == pytest.approx(value, abs=1e-8)
    assert everyone.gap_high - everyone.popularity_gap == pytest.approx(
        1.96 * users["popularity_gap"].sem(), abs=1e-5
    )
    # Five copies of each user, of whom those that tie are alike, divide into whole fifths.
    gaps = users.groupby(users["popularity_read"].round(4))["popularity_gap"].transform("mean")
    gaps = gaps[users["popularity_read"].argsort()].repeat(5)
    assert niche.popularity_gap == pytest.approx(gaps.head(len(users)).mean(), abs=1e-8)
    assert mainstream.popularity_gap == pytest.approx(gaps.tail(len(users)).mean(), abs=1e-8)


def test_click_rates_equal_pandas(site, audit_shown):
    table = random_impressions(6)
    result = audit_shown(table)
    rows = described(table, site, result.graph, 3)
    clicks = result.record.shown["shown"].clicks
    assert [one.rate for one in clicks.by_place] == rows.groupby("rank")["clicked"].mean().tolist()
    cells = rows.groupby(["rank", "same"])["clicked"]
    sizes = cells.size().unstack()
    weights = sizes.prod(axis=1) / sizes.sum(axis=1)
    across, within = np.average(cells.mean().unstack(), axis=0, weights=weights)
    assert (clicks.contrasts[1].rate, clicks.contrasts[1].versus_rate) == pytest.approx((within, across))


def test_the_head_is_not_credited_with_its_better_places(audit_shown):
    rows = []
    for number in range(400):
        items = ["i39", "i0"] if number % 4 == 0 else ["i0", "i39"]
        rows.append((number, "i5", items[0], 1, number // 4 % 2 == 0))
        rows.append((number, "i5", items[1], 2, number // 4 % 10 == 0))
    table = pd.DataFrame(rows, columns=["impression_id", "page", "item", "position", "clicked"])
    assert table.groupby("item")["clicked"].mean().tolist() == [0.4, 0.2]
    contrast = audit_shown(table).record.shown["shown"].clicks.contrasts[0]
    assert (contrast.rate, contrast.versus_rate) == pytest.approx((0.3, 0.3))
    assert contrast.low < 0 < contrast.high


@pytest.mark.parametrize(
    "columns", ["user time target rank", "source target rank", "source target score"], ids=str.split
)
def test_an_engines_lists_shown_at_each_view_give_its_as_seen(site, audit_shown, columns):
    lists = ig.recommend(site[0], engine="cosine", k=3)
    table = site[0].rename(columns={"item": "source"}).merge(lists)[columns.split()]
    result = audit_shown(table)
    expected = values_of(result, "cosine", "as_seen").loc[:, SHARES]
    assert values_of(result, "shown").loc[:, SHARES].tolist() == pytest.approx(expected.tolist(), abs=1e-12)


def test_a_click_with_the_time_of_its_list_is_not_the_page():
    log = pd.DataFrame({"user": 1, "item": ["a", "b", "c"], "time": [10, 20, 30]})
    for time, item, source in [(20, "c", "b"), (20, "b", "a")]:
        shown = pd.DataFrame({"user": [1], "time": time, "item": item})
        result = ig.audit(log, shown=shown, k=1, engine="cosine", accuracy=False)
        assert result.per_item.query("engine == 'shown'").dropna(subset="novelty")["source"].item() == source
        assert result.record.shown["shown"].users[0].already_seen == 0


def test_neither_rows_nor_threads_nor_memory_change_a_figure(audit_shown, tmp_path):
    table = random_impressions(7, showings=600).drop(columns="page")
    plain = audit_shown(table)
    table.iloc[::-1].to_csv(tmp_path / "shown.csv", index=False)
    spilled = audit_shown(tmp_path / "shown.csv", memory="500kB", threads=1, temp_dir=tmp_path)
    assert spilled.data["shown"] == plain.data["shown"]
    assert values_of(spilled, "shown").equals(values_of(plain, "shown"))
    assert [path.name for path in tmp_path.iterdir()] == ["shown.csv"]


def test_simulated_recommenders_are_told_apart(tmp_path):
    found = {}
    true = {}
    for name in ("popularity", "content", "random"):
        folder = Path(ig.simulate(name, out=tmp_path / name, shown=True, users=60, steps=40))
        result = ig.audit(folder, shown=folder / "shown.parquet", engine="cosine", k=10, accuracy=False)
        found[name] = values_of(result, "shown")[10]
        found[name]["calibration"] = result.record.shown["shown"].users[0].calibration

        truth = pd.read_parquet(folder / "ground_truth.parquet")
        items = truth["document_id"]
        category = items.map(pd.read_csv(folder / "documents_categories.csv")["category_id"])
        truth["confirmation"] = category == category.groupby(truth["uuid"]).shift()
        truth["popularity_influence"] = items.map(pd.Series(result.graph.head, result.graph.ids.astype(int)))
        truth = truth.query("recommended and position < 20")  # Every other place holds a new item.
        true[name] = truth[["confirmation", "popularity_influence"]].mean()
        clicks = [place.clicks for place in result.record.shown["shown"].clicks.by_place]
        assert clicks == np.bincount(truth["position"] // 2, minlength=10).tolist()
    found = pd.DataFrame(found).T
    assert found["popularity_influence"].idxmax() == "popularity"
    assert found["confirmation_lift"].idxmax() == found["calibration"].idxmin() == "content"
    for metric, values in pd.DataFrame(true).iterrows():
        assert found[metric].rank().tolist() == values.rank().tolist()


def test_writing_what_was_shown_changes_no_click(tmp_path):
    ig.simulate("content", out=tmp_path, shown=True, users=20, steps=20)
    clicks = (tmp_path / "page_views.csv").read_bytes()
    ig.simulate("content", out=tmp_path, users=20, steps=20)
    assert (tmp_path / "page_views.csv").read_bytes() == clicks
    assert not (tmp_path / "shown.parquet").exists()


def test_no_output_holds_a_user(site, run, tmp_path):
    site[0].to_csv(tmp_path / "log.csv", index=False)
    site[1].to_csv(tmp_path / "categories.csv", index=False)
    random_impressions(8).to_csv(tmp_path / "widget.csv", index=False)
    given = ["--categories", tmp_path / "categories.csv", "--shown", tmp_path / "widget.csv"]
    result = run("audit", tmp_path / "log.csv", *given, "--engine", "cosine", "--out", tmp_path / "out")
    assert result.exit_code == 0, result.stderr
    texts = {path.name: path.read_text("utf-8") for path in (tmp_path / "out").iterdir()}
    assert "widget: niche readers" in result.stdout
    assert "does not say whether the engines beat widget" in " ".join(result.stdout.split())
    assert "What was really shown: widget" in texts["report.html"]
    assert "widget" in json.loads(texts["report.json"])["engines"]
    assert not [text for text in [result.stdout, result.stderr, *texts.values()] if "person-" in text]


def test_the_documented_als_example_on_a_real_log(real_data):
    path = real_data / "eshop" / "e-shop clothing 2008.csv.zip"
    names = {"session ID": "user", "page 2 (clothing model)": "item"}
    log = pd.read_csv(path, sep=";").rename(columns=names)
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/shown.md").read_text("utf-8"))
    example = next(block for block in blocks if "AlternatingLeastSquares" in block)
    scope = {"source": path, "log": log}
    exec(
        "\n".join(line for line in example.splitlines() if not line.startswith(("source =", "log ="))), scope
    )
    als = scope["result"].record.shown["als"]
    assert (als.counts.users, als.counts.unknown_users) == (log["user"].nunique(), 0)
    assert als.users[0].already_seen == 0  # implicit leaves out what a user has seen.
    assert values_of(scope["result"], "als")[10, "confirmation_lift"] > 1.5
