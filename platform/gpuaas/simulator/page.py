"""The parts of a report: one HTML file that needs no script and no network."""

from collections.abc import Sequence
from importlib.resources import files

from gpuaas.simulator.charts import text
from gpuaas.simulator.comparison import Table

FULL, HALF, THIRD = 1040, 490, 330  # the widths of charts


def document(
    label: str, headline: str, notes: Sequence[str], tiles: Sequence[str], cards: Sequence[str], assumptions: str
) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Simulation of {text(label)}</title>
<style>{files("gpuaas.simulator").joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header>
<p class="brand">gpuaas <span>Simulation</span></p>
<h1>Replay of {text(label)}</h1>
<p class="headline">{text(headline)}</p>
{_notes(notes)}
</header>
<div class="tiles">{"".join(tiles)}</div>
<main>{"".join(cards)}</main>
<footer>Every figure here is simulated. {text(assumptions)}</footer>
</body>
</html>
"""


def tile(title: str, figures: Sequence[tuple[str, str]]) -> str:
    """Each trial's name and figure. The first is shown large."""
    others = "".join(f"<p>{text(name)}: {text(figure)}</p>" for name, figure in figures[1:])
    return f"<section><h2>{title}</h2><strong>{text(figures[0][1])}</strong>{others}</section>"


def card(title: str, body: str, notes: Sequence[str] = (), style: str = "") -> str:
    return f'<section class="{style}"><h2>{text(title)}</h2>{body}{_notes(notes)}</section>\n'


def table_card(table: Table, style: str = "", chart: str = "") -> str:
    if not table.rows:
        return ""
    header = "".join(f'<th scope="col">{text(cell)}</th>' for cell in table.header)
    rows = "".join(
        f'<tr><th scope="row">{text(name)}</th>{"".join(f"<td>{text(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in table.rows
    )
    body = f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'
    return card(table.title, chart + body, table.notes, style)


def _notes(notes: Sequence[str]) -> str:
    return "".join(f'<p class="note">{text(note)}</p>' for note in notes)
