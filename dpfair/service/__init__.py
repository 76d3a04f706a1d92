"""The one way from a front (the dashboard, the command line, the API or the classifier) to data, jobs and results.

A front makes a ``Workspace`` and passes it to every function that touches the cache. It describes work by making a
job, which is only a value, and hands that over here too. Nothing here draws or prints.
"""

__all__ = ["READ_ONLY_VARIABLE", "Workspace", "is_loopback"]
