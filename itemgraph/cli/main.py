"""The `itemgraph` command, and the one place where exit statuses are decided."""

import atexit
import gc
import io
import os
import shlex
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from itertools import pairwise
from types import FrameType
from typing import Any

import click

from itemgraph import __version__
from itemgraph.common.errors import ItemgraphError
from itemgraph.common.hidden_folders import path_without_people
from itemgraph.common.options import as_flag, flag

COMMANDS = [
    "demo",
    "audit",
    "compare",
    "collate",
    "tune",
    "similar",
    "explain",
    "explore",
    "inspect",
    "build",
    "stats",
    "items",
    "export",
    "simulate",
    "experiment",
]

UNMET = 1
MISTAKE = 2
CRASHED = 70
INTERRUPTED = 130
PIPE_CLOSED = 141

REPEAT_SECONDS = 0.5
# Their values may look like a folder such as user=ann/, and would mean something else with a part hidden.
_TAKE_NO_PATH = ("--where", "--exclude", "--log-format")

_leaving = threading.Event()


class Commands(click.Group):
    """Each command is the `command` of the module of its name. It returns False if an aim is not met."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f"itemgraph.cli.{name}").command if name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from itemgraph.cli import terminal

        try:
            with terminal.listening():
                met = super().invoke(ctx)
        except BrokenPipeError:  # The reader has seen enough, as `head` does.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush would fail too.
            ctx.exit(PIPE_CLOSED)
        except ItemgraphError as error:
            terminal.note(f"Error: {error.spelled(as_flag)}")
            if error.answers:
                terminal.note(_with_answers(ctx.meta["typed"], error.answers))
            ctx.exit(MISTAKE)
        except OSError as error:
            terminal.note(f"Error: {error}")
            ctx.exit(MISTAKE)
        except MemoryError:
            terminal.note("Error: out of memory. Give a lower --memory, or use --min-views or --sample.")
            ctx.exit(MISTAKE)
        except KeyboardInterrupt:
            terminal.note("Interrupted.")
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception:  # Python would exit with 1, which here means that a rule is not met.
            terminal.note(traceback.format_exc())
            terminal.note("Error: itemgraph crashed. The fault is its own: please report the lines above.")
            ctx.exit(CRASHED)
        ctx.exit(UNMET if met is False else 0)


def _with_answers(typed: list[str], answers: list[tuple[str, str]]) -> str:
    """The command that was typed, with these options in place of any values that it gave them."""
    replaced = {flag(option) for option, _ in answers if option != "where"}
    mistaken = {("--item", value) for option, value in answers if option == "item_column"}
    typed = [part for word in typed for part in (word.split("=", 1) if word.startswith("--") else [word])]
    typed = ["--item-column" if pair in mistaken else pair[0] for pair in pairwise([*typed, ""])]
    kept = [
        path_without_people(word) if os.sep in word and before not in _TAKE_NO_PATH else word
        for before, word in pairwise(["", *typed])
        if before not in replaced and word not in replaced
    ]
    return " ".join([shlex.join(["itemgraph", *kept]), *(as_flag(*answer) for answer in answers)])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="itemgraph")
def cli() -> None:
    """Turn click logs into item graphs and see what a recommender would do to the people who follow it.

    A SOURCE is a log file, a folder or glob of them, - for standard input, a saved graph, an edge list,
    or a GraphML or GEXF file.
    """


def main() -> None:
    stop_on_signals()
    # Imports make many lasting objects, and searching them for garbage is a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Sources expand their own globs, and click would also expand those in the values of options.
    cli(prog_name="itemgraph", windows_expand_args=False)


def stop_on_signals() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) is not signal.SIG_IGN:  # As SIGHUP is under nohup.
            signal.signal(number, _leave)
    if os.name == "posix":
        signals_heard, signals_noted = os.pipe()
        os.set_blocking(signals_noted, False)
        signal.set_wakeup_fd(signals_noted, warn_on_full_buffer=False)
        sys.unraisablehook = _on_swallowed_error
        threading.Thread(target=_repeat_until_leaving, args=[signals_heard], daemon=True).start()


def _leave(number: int, frame: FrameType | None) -> None:
    _leaving.set()
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _repeat_until_leaving(signals_heard: int) -> None:
    """Python misses a signal that comes just before a read that waits, and drops one during a destructor."""
    (number,) = os.read(signals_heard, 1)
    while True:
        time.sleep(REPEAT_SECONDS)
        if not _leaving.is_set():
            signal.pthread_kill(threading.main_thread().ident or 0, number)


def _on_swallowed_error(error: Any) -> None:
    if error.exc_type in (KeyboardInterrupt, SystemExit):
        _leaving.clear()
    else:
        sys.__unraisablehook__(error)
