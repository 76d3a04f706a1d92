"""The errors that a user can mend. Each message says what is wrong, with which value, and what to do."""

from collections.abc import Mapping
from enum import Enum, auto


class Front(Enum):
    """Where a message is read, which decides whether it offers a flag, a keyword or a control."""

    COMMAND = auto()
    PYTHON = auto()
    PAGE = auto()


class DpfairError(Exception):
    """A mistake or an obstacle that the user can mend. Every error that dpfair raises on purpose is one of these.

    The dashboard shows it as one message, and the command line prints it and exits with 2.

    Examples
    --------
    >>> import dpfair
    >>> try:
    ...     dpfair.train("adult", epsilon=-1)
    ... except dpfair.DpfairError as error:
    ...     print(error)
    The budget ε must be a number from 0.01 to 1000; got -1.
    """

    def __init__(self, problem: str = "", remedy: Mapping[Front, str] | None = None) -> None:
        """Give ``remedy`` apart from the problem where it differs by front. One that is left out is the command's."""
        remedy = remedy or {}
        self.problem = problem
        self.messages = {
            front: f"{problem} {remedy.get(front, remedy.get(Front.COMMAND, ''))}".strip() for front in Front
        }
        super().__init__(self.messages[Front.PYTHON])


class SettingError(DpfairError, ValueError):
    """A setting is out of range or cannot be reached."""


class DataError(DpfairError, ValueError):
    """A dataset is absent, unreadable, ambiguous or beyond the limits."""


class ArgumentError(DpfairError, TypeError):
    """A Python function was given an unknown keyword, or the wrong kind of thing."""


class StoreError(DpfairError):
    """The cache cannot be read or written."""


class ReadOnlyError(StoreError):
    """An action, such as "training", would change a cache that is read-only."""

    def __init__(self, action: str) -> None:
        super().__init__(f"This dpfair is read-only, so {action} is switched off.")


class JobError(DpfairError):
    """Background work could not start or did not finish."""


def message_for(error: DpfairError | OSError, on_page: bool = False) -> str:
    """Return the message to show. An ``OSError`` is reworded, since its own text gives a number and no remedy."""
    if isinstance(error, DpfairError):
        return error.messages[Front.PAGE if on_page else Front.COMMAND]
    if error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check that path and its permissions, then try again."
    return str(error)
