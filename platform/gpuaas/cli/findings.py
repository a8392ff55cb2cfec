"""A simulation's findings in the terminal."""

from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpuaas.simulator import comparison
from gpuaas.simulator.calibration import Calibration
from gpuaas.simulator.trials import Findings
from gpuaas.simulator.wording import visible


def show_study(label: str, headline: str, notes: Iterable[str]) -> None:
    _say(f"Simulation of {label}", "bold")
    _say(headline)
    for note in notes:
        _say(note)


def show_findings(findings: Findings, calibration: Calibration, out: Path) -> None:
    tables = (
        comparison.overall(findings.results),
        comparison.never_ran([(each.trial.name, each.figures.never_ran) for each in findings.results]),
        comparison.by_tenant(findings),
        comparison.ranges(calibration),
        comparison.predictions(calibration),
    )
    show_tables(tables, out, "summary.json, jobs.csv and schedule.csv")


def show_tables(tables: Iterable[comparison.Table], out: Path, other_files: str) -> None:
    for table in tables:
        if table.rows:
            _show_table(table)
    _say("")
    _say(f"Report: {out / 'report.html'}", "bold")
    _say(f"Beside it are {other_files}.")


def _show_table(table: comparison.Table) -> None:
    _say("")
    _say(table.title, "bold")
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(table.header):
        grid.add_column(_literal(name), justify="right" if column else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_literal, row))
    Console().print(grid)
    for note in table.notes:
        _say(note, "dim")


def _say(words: str, style: str = "") -> None:
    console = Console()
    console.print(_literal(words), style=style, soft_wrap=not console.is_terminal)


def _literal(words: str) -> Text:
    """Never read as markup, and in characters that the terminal has."""
    return Text(words if words.isascii() and words.isprintable() else _encodable(visible(words)))


def _encodable(words: str) -> str:
    encoding = Console().encoding
    return words.encode(encoding, "backslashreplace").decode(encoding)
