"""The `simulate` command."""

from typing import Any

import click

from itemgraph.cli.options import Command, as_json, options_of
from itemgraph.simulation.options import SIMULATE_OPTIONS


@click.command("simulate", cls=Command, most_needed=["recommender", "users", "steps"])
@click.option("--out", required=True, type=click.Path(), metavar="DIR", help="Where to write the log.")
@as_json
@options_of(*SIMULATE_OPTIONS)
def command(out: str, as_json: bool, **options: Any) -> None:
    """Write the log of simulated people who follow a recommender.

    The folder is in the Outbrain layout, so `itemgraph audit DIR` reads it as it is. Its ground_truth.parquet
    adds each click's position in the list, whether it was recommended, and its true utility.
    With --shown, `itemgraph audit DIR --shown DIR/shown.parquet` audits the recommender itself.
    One world runs in one machine's memory, so --scheduler and --temp-dir do not apply.
    """
    from itemgraph.api.simulate import simulate
    from itemgraph.cli import terminal

    data = simulate(out=out, **options).data
    if as_json:
        terminal.print_json(data)
        return
    terminal.say(f"Wrote {data['clicks']:,} clicks of {options['users']:,} users to {out}")
    if data["clicks"]:
        terminal.say(
            f"{data['recommended_share']:.0%} were on recommended items. "
            f"A user gained {data['mean_utility']:.2f} in utility, on average."
        )
