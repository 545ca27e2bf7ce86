"""What lies behind an engine's scores for one source: neighbours, users, terms or features."""

import numpy as np

from itemgraph.explanation.factors import factors_of
from itemgraph.explanation.items import ItemFacts
from itemgraph.explanation.overlap import overlap_of
from itemgraph.explanation.results import Grounds, Neighbour, ScorePart
from itemgraph.explanation.standing import Standing
from itemgraph.similarity.engines import ENGINES, Engine
from itemgraph.similarity.engines.declaration import Basis
from itemgraph.similarity.engines.learned import model_of
from itemgraph.similarity.evidence import RULE_UNIT, Evidence
from itemgraph.similarity.half_life import half_life_in_words
from itemgraph.similarity.learned import features

MOST_NEIGHBOURS = 5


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
