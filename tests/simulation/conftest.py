import pytest

from itemgraph.common.workers import Workers
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import Model
from itemgraph.simulation.registry import recipe_for
from itemgraph.simulation.world import World


@pytest.fixture
def audience():
    """A small audience that has not yet lived a step."""

    def audience(recommender, seed=0, threads=1, **options):
        model = Model.among({"users": 30, "steps": 24, "new_items": 5, "start_up": 6} | options)
        return Audience(World(model.world, seed), model, recipe_for(recommender), Workers(threads, 2**30))

    return audience
