"""Options are declared once, as dataclass fields, and serve the command line and the API alike."""

import datetime
import difflib
import functools
import inspect
import math
import numbers
import os
import re
import shlex
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, Self, TypeVar, cast, get_args

from itemgraph.common.errors import ItemgraphError, named
from itemgraph.common.hidden_folders import path_without_people

_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
}

Function = TypeVar("Function", bound=Callable[..., Any])

_WIDTH = 100
_TYPE_OF_METAVAR = {
    "FILE": "path or table",
    "DIR": "path",
    "DURATION": "str or timedelta",
    "TIME": "str or datetime",
}


@dataclass(frozen=True)
class Option:
    """What an option takes. `kind` is bool, int, float, str or PathLike; the last two admit any object.

    Several values are either `many`, with the flag repeated, or `with_commas` between them.
    """

    kind: type
    help: str
    choices: Sequence[str] = ()
    low: float = -math.inf
    high: float = math.inf
    many: bool = False
    with_commas: bool = False
    metavar: str | None = None

    def checked(self, name: str, value: Any) -> Any:
        if not self.many:
            return None if value is None else self._checked_one(name, value)
        if value is None:
            return ()
        is_table = isinstance(value, Mapping) or hasattr(value, "columns")
        is_one = is_table or isinstance(value, str) or not isinstance(value, Iterable)
        values = [value] if is_one else value
        return tuple(self._checked_one(name, one) for one in values)

    def recorded(self, value: Any) -> Any:
        if self.with_commas and isinstance(value, Iterable) and not isinstance(value, str):
            return ",".join(map(str, value))
        return plain_paths(value) if self.kind is os.PathLike else plain(value)

    def _checked_one(self, name: str, value: Any) -> Any:
        if self.choices and value not in self.choices:
            raise unknown(named(name), value, self.choices)
        if self.kind not in _ACCEPTED:
            return value
        accepted, wanted = _ACCEPTED[self.kind]
        if not isinstance(value, accepted) or not math.isfinite(value):
            raise ItemgraphError(f"{named(name)} takes {wanted}, not {value!r}.")
        if value < self.low:
            raise ItemgraphError(f"{named(name)} must be at least {self.low:,}, not {value}.")
        if value > self.high:
            raise ItemgraphError(f"{named(name)} must be at most {self.high:,}, not {value}.")
        return self.kind(value)


def option(default: Any, kind: type, help: str, **limits: Any) -> Any:
    """Declare a field of an `Options` class."""
    return field(default=default, metadata={"option": Option(kind, help, **limits)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, checked when made."""

    heading: ClassVar[str] = "More options"

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = getattr(self, entry.name)
            value = entry.default if value is None else value
            object.__setattr__(self, entry.name, entry.metadata["option"].checked(entry.name, value))

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """This group, from keywords that may hold other groups' too."""
        return cls(**{entry.name: keywords[entry.name] for entry in fields(cls) if entry.name in keywords})

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            entry.name: getattr(self, entry.name)
            for entry in fields(self)
            if plain(getattr(self, entry.name)) != plain(entry.default)
        }

    def settings(self) -> dict[str, Any]:
        """Every option, as JSON can hold it."""
        options = {entry.name: entry.metadata["option"] for entry in fields(self)}
        return {name: option.recorded(getattr(self, name)) for name, option in options.items()}

    def changed_settings(self) -> dict[str, Any]:
        """The `settings` that differ from their defaults."""
        settings = self.settings()
        return {name: settings[name] for name in self.changed()}


def unknown(what: str, value: object, known: Sequence[str]) -> ItemgraphError:
    close = difflib.get_close_matches(str(value), known, n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    return ItemgraphError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(known)}.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flag(option: str, value: str) -> str:
    """An option that an error names, as it is typed on the command line.

    >>> as_flag("k", ""), as_flag("ordered", "True"), as_flag("time_format", "%d %m")
    ('--k', '--ordered', "--time-format '%d %m'")
    """
    if value == "False":
        return flag(f"no_{option}")
    return flag(option) if value in ("", "True") else f"{flag(option)} {shlex.quote(value)}"


def name_of(value: Any) -> str:
    """What to call a user's function, class or object."""
    return getattr(value, "__name__", type(value).__name__).strip("<>")


def plain(value: Any) -> Any:
    """A setting for JSON. Tables and functions, which no command line can name, leave a placeholder."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, tuple | list):
        return [plain(one) for one in value]
    if getattr(value, "ndim", None) == 0:  # A numpy number, date or duration.
        return str(value) if value.dtype.kind in "mM" else value.item()
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():f}".removesuffix(".000000") + "s"
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return f"<{name_of(value)}>"


def plain_paths(value: Any) -> Any:
    """`plain` for a setting that names files, whose folders may name a person."""
    value = plain(value)
    if isinstance(value, list):
        return [plain_paths(one) for one in value]
    return path_without_people(value) if isinstance(value, str) else value


def command_line(words: Sequence[str], settings: Mapping[str, Any]) -> str:
    """The shell command that gives these settings, which differ from their defaults.

    >>> command_line(["audit", "my log.csv"], {"k": [1, 5], "ordered": True, "user": None})
    "itemgraph audit 'my log.csv' --k 1 --k 5 --ordered"
    """
    line = ["itemgraph", *words]
    for name, setting in settings.items():
        value = plain(setting)
        for one in value if isinstance(value, list) else [value]:
            if one is True:
                line.append(flag(name))
            elif one is False:
                line.append(flag(f"no_{name}"))
            elif one is not None:
                line += [flag(name), str(one)]
    return shlex.join(line)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """Where the work runs. None of these changes a graph or a list."""

    heading = "Resources"

    threads: int | None = option(None, int, "Threads to use.  [default: every core]", low=1, high=1024)
    memory: str | int | None = option(
        None, str, "The memory budget, such as 8GB.  [default: half of what is free]", metavar="SIZE"
    )
    temp_dir: str | os.PathLike[str] | None = option(
        None, os.PathLike, "Where to spill what does not fit in memory.", metavar="DIR"
    )
    scheduler: Any = option(None, str, "Run on the Dask cluster at this address.", metavar="ADDRESS")


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Options):
    seed: int = option(0, int, "Fixes every random choice.", low=0, high=2**63 - 1)


def takes(*groups: type[Options]) -> Callable[[Function], Function]:
    """Let a function's `**options` be the options of these groups, and nothing else.

    `help()` then lists each with its type, default and meaning.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.kind is not one.VAR_KEYWORD]
        declared = {
            field.name: field
            for group in groups
            for field in fields(group)
            if field.name not in signature.parameters
        }
        known = [*(parameter.name for parameter in own), *declared]

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords:
                if name not in known:
                    raise unknown("option", name, known)
            return function(*arguments, **keywords)

        keywords = [_parameter(field) for field in declared.values()]
        vars(checked)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        meanings = "\n".join(_meaning(field) for field in declared.values())
        checked.__doc__ = f"{inspect.getdoc(function)}\n\nKeyword Args:\n{meanings}"
        return cast(Function, checked)

    return decorate


def _parameter(field: Field[Any]) -> inspect.Parameter:
    accepted: Any = field.type
    if field.metadata["option"].many:
        one: Any = get_args(accepted)[0]
        accepted = Any if one is Any else one | Iterable[one]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=accepted
    )


def _meaning(field: Field[Any]) -> str:
    """An option's help, in Python's terms."""
    option: Option = field.metadata["option"]
    text, _, default = option.help.partition("[default: ")
    default = default.removesuffix("]") or repr(field.default)
    text = text.replace(" May be repeated.", "").strip()
    line = f"{field.name} ({_type_in_words(option)}): {text} Default: {default}."
    line = re.sub(r"--([a-z][a-z-]*)", lambda flag: f"`{flag[1].replace('-', '_')}`", line)
    return textwrap.fill(line, _WIDTH, initial_indent=4 * " ", subsequent_indent=8 * " ")


def _type_in_words(option: Option) -> str:
    if option.choices and not option.metavar:
        words = " or ".join(map(repr, option.choices))
    else:
        plain = "path" if option.kind is os.PathLike else option.kind.__name__
        words = _TYPE_OF_METAVAR.get(option.metavar or "", plain)
    return f"{words}, or several" if option.many else words
