"""Reports of audits with chosen figures."""

import numpy as np
import pandas as pd

FAMILIES = {
    "common_neighbors": "link prediction",
    "adamic_adar": "link prediction",
    "cosine": "collaborative filtering",
    "pearson": "collaborative filtering",
}
METRICS = ["popularity_influence", "widening", "confirmation", "hit_rate"]


def made_audit(seed, engines=FAMILIES, k=(1, 10), weight="items"):
    """Of a log of its own. Link prediction has more popularity influence, and all else is chance."""
    random = np.random.default_rng(seed)
    rows = []
    for engine, family in engines.items():
        for length in k:
            for metric in METRICS:
                lead = 0.5 * (metric == METRICS[0] and family == "link prediction")
                value = lead + round(random.random() / 2, 1) * 0.9
                seen = (
                    {"as_seen": value if weight == "traffic" else value / 2} if metric in METRICS[::2] else {}
                )
                rows.append({"engine": engine, "k": length, "metric": metric, "value": value, **seen})
    return {
        "format": 1,
        "version": "0.3.0",
        "command": f"itemgraph audit site{seed}.csv",
        "settings": {"source": [f"site{seed}.csv"], "weight": weight},
        "log": {"events": 1000 + seed, "items": 50, "files": [f"site{seed}.csv"]},
        "engines": {engine: {"family": family} for engine, family in engines.items()},
        "metrics": rows,
        "accuracy": {"split": "2024-01-01T00:00:00Z"},
    }


def night(number):
    """Of a growing folder, with lists that find fewer clicks each night."""
    audit = made_audit(number, FAMILIES | {"tuned": "own lists"})
    start = pd.Timestamp("2024-02-01", tz="UTC") + pd.Timedelta(days=number)
    end = (start + pd.Timedelta(hours=23)).isoformat()
    audit["settings"]["source"] = ["logs"]
    audit["log"] |= {
        "files": [f"logs/{day}.csv" for day in range(number + 1)],
        "first": "2024-01-01",
        "last": end,
    }
    audit["accuracy"] = {"split": start.isoformat(), "until": end}
    for row in audit["metrics"]:
        if row["engine"] == "tuned":
            row["value"] = 0.7 - number / 100
    return audit
