"""How often `compare --every` finds a shift in made series, and dates it to the right period.

python benchmarks/shifts.py [--runs 100] [--users 300] [--periods 8]
"""

import argparse

import numpy as np
import pandas as pd

import itemgraph as ig

START = pd.Timestamp("2024-01-01")
ITEMS = 150
CATEGORIES = 5
VIEWS = 6
LOW = 0.45
HIGH = 0.60


def made_log(day: np.ndarray, confirmation: np.ndarray, seed: int) -> pd.DataFrame:
    """A visit at each of these times, whose steps keep to their category with about that chance."""
    random = np.random.default_rng(seed)
    item = (ITEMS * random.random((len(day), VIEWS)) ** 2).astype(int)
    stay = (CATEGORIES * confirmation - 1) / (CATEGORIES - 1)
    for step in range(1, VIEWS):
        same_category = item[:, step] // CATEGORIES * CATEGORIES + item[:, step - 1] % CATEGORIES
        item[:, step] = np.where(random.random(len(day)) < stay, same_category, item[:, step])
    user, step = np.indices(item.shape).reshape(2, -1)
    time = START + pd.to_timedelta(day[user], "D") + pd.to_timedelta(step, "s")
    return pd.DataFrame(
        {"user": user, "item": item.ravel(), "time": time, "category": item.ravel() % CATEGORIES}
    )


def main(runs: int, users: int, periods: int) -> None:
    day = np.arange(periods * users) / users
    middle = periods // 2
    series = {
        "no change": np.full(len(day), LOW),
        "steady drift": LOW + (HIGH - LOW) * day / periods,
        "step in mid-period": np.where(day < middle + 0.5, LOW, HIGH),
        "step at its start": np.where(day < middle, LOW, HIGH),
        "step after three quarters": np.where(day < middle + 0.75, LOW, HIGH),
    }
    period = str((START + pd.Timedelta(days=middle)).date())
    print("series, runs, any clear step, any shift, a shift in readers' confirmation, dated to its period")
    for name, confirmation in series.items():
        counts = np.zeros(4, int)
        for seed in range(runs):
            result = ig.compare(made_log(day, confirmation, seed), every="1d", seed=seed, threads=1)
            steps, shifts = (
                rows.query("clear or as_seen_clear == True") for rows in (result.differences, result.shifts)
            )
            dates = set(shifts.query("engine == 'readers' and metric == 'confirmation'")["group"])
            counts += [len(steps) > 0, len(shifts) > 0, len(dates) > 0, period in dates]
        print(name, runs, *counts, sep=", ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--users", type=int, default=300, help="in each period")
    parser.add_argument("--periods", type=int, default=8)
    main(**vars(parser.parse_args()))
