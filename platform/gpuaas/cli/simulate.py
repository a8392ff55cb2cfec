"""The simulator's commands. They import it only when run, because NumPy would slow every other command."""

import csv
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Replay a history through the scheduler.")


@app.command()
def queue(source: Path, out: Annotated[Path, typer.Option()] = Path("simulation")) -> None:
    """Replay a history of jobs through the scheduler."""
    from gpuaas.scheduler.policy import Policy
    from gpuaas.simulator.errors import BadInput
    from gpuaas.simulator.folder import read_folder
    from gpuaas.simulator.replay import replay
    from gpuaas.simulator.scenario import Stint

    try:
        scenario = read_folder(source)
    except BadInput as error:
        typer.echo(f"gpuaas: {error}", err=True)
        raise typer.Exit(2) from None
    stints = replay(scenario, Policy()).stints
    out.mkdir(parents=True, exist_ok=True)
    with (out / "schedule.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([Stint._fields, *stints])
