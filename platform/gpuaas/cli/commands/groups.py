"""A command with subcommands, which lists its things when it is given none."""

from collections.abc import Callable

import typer

from gpuaas.cli.options import Json


def listing_group(explanation: str) -> Callable[[Callable[[bool], None]], typer.Typer]:
    """Turns the function that lists into the group, and into its `ls`."""

    def make(list_them: Callable[[bool], None]) -> typer.Typer:
        group = typer.Typer(help=explanation)
        group.command("ls")(list_them)

        @group.callback(invoke_without_command=True)
        def by_default(context: typer.Context, as_json: Json = False) -> None:
            if context.invoked_subcommand is None:
                list_them(as_json)

        return group

    return make
