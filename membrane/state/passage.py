from membrane.state.base import Frozen, Text


class Passage(Frozen):
    """A piece of a document, short enough to show to a model."""

    source: Text
    text: Text
