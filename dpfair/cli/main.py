"""The ``dpfair`` command: its list of commands, and how errors and Ctrl-C become one line and an exit status."""

import gc
import io
import os
import sys
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Annotated

import typer

from dpfair.errors import DpfairError, message_for
from dpfair.version import __version__

_MISTAKE, _INTERRUPTED = 2, 130
_COMMANDS = {
    "train": ("experiments.train", "Show one setting's metrics for each group."),
    "study": ("experiments.study", "Compare the best networks with and without privacy."),
    "choose": ("experiments.choose", "Find the strongest privacy within your limits."),
    "evaluate": ("experiments.evaluate", "Measure your own scores or decisions."),
    "report": ("experiments.report", "Write a report for a committee to sign."),
    "budget": ("commands.budget", "Turn noise into ε, or ε into noise."),
    "audit": ("experiments.audit", "Test the guarantee of the training steps."),
    "attack": ("experiments.attack", "See which groups a model gives away."),
    "export": ("release.export", "Train a model to release, and write it with its card."),
    "ledger": ("release.ledger", "Add up the ε of all exports of some rows."),
    "check": ("release.check", "Run an exported model on new rows, and hold it against your limits."),
    "bench": ("commands.bench", "Time the engine against Opacus."),
    "data list": ("commands.list_datasets", "List every dataset."),
    "data fetch": ("commands.fetch", "Download built-in datasets."),
    "data delete": ("commands.delete", "Remove one of your own datasets."),
    "cache list": ("commands.list_cache", "List what is stored."),
    "cache clear": ("commands.clear", "Remove local results."),
}
"""Each command's function in this package, and its line in ``--help``."""
_GROUPS = {"data": "List, download and delete datasets.", "cache": "List and clear stored results."}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe's code page has no ε or δ, and may lack the letters of a group's name.
            stream.reconfigure(encoding=None if os.environ.get("PYTHONIOENCODING") else "utf-8", errors="replace")
    try:
        gc.disable()  # a sixth of the start would go into looking for garbage among modules that are there to stay
        app = _application(sys.argv[1:])
        gc.freeze()
        gc.enable()
        app(prog_name="dpfair")
    except (DpfairError, OSError) as error:
        from dpfair.cli import output

        output.inform(f"Error: {message_for(error)}")
        sys.exit(_MISTAKE)
    except (KeyboardInterrupt, SystemExit) as ending:
        if isinstance(ending, SystemExit) and ending.code != _INTERRUPTED:
            raise
        print("Stopped.", file=sys.stderr)
        sys.exit(_INTERRUPTED)


def _application(arguments: Collection[str]) -> typer.Typer:
    """Return the commands. Loading one takes a second, so those that the arguments do not name are only listed."""
    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(invoke_without_command=True)(_dpfair)
    groups = {"": app} | {name: typer.Typer(help=words, no_args_is_help=True) for name, words in _GROUPS.items()}
    for words, (function, summary) in _COMMANDS.items():
        group, _, name = words.rpartition(" ")
        groups[group].command(name, short_help=summary)(_loaded(function) if name in arguments else lambda: None)
    for name in _GROUPS:
        app.add_typer(groups[name], name=name)
    return app


def _loaded(function: str) -> Callable[..., None]:
    from dpfair.cli.flags import with_flags

    module, name = function.split(".")
    return with_flags(getattr(import_module(f"dpfair.cli.{module}"), name))


def _dpfair(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The dashboard's port.")] = 8501,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    read_only: Annotated[
        bool | None, typer.Option(help="Refuse training, uploads and deletion; the default beyond loopback.")
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """What does differential privacy cost, and who pays? With no command, opens the dashboard."""
    if version:
        print(__version__)
        sys.exit(0)
    if context.invoked_subcommand is None:
        gc.disable()
        from dpfair.cli.dashboard import serve

        serve(read_only, host, port)
    else:
        from dpfair.workspace import Workspace

        context.obj = Workspace.from_environment(read_only)  # ``with_flags`` hands it to the command
