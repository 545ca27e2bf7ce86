"""The one error that users are meant to see, and how its message names an option."""

import re
from collections.abc import Callable

from rich.filesize import decimal

from itemgraph.common.hidden_folders import without_people

# Unicode keeps these noncharacters for a program's own use, so no file name or id is taken for an option.
_MENTION = re.compile("\ufdd0(\\w+)\ufdd1(.*?)\ufdd2", re.DOTALL)


def named(option: str, value: object = "") -> str:
    """An option, and perhaps its value, as part of an error's message. `True` stands for a switch."""
    return f"\ufdd0{option}\ufdd1{value}\ufdd2"


class ItemgraphError(ValueError):
    """A mistake in the input or the options. The message names the cause and the way out.

    >>> error = ItemgraphError(f"Lower {named('k')}, or give {named('session_gap', '30m')}.")
    >>> print(error)
    Lower k=, or give session_gap='30m'.
    >>> error.options
    ['k', 'session_gap']
    """

    def __init__(self, message: str) -> None:
        super().__init__(without_people(message))

    @property
    def message(self) -> str:
        """The message with its options not yet spelled, to quote in another error."""
        return super().__str__()

    @property
    def options(self) -> list[str]:
        """The keywords that the message names."""
        return [mention[1] for mention in _MENTION.finditer(self.message)]

    def spelled(self, spell: Callable[[str, str], str]) -> str:
        """The message, with `spell(option, value)` for each option that it names."""
        return _MENTION.sub(lambda mention: spell(mention[1], mention[2]), self.message)

    def renamed(self, option: str, name: str) -> "ItemgraphError":
        """This error, for a caller that takes the option by another name."""
        return ItemgraphError(self.spelled(lambda one, value: named(name if one == option else one, value)))

    def __str__(self) -> str:
        return self.spelled(_as_keyword)


def _as_keyword(option: str, value: str) -> str:
    is_literal = re.fullmatch(r"|True|False|\d+(\.\d+)?", value)
    return f"{option}={value if is_literal else repr(value)}"


def in_units(size: float) -> str:
    """Bytes as messages give them.

    >>> in_units(88_631_000_000), in_units(2_500_000), in_units(900)
    ('88.6 GB', '2.5 MB', '900 bytes')
    """
    return decimal(int(size))
