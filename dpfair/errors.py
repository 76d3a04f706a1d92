"""Failures that a user can mend. Each message says what is wrong, with which value, and what to do."""


class DpfairError(Exception):
    """Shown as one message, never as a traceback; the command line exits with 2."""


class SettingError(DpfairError, ValueError):
    """A setting is out of range or cannot be reached."""


class DataError(DpfairError, ValueError):
    """A dataset is absent, unreadable, ambiguous or beyond the limits."""


class StoreError(DpfairError):
    """The cache cannot be read or written."""


class JobError(DpfairError):
    """Background work could not start or did not finish."""


def explained(error: DpfairError | OSError) -> str:
    """The message to show. An ``OSError``'s own text gives an error number and no remedy."""
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check that path and its permissions, then try again."
    return str(error)
