"""The entry point of the `gpuaas` command."""

from typing import Annotated

import typer

from gpuaas import __version__
from gpuaas.cli import server, simulate

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(server.app)
app.add_typer(simulate.app, name="simulate", rich_help_panel="Plan capacity")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gpuaas {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A self-hosted GPU cloud."""


def main() -> None:
    app(prog_name="gpuaas")
