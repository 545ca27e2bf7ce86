"""A first audit and map, of a log that is made on the spot."""

from itemgraph.api.audit import audit
from itemgraph.api.explore import explore
from itemgraph.api.result import AuditResult
from itemgraph.api.simulate import simulate
from itemgraph.common.output import AnyPath, check_folder, new_files
from itemgraph.simulation.options import DEMO_FOLDER

RECOMMENDER = "content"
USERS = 600
STEPS = 30
NEW_ITEMS = 50
MAP_FILE = "map.html"


def demo(out: AnyPath = DEMO_FOLDER) -> AuditResult:
    """Simulate a click log, audit it, and write the report and the map.

    Args:
        out: the folder for report.html and map.html. The log goes in `out`/log.
    """
    folder = AuditResult.check(out)
    check_folder(folder, [MAP_FILE])
    log = simulate(RECOMMENDER, out=folder / "log", users=USERS, steps=STEPS, new_items=NEW_ITEMS)
    credit = f"simulated by {log.data['command']}"
    result = audit(log.folder, credit=credit)
    result.save(folder)
    page = explore(log.folder, credit=credit)
    with new_files(folder) as drafts:
        (drafts / MAP_FILE).write_bytes(page.html.encode())
    return result
