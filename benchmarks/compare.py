"""How often `compare` finds a difference where there is none, and how small a change it finds.

python benchmarks/compare.py splits DATA --runs 100   # DATA holds wikispeedia/, eshop/ and deskdrop/
python benchmarks/compare.py changes --worlds 10
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import itemgraph as ig
from itemgraph.common.workers import Workers
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import Model
from itemgraph.simulation.registry import recipe_for
from itemgraph.simulation.world import World

LOGS = {"wikispeedia": {}, "eshop": {}, "deskdrop": {"user": "personId", "item": "contentId"}}
SHARES = ["popularity_influence", "confirmation"]
USERS = 1000
STEPS = 100
SWITCH = 80
SWITCHED = {"popularity": [0, 0.1, 0.2, 0.3, 0.4], "mf": [0.3, 0.5, 0.75]}
START = pd.Timestamp("2024-01-01")
AT = START + pd.Timedelta(days=SWITCH)
ONE_ENGINE = {"engine": "cosine", "k": 10, "threads": 1}


def is_anything_clear(differences: pd.DataFrame) -> bool:
    return bool((differences["clear"] | differences["as_seen_clear"].eq(True)).any())


def audits_differ(one: ig.Log, other: ig.Log) -> bool:
    """Whether two plain audits give some share two intervals that do not overlap."""
    tables = [ig.audit(log, accuracy=False, threads=1).metrics for log in (one, other)]
    both = tables[0].merge(tables[1], on=["engine", "k", "metric"])
    both = both[both["metric"].isin(SHARES) & (both["engine"] != "random")]
    return bool(((both["low_x"] > both["high_y"]) | (both["low_y"] > both["high_x"])).any())


def splits(data: Path, runs: int, first_seed: int, names: list[str], with_audits: bool) -> None:
    """Split each log's users at random, so that any difference that is called clear is a false one."""
    print(
        "log, split, runs, compare calls any clear, two audits differ, 95% intervals that hold 0, CPU seconds"
    )
    for name in names:
        with ig.read_log(data / name, **LOGS[name]) as log:
            for smaller, larger in ((1, 1), (1, 10)):
                started = time.process_time()
                clear = audited = 0
                holds_zero = []
                for seed in range(first_seed, first_seed + runs):
                    one, other = log.halves(seed, share=smaller / (smaller + larger))
                    found = ig.compare(one, against=other, seed=seed, threads=1).differences
                    clear += is_anything_clear(found)
                    holds_zero += ((found["low"] <= 0) & (found["high"] >= 0)).tolist()
                    audited += with_audits and audits_differ(one, other)
                cost = time.process_time() - started
                figures = f"{clear}, {audited if with_audits else '-'}, {np.mean(holds_zero):.3f}, {cost:.0f}"
                print(f"{name}, {smaller}:{larger}, {runs}, {figures}", flush=True)


def clicks(seed: int, then: str) -> np.ndarray:
    """Users x steps, in a world that follows `random` until the switch and `then` from there on."""
    model = Model.among({"users": USERS, "steps": STEPS})
    world = World(model.world, seed)
    workers = Workers(1, 2**30)
    audience = Audience(world, model, recipe_for("random"), workers).advance(SWITCH)
    audience.recommender = recipe_for(then).make(world, model, workers)
    return audience.advance().items


def as_log(items: np.ndarray) -> pd.DataFrame:
    """A step is a day. There are as many before the switch as after it."""
    user, step = np.indices(items.shape).reshape(2, -1)
    log = pd.DataFrame({"user": user, "item": items.ravel(), "time": START + pd.to_timedelta(step, "D")})
    return log[step >= 2 * SWITCH - STEPS]


def changes(worlds: int) -> None:
    """Look for a switch of recommender: of everyone, and then of ever fewer users."""
    unchanged = [clicks(seed, "random") for seed in range(worlds)]
    changed = {then: [clicks(seed, then) for seed in range(worlds)] for then in SWITCHED}

    print("everyone to, worlds, mean change in Gini, --at finds any, --every's clearest step is the switch")
    for then, runs in ({"random": unchanged} | changed).items():
        logs = [as_log(items) for items in runs]
        series = [ig.compare(log, every="10d", **ONE_ENGINE).differences for log in logs]
        located = sum(most_certain_step(steps) == str(AT.date()) for steps in series)
        print(f"{then}, {worlds}, {found_at_the_switch(logs)}, {located}", flush=True)

    # A world drifts by itself as its catalogue grows, which would be found along with a small change. So
    # here one half of the users gives the days before the switch: their last days under `random`.
    print("some to, share of the users, worlds, mean change in Gini, --at finds any")
    half = USERS // 2
    days = STEPS - SWITCH
    for then, shares in SWITCHED.items():
        for share in shares:
            logs = []
            for same, other in zip(unchanged, changed[then], strict=True):
                is_switched = np.arange(half)[:, None] < share * half
                items = np.where(is_switched, other[:half], same[:half])
                items[:, SWITCH - days : SWITCH] = same[half:, SWITCH:]
                logs.append(as_log(items))
            print(f"{then}, {share}, {worlds}, {found_at_the_switch(logs)}", flush=True)


def found_at_the_switch(logs: list[pd.DataFrame]) -> str:
    found = [ig.compare(log, at=AT, **ONE_ENGINE).differences for log in logs]
    gini = pd.concat(found).query("metric == 'view_gini'")["value"].mean()
    return f"{gini:+.3f}, {sum(map(is_anything_clear, found))}"


def most_certain_step(steps: pd.DataFrame) -> str | None:
    """The period with the clear step that lies furthest outside its interval, if there is any."""
    clear = steps[steps["clear"]]
    certainty = clear["value"].abs() / (clear["high"] - clear["low"])
    return clear["group"][certainty.idxmax()] if len(clear) else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    studies = parser.add_subparsers(dest="study", required=True)
    of_splits = studies.add_parser("splits")
    of_splits.add_argument("data", type=Path)
    of_splits.add_argument("--runs", type=int, default=100)
    of_splits.add_argument("--first-seed", type=int, default=0)
    of_splits.add_argument("--log", action="append", choices=LOGS)
    of_splits.add_argument("--no-audits", action="store_true")
    studies.add_parser("changes").add_argument("--worlds", type=int, default=10)
    asked = parser.parse_args()
    if asked.study == "splits":
        splits(asked.data, asked.runs, asked.first_seed, asked.log or list(LOGS), not asked.no_audits)
    else:
        changes(asked.worlds)
