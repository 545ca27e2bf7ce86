"""How often lists made elsewhere are found to have seen the tested clicks: when they have, and when not.

On each log, every engine's lists are made from the whole log and from its past alone. Two more kinds never
see a click: items with like ids and categories, and on made logs the very links that readers follow.

    python benchmarks/hindsight.py [LOG...]
"""

import sys

import numpy as np
import pandas as pd
from scipy import sparse

from itemgraph.api.sources import opened
from itemgraph.evaluation.backtest import Backtest
from itemgraph.evaluation.hindsight import has_hindsight
from itemgraph.similarity.engines import ENGINES
from itemgraph.similarity.lists import Lists
from itemgraph.similarity.ranking import Ranker

K = 10
MADE_LOGS = 200
TRIED = ("markov", "sequential_rules", "blend", "user_item_cosine", "rp3beta", "adamic_adar", "cosine")


def alike_in_content(graph):
    """For each item, those that share most of its categories and of the three-letter runs in its id."""
    words = [
        [*categories, *(item[start : start + 3] for start in range(len(item) - 2))]
        for item, categories in zip(map(str, graph.ids), graph.categories.by_item(), strict=True)
    ]
    cells = pd.Series(words).explode().dropna()
    has_word = sparse.csr_array((np.ones(len(cells)), (cells.index, pd.factorize(cells)[0])))
    has_word.resize(len(graph), has_word.shape[1])
    likeness = ((has_word / has_word.sum(axis=0)) @ has_word.T).toarray()
    np.fill_diagonal(likeness, -1)
    targets = np.argsort(-likeness, axis=1, kind="stable")[:, :K]
    return Lists(np.arange(len(graph)), targets, np.zeros(targets.shape))


def on_a_log(source, **options):
    with opened(source, options, "This benchmark") as evidence:
        test = Backtest.of(evidence, "never")

        def verdict(lists):
            hit_rate = np.mean(test.clicks.ranks(evidence.graph, lists) > 0)
            return f"{hit_rate:.3f} {'found' if has_hindsight(lists, evidence, test.split) else '-':5}"

        def made_from(known, engine):
            (lists,) = Ranker(known, K).each([ENGINES[engine]])
            return Lists.from_frame(lists.frame(known.graph), evidence.graph, K)

        print(f"{source}\n{'hit rate, hindsight':20} {'from the past':14} from the whole log")
        for engine in TRIED:
            fair = verdict(made_from(test.past, engine))
            print(f"{engine:20} {fair:14} {verdict(made_from(evidence, engine))}")
        print(f"{'content':20} {verdict(alike_in_content(evidence.graph))}")


def is_a_live_box_accused(rng):
    """Readers click nothing but a box of links. Late in the log, up to two robots visit pages in turn."""
    items = int(rng.choice([300, 3000]))
    links = rng.integers(items, size=(items, rng.choice([1, 3, K])))
    users = int(items * rng.choice([0.3, 1, 3]))
    trails = [(items * rng.random(users) ** rng.choice([1, 3])).astype(int)]
    for _ in range(rng.choice([1, 4])):
        trails.append(links[trails[-1], rng.integers(links.shape[1], size=users)])
    log = pd.DataFrame({"user": np.arange(users).repeat(len(trails)), "item": np.ravel(trails, order="F")})
    crawled = np.arange(min(items, len(log) // 10))
    for robot in range(rng.integers(3)):
        log = pd.concat([log, pd.DataFrame({"user": users + robot, "item": rng.permutation(crawled)})])
    box = pd.DataFrame({"source": np.arange(items).repeat(links.shape[1]), "target": links.ravel()})
    with opened(log.assign(time=np.arange(len(log))), {"max_events": 10**6}, "This benchmark") as evidence:
        split = evidence.log.moment(0.8, evidence.workers)
        return has_hindsight(Lists.from_frame(box, evidence.graph, K), evidence, split)


def main(sources):
    for source in sources:
        on_a_log(source, **({"user": "personId", "item": "contentId"} if "deskdrop" in source else {}))
    rng = np.random.default_rng(2)
    accused = sum(is_a_live_box_accused(rng) for _ in range(MADE_LOGS))
    print(f"The links that readers follow: found in {accused} of {MADE_LOGS} made logs")


if __name__ == "__main__":
    main(sys.argv[1:])
