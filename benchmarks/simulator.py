"""Time the simulator: beside T-RECS, as worlds grow, and which of its switches change a verdict.

python benchmarks/simulator.py peer [--trecs PYTHON]
python benchmarks/simulator.py growth --users 1000 10000 [--recommender NAME ...]
python benchmarks/simulator.py switches

T-RECS needs a Python 3.8 with `trecs==0.2.1 numpy==1.23.5 scikit-learn==1.3.2`.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import itemgraph as ig
from itemgraph.simulation import measures
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import PAPER_RECOMMENDERS, Model
from itemgraph.simulation.registry import recipe_for
from itemgraph.simulation.social import network
from itemgraph.simulation.studies import ALONE, FILTERING, LINK_PREDICTION
from itemgraph.simulation.world import World

TRECS_RULES = {"interleaving": "random", "consumed": "kept", "tags": "real", "trust": "binary"}
SWITCHES = [
    {"interleaving": "new-first"},
    {"interleaving": "random"},
    {"consumed": "kept"},
    {"shuffle": "shared"},
    {"rank": 5},
    {"ridge": 1.0},
    {"cold_start": True},
    {"tags": "real"},
    {"network": "nearest"},
    {"trust": "binary"},
    {"activity_threshold": 0.05},
    {"seed": 1},
]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def one_world(name, **options):
    """CPU seconds and mean utility, with the Jaccard index at every step, as T-RECS is asked for."""
    started = time.process_time()
    model = Model.among(options)
    world = World(model.world)
    items = Audience(world, model, recipe_for(name), ALONE).advance().items
    for jaccard in measures.jaccards(items, model.world.items, range(model.world.steps + 1)):
        measures.mean_over_pairs(jaccard)
    utility = world.utility(items).sum(axis=1).mean()
    return time.process_time() - started, utility


def in_trecs(python):
    world = World(Model().world)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "world.npz")
        script = Path(__file__).resolve().with_name("simulator_trecs.py")
        np.savez(
            file, tastes=world.tastes, topics=world.topics, friends=network(world.tastes, None).toarray()
        )
        words = [Path(shutil.which(python) or python).absolute(), script, file, *PAPER_RECOMMENDERS]
        done = subprocess.run(words, capture_output=True, text=True, cwd=folder, env=os.environ | ONE_THREAD)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout)


def peer(arguments):
    theirs = in_trecs(arguments.trecs) if arguments.trecs else None
    print("recommender  CPU s  under T-RECS's rules: CPU s, utility  T-RECS: CPU s, utility")
    rows = []
    for name in PAPER_RECOMMENDERS:
        own = np.median([one_world(name) for _ in range(5)], axis=0)
        alike = np.median([one_world(name, **TRECS_RULES) for _ in range(5)], axis=0)
        rows.append([own[0], *alike, *(theirs[name].values() if theirs else [])])
        print(f"{name:12}", *(f"{value:8.3f}" for value in rows[-1]))
    totals = np.sum(rows, axis=0)
    print(f"In all {totals[0]:.2f} s, or {totals[1]:.2f} s under T-RECS's rules.")
    if theirs:
        print(f"T-RECS: {totals[3]:.1f} s, {totals[3] / totals[0]:.0f}x and {totals[3] / totals[1]:.0f}x.")
    else:
        print("T-RECS was not run: name its Python with --trecs.")


def as_process(name, users):
    """CPU seconds and peak bytes of the whole command, writing included."""
    with tempfile.TemporaryDirectory() as folder:
        words = ["simulate", "--recommender", name, "--users", str(users), "--threads", "1", "--out", folder]
        process = subprocess.Popen([sys.executable, "-m", "itemgraph", *words], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"itemgraph {' '.join(words)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def growth(arguments):
    print("recommender            users   CPU s  peak GB")
    for name in arguments.recommender:
        as_process(name, 501)  # Compiles whatever a large world needs.
        for users in arguments.users:
            seconds, peak = as_process(name, users)
            print(f"{name:18} {users:9,} {seconds:7.1f} {peak / 1e9:8.2f}", flush=True)


def switches(arguments):
    usual = ig.experiment("all", threads=arguments.threads).claims
    for switch in SWITCHES:
        claims = ig.experiment("all", threads=arguments.threads, **switch).claims
        print(switch, flush=True)
        for place in np.flatnonzero(claims.verdict != usual.verdict):
            old = usual.iloc[place]
            new = claims.iloc[place]
            print(
                f"  {new.claim}, {new.case}: {old.verdict} {old.value:+.3f} -> {new.verdict} {new.value:+.3f}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    jobs = parser.add_subparsers(dest="job", required=True)
    jobs.add_parser("peer").add_argument("--trecs", metavar="PYTHON")
    growing = jobs.add_parser("growth")
    growing.add_argument("--users", type=int, nargs="+", default=[1_000, 10_000])
    growing.add_argument(
        "--recommender", nargs="+", default=[*PAPER_RECOMMENDERS, *LINK_PREDICTION, *FILTERING]
    )
    jobs.add_parser("switches").add_argument("--threads", type=int)
    arguments = parser.parse_args()
    {"peer": peer, "growth": growth, "switches": switches}[arguments.job](arguments)
