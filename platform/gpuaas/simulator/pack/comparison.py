"""A packing replay's findings as tables of text, which the terminal and the report both show."""

from collections.abc import Callable, Sequence

from gpuaas.simulator.comparison import Table
from gpuaas.simulator.pack.trials import SIZES, PackFigures, Result
from gpuaas.simulator.wording import percent

MEASURES: dict[str, Callable[[PackFigures], str]] = {
    "GPUs allocated": lambda figures: f"{figures.allocated_share:.2%}",
    "At the first refusal": lambda figures: percent(figures.allocated_share_at_first_refusal),
    "GPUs stranded": lambda figures: f"{figures.stranded_share:.2%}",
    "CPU allocated": lambda figures: percent(figures.cpu_share),
    "Memory allocated": lambda figures: percent(figures.memory_share),
    "Requests placed": lambda figures: f"{figures.placed:,}",
    "Moves": lambda figures: f"{figures.moves:,}",
}


def tables(results: Sequence[Result]) -> tuple[Table, Table]:
    header = ["", *(each.trial.name for each in results)]
    overall = [[name, *(read(each.figures) for each in results)] for name, read in MEASURES.items()]
    notes = [
        *(f"{each.trial.name}: {each.trial.meaning}" for each in results),
        "The first refusal is of a request that needs a GPU. Stranded room is free, but no recent request fits it.",
    ]
    refused = [
        [size, *(f"{each.figures.turned_away.get(size, 0):,}" for each in results)]
        for size in SIZES
        if any(size in each.figures.turned_away for each in results)
    ]
    title = "Comparison" if len(results) > 1 else "Results"
    return Table(title, header, overall, notes), Table("Requests turned away", header, refused)
