"""Command-line options, made from the declarations that the API also uses."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import click

from itemgraph.common.errors import ItemgraphError
from itemgraph.common.options import Options, flag

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FIRST_HEADING = "Most needed"
# What it most often takes to read a log.
READING = ("categories", "user", "item", "time")

sources = click.argument("source", nargs=-1, required=True, metavar="SOURCE...")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class GroupedOption(click.Option):
    """An option that `--help` lists under its group's heading."""

    def __init__(self, *args: Any, heading: str, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.heading = heading


class Command(click.Command):
    """Its `--help` leads with its own options, such as --out, and then those named as `most_needed`."""

    def __init__(self, *args: Any, most_needed: Sequence[str] = (), **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.most_needed = most_needed

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would keep the last of an option given twice, and drop the first without a word."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for one in given:
            if isinstance(one, click.Option) and not (one.multiple or one.is_flag) and given.count(one) > 1:
                raise click.UsageError(f"{one.opts[0]} can be given only once.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {one.name: one for one in self.get_params(ctx) if isinstance(one, click.Option)}
        own = [one.name for one in self.params if type(one) is click.Option]
        sections = {FIRST_HEADING: [options.pop(name) for name in [*own, *self.most_needed]]}
        for option in options.values():
            sections.setdefault(getattr(option, "heading", Options.heading), []).append(option)
        for heading, members in sections.items():
            with formatter.section(heading):
                formatter.write_dl([record for one in members if (record := one.get_help_record(ctx))])


@contextmanager
def item_as_an_id() -> Iterator[None]:
    """For a command whose --item names an item: errors call the column's option --item-column."""
    try:
        yield
    except ItemgraphError as error:
        message = error.renamed("item", "item_column").message
        if "not in the graph" in message:
            message += " To name a column, use --item-column."
        raise ItemgraphError(message) from None


def options_of(*groups: type[Options], renamed: Mapping[str, str] | None = None) -> Decorator:
    """Give a command every option of these groups. It receives them under the API's keywords."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for group in reversed(groups):
            for entry in reversed(fields(group)):
                declared = entry.metadata["option"]
                name = (renamed or {}).get(entry.name, flag(entry.name))
                if declared.kind is bool and entry.default is None:
                    name += "/" + flag(f"no_{entry.name}")
                command = click.option(
                    name,
                    entry.name,
                    cls=GroupedOption,
                    heading=group.heading,
                    type=click.Path() if declared.kind is os.PathLike else declared.kind,
                    is_flag=declared.kind is bool,
                    multiple=declared.many,
                    default=entry.default,
                    show_default=bool(entry.default) or entry.name == "seed",
                    metavar=declared.metavar or "|".join(declared.choices) or None,
                    help=declared.help,
                )(command)
        return command

    return decorate
