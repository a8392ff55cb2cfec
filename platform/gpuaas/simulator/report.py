"""The report: one HTML file that needs no script and no network."""

from collections.abc import Callable, Sequence
from importlib.resources import files

from gpuaas.simulator import charts, comparison
from gpuaas.simulator.calibration import Calibration
from gpuaas.simulator.charts import Series, text
from gpuaas.simulator.curves import WAIT_STEPS_S, tenant_curves
from gpuaas.simulator.figures import SIZES, Figures, Waits
from gpuaas.simulator.study import Study
from gpuaas.simulator.trials import Findings, Result
from gpuaas.simulator.wording import percent, span

_FULL, _HALF, _THIRD = 1040, 490, 330
_MOST_TENANTS = 18
_TILES: dict[str, Callable[[Figures], str]] = {
    "Mean wait": lambda figures: span(figures.wait.mean_s),
    "99th percentile wait": lambda figures: span(figures.wait.p99_s),
    "Mean completion time": lambda figures: span(figures.mean_completion_s),
    "Utilisation": lambda figures: percent(figures.utilisation),
}


def render_report(study: Study, findings: Findings, calibration: Calibration) -> str:
    results = findings.results
    tenants = comparison.busiest_tenants(findings, _MOST_TENANTS)
    sizes = [size for size in SIZES if any(size in each.figures.wait_by_gpus for each in results)]
    busiest = " of the busiest tenants" if len(results[0].figures.wait_by_tenant) > len(tenants) else " by tenant"
    cards = [
        _table(comparison.never_ran(results), "wide"),
        _table(comparison.overall(results)),
        _wait_distribution(results),
        _over_time(results),
        _mean_waits("Mean wait by job size, in GPUs", sizes, results, lambda figures: figures.wait_by_gpus),
        _mean_waits(f"Mean wait{busiest}", tenants, results, lambda figures: figures.wait_by_tenant),
        _shares(findings, tenants),
        _table(comparison.ranges(calibration), chart=_coverage(calibration)),
        _table(comparison.predictions(calibration)),
    ]
    notes = [*(f"What if {change}?" for change in study.changes), *study.notes]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Simulation of {text(study.label)}</title>
<style>{files("gpuaas.simulator").joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header>
<p class="brand">gpuaas <span>Simulation</span></p>
<h1>Replay of {text(study.label)}</h1>
<p class="headline">{text(study.headline)}</p>
{_notes(notes)}
</header>
<div class="tiles">{"".join(_tile(name, read, results) for name, read in _TILES.items())}</div>
<main>{"".join(cards)}</main>
<footer>Every figure here is simulated. Jobs arrive as recorded whatever the wait, run at the same speed on any node,
and start and stop at once. Each restart adds 40 s of work, or 60 s above 8 GPUs.</footer>
</body>
</html>
"""


def _tile(name: str, read: Callable[[Figures], str], results: Sequence[Result]) -> str:
    others = "".join(f"<p>{text(each.trial.name)}: {read(each.figures)}</p>" for each in results[1:])
    return f"<section><h2>{name}</h2><strong>{read(results[0].figures)}</strong>{others}</section>"


def _card(title: str, body: str, notes: Sequence[str] = (), style: str = "") -> str:
    return f'<section class="{style}"><h2>{text(title)}</h2>{body}{_notes(notes)}</section>\n'


def _notes(notes: Sequence[str]) -> str:
    return "".join(f'<p class="note">{text(note)}</p>' for note in notes)


def _table(table: comparison.Table, style: str = "", chart: str = "") -> str:
    if not table.rows:
        return ""
    header = "".join(f'<th scope="col">{text(cell)}</th>' for cell in table.header)
    rows = "".join(
        f'<tr><th scope="row">{text(name)}</th>{"".join(f"<td>{text(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in table.rows
    )
    body = f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'
    return _card(table.title, chart + body, table.notes, style)


def _each(results: Sequence[Result], read: Callable[[Result], Sequence[float | None]]) -> list[Series]:
    return [Series(each.trial.name, each.trial.key, read(each)) for each in results]


def _middles_s(result: Result) -> list[float]:
    buckets = len(result.curves.used_gpus)
    return [(bucket + 0.5) * result.curves.span_s / buckets for bucket in range(buckets)]


def _wait_distribution(results: Sequence[Result]) -> str:
    title = "Distribution of waits"
    most_s = max(60, *(1.1 * (each.figures.wait.longest_s or 0) for each in results))
    steps_s = [step_s for step_s in WAIT_STEPS_S if step_s <= most_s]
    series = _each(results, lambda each: [100 * share for share in each.curves.waited_longer[: len(steps_s)]])
    x = charts.log_time_axis("Wait, on a logarithmic scale", most_s)
    y = charts.linear_axis("% of jobs that waited longer", max(each.values[0] or 0 for each in series))
    chart = charts.lines(title, steps_s, series, x, y, (_HALF, 430))
    return _card(title, charts.legend(series) + chart, ["Lower is better. The rest of the jobs started at once."])


def _over_time(results: Sequence[Result]) -> str:
    first = results[0]
    at_s, x = _middles_s(first), charts.time_axis(first.curves.span_s)
    used = _each(results, lambda each: each.curves.used_gpus)
    used.append(Series(f"Fleet of {first.figures.gpus:,} GPUs", "plain dashed", [first.figures.gpus] * len(at_s)))
    waiting = _each(results, lambda each: each.curves.waiting_gpus)
    body = charts.legend(used)
    for title, series in (("GPUs in use", used), ("GPUs asked for by waiting jobs", waiting)):
        y = charts.linear_axis(title, max(value or 0 for each in series for value in each.values))
        body += charts.lines(title, at_s, series, x, y, (_FULL, 220))
    return _card("GPUs over time", body, [f"Each point is a mean over {span(2 * at_s[0])}."], "wide")


def _mean_waits(
    title: str, labels: Sequence[str], results: Sequence[Result], read: Callable[[Figures], dict[str, Waits]]
) -> str:
    series = _each(results, lambda each: [read(each.figures).get(label, Waits()).mean_s for label in labels])
    return _card(title, charts.legend(series) + charts.wait_bars(title, labels, series, _HALF)) if labels else ""


def _shares(findings: Findings, tenants: Sequence[str]) -> str:
    first = findings.results[0]
    at_s, span_s = _middles_s(first), first.curves.span_s
    columns, width = ("two", _HALF) if len(tenants) in (1, 2, 4) else ("three", _THIRD)
    figures, series = [], []
    for tenant in tenants:
        found = tenant_curves(findings.replay, tenant, first.trial.scenario.jobs[0].submit_s, span_s)
        series = [
            Series("In use", "replay area", found.used_gpus),
            Series("Entitled to", "entitled", found.entitled_gpus),
            Series("Guarantee", "plain dashed", [found.guarantee_gpus] * len(at_s)),
        ]
        y = charts.linear_axis("GPUs", max(found.guarantee_gpus, *found.used_gpus, *found.entitled_gpus))
        chart = charts.lines(f"Share of {tenant}", at_s, series, charts.time_axis(span_s), y, (width, 180))
        figures.append(f"<figure><figcaption>{text(tenant)}</figcaption>{chart}</figure>")
    note = (
        "A tenant is entitled to its guarantee and its part, by weight, of the rest, but to no more than it asks for. "
        "Shares are sampled every ten minutes."
    )
    body = f'{charts.legend(series)}<div class="multiples {columns}">{"".join(figures)}</div>'
    return _card("Share against entitlement", body, [note], "wide")


def _coverage(calibration: Calibration) -> str:
    ranges = {"Start": calibration.start_range, "End": calibration.end_range}
    found = {name: each for name, each in ranges.items() if each}
    series = [
        Series("Below (aim: 10%)", "unchanged", [each.below for each in found.values()]),
        Series("Inside (aim: 80%)", "replay", [each.inside for each in found.values()]),
        Series("Above (aim: 10%)", "fifo", [each.above for each in found.values()]),
    ]
    return charts.legend(series) + charts.split_bars("Outcomes against their ranges", list(found), series, _HALF)
