"""Write a simulated click log."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from itemgraph.api.provenance import recorded
from itemgraph.common.errors import ItemgraphError, in_units, named
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import RunOptions, SeedOptions, takes
from itemgraph.common.output import AnyPath, check_folder, nearest_existing, new_files
from itemgraph.common.progress import notes, stage
from itemgraph.common.workers import local_workers
from itemgraph.logs.schema.layouts import GROUND_TRUTH, SHOWN, SUMMARY
from itemgraph.simulation import registry
from itemgraph.simulation.loop import Audience
from itemgraph.simulation.options import SHOWN_PLACES, SIMULATE_OPTIONS, Model, SimulateOptions
from itemgraph.simulation.world import World
from itemgraph.simulation.writing import CATEGORIES, PAGE_VIEWS, write_log, write_shown

DISK_BYTES_A_CLICK = 45
BYTES_A_SHOWN_ITEM = 4


@dataclass(frozen=True)
class Simulation:
    """A log that was written. It serves as the path of its folder, so `audit` takes it as it is.

    Attributes:
        data: what simulation.json holds: the settings, and `clicks`, `recommended_share` and `mean_utility`.
    """

    folder: Path
    data: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Simulation of {self.data['clicks']:,} clicks in {self.folder}>"


@takes(*SIMULATE_OPTIONS)
def simulate(recommender: Any = None, *, out: AnyPath, **options: Any) -> Simulation:
    """Let simulated people follow a recommender, and write their clicks in the Outbrain layout.

    Args:
        recommender: "popularity" (the default), "mf", "content", "social", "random", "ideal", the name of
            an item-graph engine, or your own: a function from `Clicks` to scores, or a class with
            `fit(clicks)` and `scores(users)`.
        out: where to write page_views.csv, documents_categories.csv, ground_truth.parquet and
            simulation.json; and with `shown`, shown.parquet.
    """
    asked = SimulateOptions.among(options | {"recommender": recommender})
    seeded = SeedOptions.among(options)
    run = RunOptions.among(options)
    model = Model.among(options)
    recipe = registry.recipe_for(asked.recommender)
    workers = local_workers(run)
    for name in sorted({"scheduler", "temp_dir"} & run.changed().keys()):
        raise ItemgraphError(f"{named(name)} does not apply: one world runs in one machine's memory.")
    registry.refuse_unused_options(model, [recipe])
    turns = model.world.users * model.world.steps
    places = SHOWN_PLACES if asked.shown else 0
    shown_bytes = turns * places * BYTES_A_SHOWN_ITEM
    registry.refuse_too_large(registry.memory_needed(model, [recipe]) + shown_bytes, workers)
    files = [PAGE_VIEWS, CATEGORIES, GROUND_TRUTH, SUMMARY]
    folder = check_folder(out, [*files, SHOWN] if asked.shown else files)
    _refuse_full_disk(folder, turns * DISK_BYTES_A_CLICK + shown_bytes)
    chose_a_network = model.recommenders.network or model.recommenders.friends
    if recipe.name == "social" and model.friends and not chose_a_network:
        notes.info(
            f"In a world this large, each user follows the {model.friends} nearest (--network nearest)."
        )

    with stage("Simulating", turns, "clicks") as advance:
        world = World(model.world, seeded.seed)
        audience = Audience(world, model, recipe, workers, places).advance(report=advance)
    with new_files(folder, replacing=[SHOWN]) as drafts:
        sums = write_log(audience, drafts)
        if asked.shown:
            write_shown(audience, drafts)
        data = recorded(["simulate"], [asked, *model.groups(), seeded]) | {
            "clicks": int(sums["clicks"]),
            "recommended_share": sums["recommended"] / sums["clicks"] if sums["clicks"] else None,
            "mean_utility": sums["utility"] / model.world.users,
        }
        (drafts / SUMMARY).write_bytes(json.dumps(data, indent=1).encode() + b"\n")
    return Simulation(folder, data)


def _refuse_full_disk(folder: Path, needed: int) -> None:
    nearest = nearest_existing(folder)
    if needed > (free := shutil.disk_usage(nearest).free):
        raise ItemgraphError(
            f"This log needs about {in_units(needed)}, and "
            f"{path_without_people(nearest)} has {in_units(free)} free."
        )
