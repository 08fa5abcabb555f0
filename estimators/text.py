"""A user's own text and values, made fit for a message."""


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 40 else f"{text[:37]}..."


def printable(text: str) -> str:
    """A user's text without what could steer a terminal, or could not be saved as UTF-8."""
    return "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in text)
