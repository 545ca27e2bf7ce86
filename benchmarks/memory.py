"""The peak memory of each command under each budget, beside its bound: the budget and 400 MB.

    uv run python benchmarks/memory.py --budget 300MB --budget 1GB -- LOG [OPTIONS OF READING]

A command that is refused runs again with the amount that it names.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile

from itemgraph.common.workers import parse_size

BESIDE_THE_BUDGET = 400 * 10**6
RSS_UNIT = 1 if sys.platform == "darwin" else 1024
COMMANDS = {
    "build": "build --out {out}/graph",
    "stats": "stats",
    "items": "items --engine cosine --out {out}/items.csv",
    "export": "export --out {out}/graph.graphml",
    "similar": "similar --engine cosine --out {out}/lists.csv",
    "similar --fill": "similar --engine learned --fill --out {out}/lists.json",
    "explore": "explore --out {out}/map.html",
    "compare": "compare --every {every}",
    "audit": "audit --out {out}/audit",
    "tune": "tune --out {out}/tuned",
    "tune --max-popularity": "tune --max-popularity 0.4 --out {out}/limited",
}


def run(words, budget):
    """The peak in bytes, and the budget that the command asked for if it refused."""
    with tempfile.TemporaryFile("w+") as notes:
        command = [sys.executable, "-m", "itemgraph", *words, "--memory", budget]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=notes)
        _, status, usage = os.wait4(process.pid, 0)
        notes.seek(0)
        said = notes.read()
    asked = re.search(r"Give --memory (\S+B)\.", said)
    if os.waitstatus_to_exitcode(status) > 1 and not asked:
        sys.exit(said)
    return usage.ru_maxrss * RSS_UNIT, asked and asked[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log", nargs="+")
    parser.add_argument("--budget", action="append", required=True)
    parser.add_argument("--command", action="append", choices=COMMANDS, help="default: all")
    parser.add_argument("--every", default="2d", help="the period of compare")
    settings = parser.parse_args()
    for name in settings.command or COMMANDS:
        budgets = list(settings.budget)
        for budget in budgets:
            with tempfile.TemporaryDirectory() as out:
                words = [*COMMANDS[name].format(out=out, every=settings.every).split(), *settings.log]
                if name.startswith("similar"):
                    words = ["--item-column" if word == "--item" else word for word in words]
                peak, asked = run(words, budget)
            verdict = "within" if peak <= parse_size(budget) + BESIDE_THE_BUDGET else "PAST"
            refusal = f", and asks for {asked}" if asked else ""
            print(f"{name:22}{budget:>7}{peak / 10**6:7.0f} MB  {verdict} the bound{refusal}", flush=True)
            if asked and asked not in budgets:
                budgets.append(asked)


if __name__ == "__main__":
    main()
