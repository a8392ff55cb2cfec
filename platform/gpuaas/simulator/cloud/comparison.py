"""A cloud replay's findings as tables of text, which the terminal and the report both show."""

from collections.abc import Callable, Sequence

from gpuaas.scheduler.policy import HOUR_S
from gpuaas.simulator.cloud.figures import CloudFigures
from gpuaas.simulator.cloud.trials import Findings, Result
from gpuaas.simulator.comparison import Table, never_ran
from gpuaas.simulator.wording import NO_FIGURE, money, percent, span

MEASURES: dict[str, Callable[[CloudFigures], str]] = {
    "Cost": lambda figures: money(figures.cost_micros),
    "Mean wait": lambda figures: span(figures.wait.mean_s),
    "Median wait": lambda figures: span(figures.wait.median_s),
    "99th percentile wait": lambda figures: span(figures.wait.p99_s),
    "Longest wait": lambda figures: span(figures.wait.longest_s),
    "Rented time in use": lambda figures: percent(figures.busy_share),
    "Rented time booting": lambda figures: percent(figures.booting_share),
    "Rented time on spot": lambda figures: percent(figures.spot_share),
    "Nodes rented": lambda figures: f"{figures.nodes_rented:,}",
    "Launches refused": lambda figures: f"{figures.refusals:,}",
    "Nodes taken back": lambda figures: f"{figures.interruptions:,}",
    "Moves to cheaper room": lambda figures: f"{figures.moves:,}",
    "Restarts in all": lambda figures: f"{figures.restarts:,}",
}


def tables(findings: Findings) -> tuple[Table, Table, Table]:
    results = findings.results
    unrun = never_ran([(each.trial.name, each.figures.never_ran) for each in results])
    return _overall(results), unrun, _purchases(results[0])


def _overall(results: Sequence[Result]) -> Table:
    rows = [[name, *(read(each.figures) for each in results)] for name, read in MEASURES.items()]
    if len(results) > 1:
        costs, waits = [each.figures.cost_micros for each in results], [each.figures.wait.mean_s for each in results]
        rows[2:2] = [["Cost against the last", *_changes(costs)], ["Mean wait against the last", *_changes(waits)]]
    return Table(
        "Comparison" if len(results) > 1 else "Results",
        ["", *(each.trial.name for each in results)],
        rows,
        [
            *(f"{each.trial.name}: {each.trial.meaning}" for each in results),
            "Cost is of rented nodes, in the offers' currency. Wait is from arrival to end, less the job's duration.",
        ],
    )


def _changes(values: Sequence[float | None]) -> list[str]:
    *others, last = values
    return [*(f"{each / last - 1:+.1%}" if last and each is not None else NO_FIGURE for each in others), ""]


def _purchases(result: Result) -> Table:
    return Table(
        f"What {result.trial.name.lower()} scaling rented",
        ["Zone", "Market", "Nodes", "Taken back", "GPU-hours", "Cost"],
        [
            [
                *(each.zone, each.market, f"{each.nodes:,}", f"{each.interruptions:,}"),
                *(f"{each.gpu_s / HOUR_S:,.1f}", money(each.cost_micros)),
            ]
            for each in result.figures.purchases
        ],
    )
