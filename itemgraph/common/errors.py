"""The one error that users are meant to see."""


class ItemgraphError(ValueError):
    """A mistake in the input or the options. The message names the cause and the way out."""
