"""The one error that users are meant to see, and how its message names an option."""

import re
from collections.abc import Callable, Sequence

from rich.filesize import decimal

# Unicode keeps these noncharacters for a program's own use, so no file name or id is taken for an option.
_MENTION = re.compile("\ufdd0(\\w+)\ufdd1(.*?)\ufdd2", re.DOTALL)
_BEFORE_ANSWERS = "\nTo go on, add: "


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

    Attributes:
        message: the message with its options not yet spelled, to quote in another error.
    """

    def __init__(self, message: str) -> None:
        self.message = message
        super().__init__(self.spelled(_as_keyword))

    @property
    def options(self) -> list[str]:
        """The keywords that the message names."""
        return [mention[1] for mention in _MENTION.finditer(self.message)]

    @property
    def answers(self) -> list[tuple[str, str]]:
        """The options, with their values, that the message ends in if it is a question."""
        return _MENTION.findall(self.message.partition(_BEFORE_ANSWERS)[2])

    def spelled(self, spell: Callable[[str, str], str]) -> str:
        """The message, with `spell(option, value)` for each option that it names."""
        return _MENTION.sub(lambda mention: spell(mention[1], mention[2]), self.message)

    def renamed(self, option: str, name: str) -> "ItemgraphError":
        """This error, for a caller that takes the option by another name."""
        return ItemgraphError(self.spelled(lambda one, value: named(name if one == option else one, value)))


class Question(ItemgraphError):
    """The input can be read in several ways. The message ends in the options that give the likeliest.

    >>> print(Question("Are the rows in time order?", [("ordered", True)]))
    Are the rows in time order?
    To go on, add: ordered=True
    """

    def __init__(self, question: str, choices: Sequence[tuple[str, object]] = ()) -> None:
        self.question = question
        self.choices = list(choices)
        spelled = " ".join(named(option, value) for option, value in choices)
        super().__init__(question + _BEFORE_ANSWERS + spelled if choices else question)

    @classmethod
    def all_of(cls, questions: Sequence["Question"]) -> "Question":
        choices = [choice for one in questions for choice in one.choices]
        return cls("\n\n".join(one.question for one in questions), choices)


def _as_keyword(option: str, value: str) -> str:
    is_literal = re.fullmatch(r"|True|False|\d+(\.\d+)?", value)
    return f"{option}={value if is_literal else repr(value)}"


def in_units(size: float) -> str:
    """Bytes as messages give them.

    >>> in_units(88_631_000_000), in_units(2_500_000), in_units(900)
    ('88.6 GB', '2.5 MB', '900 bytes')
    """
    return decimal(int(size))
