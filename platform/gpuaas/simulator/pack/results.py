"""The folder that a packing replay leaves behind."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from gpuaas.simulator.pack.report import render_report
from gpuaas.simulator.pack.scenario import PackScenario, Placement
from gpuaas.simulator.pack.trials import Result
from gpuaas.simulator.results import write_table


def write_results(out: Path, scenario: PackScenario, results: Sequence[Result]) -> None:
    summary = {
        "source": scenario.label,
        "notes": list(scenario.notes),
        "requests": len(scenario.asks),
        "results": {each.trial.key: asdict(each.figures) for each in results},
    }
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    write_table(out / "placements.csv", Placement._fields, results[0].placements, "utf-8")
    (out / "report.html").write_text(render_report(scenario, results), encoding="utf-8")
