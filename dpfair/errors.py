"""The errors that a user can mend. Each message says what is wrong, with which value, and what to do."""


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

    def __init__(self, problem: str = "", *, remedy: str = "", remedy_on_page: str = "") -> None:
        """Give ``remedy`` apart from the problem where it names a flag or a command, and so a page needs its own."""
        super().__init__(f"{problem} {remedy}".strip())
        self._on_page = f"{problem} {remedy_on_page or remedy}".strip()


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
    if isinstance(error, DpfairError) and on_page:
        return error._on_page
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check that path and its permissions, then try again."
    return str(error)
