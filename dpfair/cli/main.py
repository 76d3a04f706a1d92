"""The ``dpfair`` command."""

import io
import os
import sys
from typing import Annotated

from dpfair import __version__
from dpfair.errors import DpfairError, explained


def _run() -> None:
    # Imported here, so that Ctrl-C during these slow imports also ends in a clear line.
    from typer import Context, Option, Typer

    from dpfair.cli import bench, guarantee, housekeeping, results, serve
    from dpfair.cli.options import with_option_sets

    app = Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )

    @app.callback(invoke_without_command=True)
    def dashboard(
        context: Context,
        port: Annotated[int, Option(min=1, max=65535, help="The dashboard's port.")] = 8501,
        host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
        read_only: Annotated[
            bool | None, Option(help="Refuse training, uploads and deletion; the default beyond loopback.")
        ] = None,
        version: Annotated[bool, Option("--version", help="Print the version.")] = False,
    ) -> None:
        """What does differential privacy cost, and who pays? With no command, opens the dashboard."""
        if version:
            print(__version__)
            sys.exit(0)
        if read_only is not None:
            os.environ["DPFAIR_READ_ONLY"] = str(int(read_only))
        if context.invoked_subcommand is None:
            serve.serve(host, port)

    commands = (results.train, results.study, results.evaluate, results.report)
    for command in (*commands, guarantee.budget, guarantee.audit, guarantee.export, bench.bench):
        app.command()(with_option_sets(command))
    app.add_typer(housekeeping.data, name="data")
    app.add_typer(housekeeping.cache, name="cache")
    app(prog_name="dpfair")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe's code page has no ε or δ, and may lack the letters of a group's name.
            stream.reconfigure(encoding=None if os.environ.get("PYTHONIOENCODING") else "utf-8", errors="replace")
    try:
        _run()
    except (DpfairError, OSError) as error:
        from dpfair.cli.output import warn

        warn(f"Error: {explained(error)}")
        sys.exit(2)
    except (KeyboardInterrupt, SystemExit) as ending:
        if getattr(ending, "code", 130) != 130:
            raise
        print("Stopped.", file=sys.stderr)
        sys.exit(130)
