"""The report on a packing replay."""

from collections.abc import Sequence
from itertools import accumulate

from gpuaas.scheduler.model import WHOLE
from gpuaas.simulator import charts
from gpuaas.simulator.charts import Series
from gpuaas.simulator.pack.comparison import MEASURES, tables
from gpuaas.simulator.pack.scenario import PackScenario
from gpuaas.simulator.pack.trials import Result
from gpuaas.simulator.page import FULL, card, document, table_card, tile

_TILES = ("GPUs allocated", "At the first refusal", "GPUs stranded", "Moves")
_POINTS = 200
_ASSUMPTIONS = "Requests arrive one by one, belong to one tenant and never leave. One that does not fit is turned away."


def render_report(scenario: PackScenario, results: Sequence[Result]) -> str:
    tiles = [tile(name, [(each.trial.name, MEASURES[name](each.figures)) for each in results]) for name in _TILES]
    cards = [*map(table_card, tables(results)), _filling(scenario, results)]
    return document(scenario.label, scenario.headline, scenario.notes, tiles, cards, _ASSUMPTIONS)


def _filling(scenario: PackScenario, results: Sequence[Result]) -> str:
    title, fleet_milli = "The fleet as it fills", WHOLE * scenario.gpus
    asked = [100 * milli / fleet_milli for milli in accumulate(each.milli for each in scenario.asks)]
    steps = sorted({(len(asked) - 1) * point // _POINTS for point in range(_POINTS + 1)})
    series = [Series(r.trial.name, r.trial.key, [100 * r.allocated_shares[step] for step in steps]) for r in results]
    x, y = charts.linear_axis("Asked for, % of all GPUs", asked[-1]), charts.linear_axis("Allocated, %", 100)
    chart = charts.lines(title, [asked[step] for step in steps], series, x, y, (FULL, 320))
    return card(title, charts.legend(series) + chart, style="wide")
