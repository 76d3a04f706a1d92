"""dpfair's version, and the oldest Python that it runs on.

make and pip run this file before anything is installed, so it imports nothing and is written for any Python.
"""

import sys

__version__ = "0.3.0"

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        "dpfair needs Python 3.11 or newer, and this is " + sys.version.split()[0] + ". "
        "Install it with a newer one, as in: make run PYTHON=python3.12"
    )
