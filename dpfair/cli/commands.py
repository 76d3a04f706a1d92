"""The list of commands, as one Typer application."""

import sys
from collections.abc import Callable, Mapping
from typing import Annotated

import typer

from dpfair.cli import bench, data_commands, guarantee_commands, result_commands, serve
from dpfair.cli.typer_adapter import with_flags
from dpfair.service import Workspace
from dpfair.version import __version__

_COMMANDS: dict[str, Callable[..., None]] = {
    "train": result_commands.train,
    "study": result_commands.study,
    "evaluate": result_commands.evaluate,
    "report": result_commands.report,
    "budget": guarantee_commands.budget,
    "audit": guarantee_commands.audit,
    "attack": guarantee_commands.attack,
    "export": guarantee_commands.export,
    "bench": bench.bench,
}
_DATA_COMMANDS: dict[str, Callable[..., None]] = {
    "list": data_commands.list_datasets,
    "fetch": data_commands.fetch,
    "delete": data_commands.delete,
}
_CACHE_COMMANDS: dict[str, Callable[..., None]] = {"list": data_commands.list_cache, "clear": data_commands.clear}


def application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(invoke_without_command=True)(_dpfair)
    _add(app, _COMMANDS)
    data = typer.Typer(help="List, download and delete datasets.", no_args_is_help=True)
    cache = typer.Typer(help="List and clear stored results.", no_args_is_help=True)
    app.add_typer(_add(data, _DATA_COMMANDS), name="data")
    app.add_typer(_add(cache, _CACHE_COMMANDS), name="cache")
    return app


def _add(app: typer.Typer, commands: Mapping[str, Callable[..., None]]) -> typer.Typer:
    for name, command in commands.items():
        app.command(name)(with_flags(command))
    return app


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
        serve.serve(Workspace.from_environment(read_only, host), host, port)
    else:
        context.obj = Workspace.from_environment(read_only)  # ``with_flags`` hands it to the command
