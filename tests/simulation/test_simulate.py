import json
import shlex

import numpy as np
import pandas as pd
import pytest

import itemgraph as ig
from itemgraph.simulation import recommenders

SMALL = {"users": 30, "steps": 24, "new_items": 5, "start_up": 6}
FILES = ["page_views.csv", "documents_categories.csv", "ground_truth.parquet", "simulation.json"]


def contents(folder):
    return [(folder / name).read_bytes() for name in FILES]


def test_the_files_tell_what_happened(audience, tmp_path, monkeypatch):
    monkeypatch.setattr(recommenders, "BLOCK_CELLS", 700)
    log = ig.simulate("content", out=tmp_path, activity_threshold=0.05, **SMALL)
    people = audience("content", activity_threshold=0.05).advance()
    views = pd.read_csv(tmp_path / FILES[0], dtype={"uuid": str})
    truth = pd.read_parquet(tmp_path / FILES[2])
    users = [int(uuid, 16) for uuid in truth.uuid]

    assert len(truth) == log.data["clicks"] == (people.items >= 0).sum() < 30 * 24
    assert views.uuid.tolist() == truth.uuid.tolist() and (views.timestamp == 60_000 * truth.step).all()
    assert (views.document_id == people.items[users, truth.step]).all()
    assert (truth.document_id == views.document_id).all()
    assert (truth.position == people.positions[users, truth.step]).all()
    assert (truth.recommended == (truth.document_id // 5 != truth.step)).all()
    means = (people.world.tastes @ people.world.topics.T)[users, truth.document_id]
    np.testing.assert_allclose(truth.utility, means, atol=1e-4)
    assert log.data["mean_utility"] == pytest.approx(truth.utility.sum() / 30)
    assert (pd.read_csv(tmp_path / FILES[1]).category_id == people.world.topics.argmax(axis=1)).all()


def test_a_list_is_shown_half_a_step_before_the_click_on_it(tmp_path):
    ig.simulate("content", out=tmp_path, shown=True, **SMALL)
    clicked = pd.read_parquet(tmp_path / "shown.parquet").query("clicked")
    both = clicked.merge(pd.read_parquet(tmp_path / FILES[2]), on=["uuid", "document_id"])
    assert len(both) == len(clicked) > 0
    assert (both.timestamp == 60_000 * both.step - 30_000).all()


def test_the_recorded_command_repeats_the_log_and_another_seed_does_not(run, tmp_path):
    log = ig.simulate("mf", out=tmp_path / "a", seed=4, rank=3, propensity_weighting=True, threads=1, **SMALL)
    words = shlex.split(log.data["command"])[1:]
    assert json.loads(run(*words, "--out", tmp_path / "b", "--json").stdout) == log.data
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    words[words.index("--seed") + 1] = "5"
    assert "720 clicks" in run(*words, "--out", tmp_path / "b").stdout
    assert contents(tmp_path / "a")[0] != contents(tmp_path / "b")[0]


def test_audit_reads_the_folder_as_it_is(tmp_path):
    data = ig.audit(ig.simulate("social", out=tmp_path, **SMALL)).data
    assert (data["log"]["events"], data["log"]["users"], data["log"]["transitions"]) == (720, 30, 690)
    assert data["category_graph"]["nodes"] > 5
    assert data["log"]["notes"] == []


def test_a_large_social_world_says_which_network_it_took(run, tmp_path):
    done = run("simulate", "--recommender", "social", "--users", 501, "--steps", 3, "--out", tmp_path)
    assert "follows the 10 nearest" in done.stderr


def test_a_real_log_is_never_replaced(run, tmp_path):
    (tmp_path / FILES[0]).write_text("mine")
    done = run("simulate", "--out", tmp_path)
    assert done.exit_code == 2 and (tmp_path / FILES[0]).read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--recommender populrity", "Did you mean popularity?"),
        ("--recommender rp3beta", "learns from whole visits"),
        ("--users 0", "--users must be at least 2"),
        ("--steps 1", "--steps must be at least 2"),
        ("--new-items 0", "--new-items must be at least 1"),
        ("--steps 20 --start-up 20", "leaves none of the 20 --steps"),
        ("--steps 1000000 --new-items 1000000", "below 2**31"),
        ("--activity-threshold nan", "takes a number"),
        ("--users 100000000 --memory 2GB", "--memory is 2"),
        ("--users 1000000000 --steps 100000 --memory 9000TB", "B free"),
        ("--recommender social --users 100000 --network threshold --memory 2GB", "--memory is 2"),
        ("--recommender social --friends 100", "fewer than the 100 --users"),
        ("--recommender social --friends 3 --network threshold", "--friends is for --network nearest"),
        ("--recommender content --rank 5", "--rank would change nothing here: it applies to mf"),
        ("--recommender random --propensity-weighting", "would change nothing"),
        ("--training single --retrain-every 5", "needs --training repeated"),
        ("--scheduler unused", "--scheduler does not apply"),
    ],
)
def test_impossible_settings_are_refused_before_any_work(run, tmp_path, monkeypatch, words, message):
    monkeypatch.setattr("itemgraph.api.simulate.World", None)
    done = run("simulate", *words.split(), "--out", tmp_path / "log")
    assert done.exit_code == 2 and message in done.stderr
    assert not (tmp_path / "log").exists()
