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
