"""The errors that qdecide raises on purpose. Each message is one line that names the cause."""


class QdecideError(Exception):
    """A job could not be finished, for a reason that the message gives."""


class InputError(QdecideError, ValueError):
    """An argument or a file is not acceptable."""
