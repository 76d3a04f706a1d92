"""The entry point of the ``dpfair`` command, which turns errors and Ctrl-C into one line and an exit status."""

import gc
import io
import os
import sys

from dpfair.errors import DpfairError, message_for

_MISTAKE, _INTERRUPTED = 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's own 700, a sixth of the start goes into looking for garbage among modules that are there to stay."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe's code page has no ε or δ, and may lack the letters of a group's name.
            stream.reconfigure(encoding=None if os.environ.get("PYTHONIOENCODING") else "utf-8", errors="replace")
    try:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        from dpfair.cli import commands  # here, so that Ctrl-C during this slow import also ends in a clear line

        commands.application()(prog_name="dpfair")
    except (DpfairError, OSError) as error:
        from dpfair.cli import output

        output.inform(f"Error: {message_for(error)}")
        sys.exit(_MISTAKE)
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _INTERRUPTED:
            raise
        print("Stopped.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
