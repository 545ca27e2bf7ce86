"""The one error that users are meant to see."""


class ItemgraphError(ValueError):
    """A mistake in the input or the options. The message names the cause and the way out."""


def in_units(size: float) -> str:
    """Bytes as messages give them.

    >>> in_units(88_631_000_000), in_units(2_500_000), in_units(900)
    ('88.6 GB', '2.5 MB', '0.9 kB')
    """
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:,.1f} {unit}"
