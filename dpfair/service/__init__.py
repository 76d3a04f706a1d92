"""The one way from a front (the dashboard, the command line, the API or the classifier) to data, jobs and results.

A front makes a ``Workspace`` and passes it to these functions. Nothing here draws or prints.
"""

from dpfair.store.workspace import READ_ONLY_VARIABLE, Workspace, is_loopback

__all__ = ["READ_ONLY_VARIABLE", "Workspace", "is_loopback"]
