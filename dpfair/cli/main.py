"""The entry point of the ``dpfair`` command, which turns errors and Ctrl-C into one line and an exit status."""

import gc
import io
import os
import sys

from dpfair.errors import DpfairError, message_for

_MISTAKE, _INTERRUPTED = 2, 130


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe's code page has no ε or δ, and may lack the letters of a group's name.
            stream.reconfigure(encoding=None if os.environ.get("PYTHONIOENCODING") else "utf-8", errors="replace")
    try:
        gc.disable()  # a sixth of the start would go into looking for garbage among modules that are there to stay
        from dpfair.cli import commands  # here, so that Ctrl-C during this slow import also ends in a clear line

        gc.enable()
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
