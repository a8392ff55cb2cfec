"""The report on a replay on rented nodes."""

from collections.abc import Sequence

from gpuaas.simulator import charts
from gpuaas.simulator.charts import Series
from gpuaas.simulator.cloud.comparison import MEASURES, tables
from gpuaas.simulator.cloud.scenario import MINIMUM_BILL_S, NOTICE_S
from gpuaas.simulator.cloud.trials import Findings
from gpuaas.simulator.curves import middles_s
from gpuaas.simulator.page import FULL, card, document, table_card, tile
from gpuaas.simulator.report import ASSUMPTIONS, wait_distribution
from gpuaas.simulator.wording import span

_TILES = ("Cost", "Mean wait", "Rented time in use", "Rented time on spot")
_CLOUD = (
    f"A node is billed from its launch, for {MINIMUM_BILL_S} s at least, and never fails. "
    f"A spot node gets {NOTICE_S} s of notice. "
)


def render_report(findings: Findings) -> str:
    results = findings.results
    scenario, drawn = results[0].trial.scenario, results[0].curves
    overall, never_ran, purchases = tables(findings)
    demand = [used + waiting for used, waiting in zip(drawn.work.used_gpus, drawn.work.waiting_gpus, strict=True)]
    foretold = [Series("Demand", "replay area", demand), Series("Forecast", "entitled", drawn.forecast_gpus)]
    rented = [Series("Spot", "spot area", drawn.spot_gpus), Series("On demand", "on-demand area", drawn.on_demand_gpus)]
    costs = [Series(each.trial.name, each.trial.key, each.curves.cost_per_hour) for each in results]
    span_s = drawn.work.span_s
    cards = [
        table_card(never_ran, "wide"),
        table_card(overall),
        wait_distribution([(each.trial.name, each.trial.key, each.figures.wait, each.curves.work) for each in results]),
        _over_time("Cost over time", "Cost an hour", costs, span_s),
        _over_time("Demand, and what was forecast one boot before", "GPUs running or waiting", foretold, span_s),
        _over_time("Rented GPUs by market", "GPUs", rented, span_s),
        table_card(purchases, "wide"),
    ]
    tiles = [tile(name, [(each.trial.name, MEASURES[name](each.figures)) for each in results]) for name in _TILES]
    return document(scenario.label, scenario.headline, scenario.notes, tiles, cards, _CLOUD + ASSUMPTIONS)


def _over_time(title: str, unit: str, series: Sequence[Series], span_s: int) -> str:
    at_s = middles_s(span_s)
    y = charts.linear_axis(unit, max(value or 0 for each in series for value in each.values))
    chart = charts.lines(title, at_s, series, charts.time_axis(span_s), y, (FULL, 220))
    return card(title, charts.legend(series) + chart, [f"Each point is a mean over {span(2 * at_s[0])}."], "wide")
