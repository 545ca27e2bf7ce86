"""How often an audit calls two engines' hit rates clearly different: when they are equal, and when not.

Each user always steps one item ahead, or always two, by a coin. One list offers the next item and the other
the one after, so with a fair coin neither is better. Users' numbers of clicks are very uneven.

    python benchmarks/false_alarms.py [LOGS]
"""

import sys

import numpy as np
import pandas as pd

import itemgraph as ig

ITEMS = 50
CLICKS_A_USER = 20
SPLIT = "1972-07-15"  # Four fifths of the way through the log.


def is_called_different(users, chance_of_one_ahead, rng):
    lengths = 2 + rng.geometric(1 / CLICKS_A_USER, users)
    user = np.repeat(np.arange(users), lengths)
    step = np.where(rng.random(users) < chance_of_one_ahead, 1, 2)
    time = np.concatenate([np.sort(rng.random(length)) for length in lengths])
    log = pd.DataFrame(
        {
            "user": user,
            "item": np.cumsum(step[user]) % ITEMS,
            "time": pd.to_datetime((time * 1e8).astype(int), unit="s"),
        }
    )
    items = np.arange(ITEMS)
    lists = {
        f"{ahead} ahead": pd.DataFrame({"source": items, "target": (items + ahead) % ITEMS})
        for ahead in (1, 2)
    }
    accuracy = ig.audit(log, engine="most_popular", lists=lists, lists_until=SPLIT, k=1).record.accuracy
    pair = ("1 ahead", "2 ahead", "hit_rate")
    return next(row.clear for row in accuracy.differences if (row.engine, row.versus, row.metric) == pair)


def main(logs=200):
    rng = np.random.default_rng(0)
    for users, chance in ((20, 0.5), (300, 0.5), (300, 0.65)):
        called = sum(is_called_different(users, chance, rng) for _ in range(logs))
        print(f"{users} users, {chance:.2f} against {1 - chance:.2f}: different in {called} of {logs} logs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
