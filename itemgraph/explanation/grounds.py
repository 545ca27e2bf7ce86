"""What lies behind an engine's scores for one source: neighbours, users, terms or features."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from itemgraph.explanation.overlap import overlap_of
from itemgraph.explanation.results import Factor, Grounds, Neighbour, ScorePart
from itemgraph.explanation.standing import ItemFacts, Standing
from itemgraph.similarity.candidates import CandidateFinder
from itemgraph.similarity.engines import ENGINES, Engine
from itemgraph.similarity.engines.baselines import half_life_in_words
from itemgraph.similarity.engines.declaration import Basis
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.evidence import RULE_UNIT, Evidence
from itemgraph.similarity.learned import features
from itemgraph.similarity.learned.model import LearnedModel

MOST_NEIGHBOURS = 5

# The features of these topics overlap, so one's weight may be negative only to offset another's.
LINK_TOPICS = (features.TRANSITIONS, features.RETURNS, features.VISITS, features.WALKS, features.TOGETHER)
LINKS = "clicks and paths between the two"


def scoring_engine(engine: Engine) -> Engine:
    """This fitted engine; or `blend`, if it fell back on that."""
    fell_back = _is(engine, "learned") and model_of(engine) is None
    return ENGINES["blend"] if fell_back else engine


def grounds_for(standing: Standing, targets: np.ndarray, facts: ItemFacts) -> list[Grounds]:
    """For each of these known targets."""
    engine = scoring_engine(standing.recommender.setting.engine)
    if model := model_of(engine):
        return [Grounds(factors=factors) for factors in factors_of(model, standing, targets)]
    nodes = standing.inventory.nodes
    scored = targets[(targets < nodes) & (standing.source < nodes)]
    found = dict(zip(scored, _of_nodes(engine, standing, scored, facts), strict=True)) if len(scored) else {}
    return [found.get(target, Grounds()) for target in targets]


def _of_nodes(engine: Engine, standing: Standing, targets: np.ndarray, facts: ItemFacts) -> list[Grounds]:
    evidence = standing.recommender.constraints.evidence
    source = standing.source
    if _is(engine, "blend"):
        return [Grounds(parts=_blend_parts(engine, standing, target)) for target in targets]
    if _is(engine, "sequential_rules"):
        return [Grounds(parts=_rule_parts(evidence, source, target)) for target in targets]
    if _is(engine, "markov"):
        return [Grounds(out_of=int(evidence.graph.moves[[source]].sum()))] * len(targets)
    if engine.basis is Basis.TREND:
        half_life = half_life_in_words(engine.parameters["half_life"], evidence)
        return [Grounds(half_life=half_life)] * len(targets)
    if _is(engine, "most_popular"):
        return [Grounds(counts="views")] * len(targets)
    if _is(engine, "preferential_attachment"):
        return [Grounds(counts="neighbours")] * len(targets)
    if engine.basis is Basis.OTHER:
        return [Grounds()] * len(targets)

    overlap = overlap_of(engine, evidence, np.full(len(targets), source), targets, MOST_NEIGHBOURS)
    if overlap.basis is Basis.USERS:
        return [Grounds(shared_users=int(shared)) for shared in overlap.shared]
    found = []
    for shared, carriers, shares in zip(overlap.shared, overlap.carriers, overlap.shares, strict=True):
        neighbours = [
            Neighbour(facts.of_number(carrier), float(share))
            for carrier, share in zip(carriers[:shared], shares[:shared], strict=True)
        ]
        found.append(Grounds(shared_neighbours=int(shared), neighbours=neighbours))
    return found


def _is(engine: Engine, name: str) -> bool:
    """Whether it is ours of that name. A user's function may have the name too."""
    return engine.build is ENGINES[name].build


def _rule_parts(evidence: Evidence, source: int, target: int) -> list[ScorePart]:
    straight = evidence.graph.moves[source, target]
    later = evidence.rules[source, target] / RULE_UNIT - straight
    return _parts({features.TRANSITIONS: straight, "views 2 to 10 steps later in a visit": later})


def _blend_parts(engine: Engine, standing: Standing, target: int) -> list[ScorePart]:
    evidence = standing.recommender.constraints.evidence
    source = standing.source
    moves = evidence.graph.moves
    weights = engine.parameters
    # The product's first terms, one for each node, are the walks through it.
    nodes = len(evidence.graph)
    first_steps = standing.scorer.left[[source]][:, :nodes]
    walks = first_steps @ standing.scorer.right[:, [target]][:nodes]
    later = weights["rules"] * evidence.rules[source, target]
    earlier = weights["reversed_rules"] * evidence.rules[target, source]
    return _parts(
        {
            features.TRANSITIONS: moves[source, target],
            features.RETURNS: weights["reversed_moves"] * moves[target, source],
            features.VISITS: (later + earlier) / RULE_UNIT,
            features.WALKS: walks.sum(),
        }
    )


def _parts(terms: dict[str, float]) -> list[ScorePart]:
    """The terms that add anything, the largest first."""
    total = sum(terms.values())
    parts = [ScorePart(name, float(term / total)) for name, term in terms.items() if term > 0]
    return sorted(parts, key=lambda part: -part.share)


def factors_of(model: LearnedModel, standing: Standing, targets: np.ndarray) -> list[list[Factor] | None]:
    """For each target that the model scored, its factors, the furthest from 1 first."""
    candidates = np.flatnonzero(standing.scores)
    scored_by_trend = standing.source >= standing.inventory.nodes and not model.knows_new_sources
    if scored_by_trend or not np.isin(targets, candidates).any():
        return [None] * len(targets)
    constraints = standing.recommender.constraints
    # The engine's plain lists know nothing of the items and categories that the rules add.
    inventory = constraints.inventory if standing.recommender.is_full else constraints.evidence.inventory
    signals = model.signals(constraints.evidence, inventory)

    size = len(signals.inventory)
    cells = (np.full(len(candidates), standing.source), candidates)
    wanted = sparse.csr_array((np.ones(len(candidates)), cells), (size, size))
    allowed = np.isin(np.arange(size), candidates)
    finder = CandidateFinder(signals.inventory, signals.activity.trend, 1, allowed, wanted=wanted)
    pairs = signals.candidates(finder, np.array([standing.source]))

    logits: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(candidates)))
    for name, topic, values in signals.features(pairs):
        logits[LINKS if topic in LINK_TOPICS else topic] += model.weights[name] * values
    # A topic on which all candidates are alike, such as the source itself, favours none of them.
    centred = {topic: values - values.mean() for topic, values in logits.items() if np.ptp(values) > 0}

    found = {}
    for pair, target in enumerate(pairs.target):
        topics = sorted(centred, key=lambda topic: -abs(centred[topic][pair]))
        found[target] = [Factor(topic, float(np.exp(centred[topic][pair]))) for topic in topics]
    return [found.get(target) for target in targets]
