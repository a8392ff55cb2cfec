"""The folder that a replay on rented nodes leaves behind."""

import json
from dataclasses import asdict
from pathlib import Path

from gpuaas.simulator.cloud.report import render_report
from gpuaas.simulator.cloud.scenario import Lease, market_of
from gpuaas.simulator.cloud.trials import Findings
from gpuaas.simulator.results import OUTCOME_COLUMNS, outcome_cells, write_table
from gpuaas.simulator.scenario import Stint

_RENTAL_COLUMNS = ("node", "zone", "market", "launch_s", "end_s", "gpu_type", "gpus", "cost_micros", "taken_back")


def write_results(out: Path, findings: Findings) -> None:
    scenario, played = findings.results[0].trial.scenario, findings.replay
    summary = {
        "source": scenario.label,
        "notes": list(scenario.notes),
        "jobs": len(played.work.outcomes),
        "results": {
            each.trial.key: {"policy": asdict(each.trial.policy), **asdict(each.figures)} for each in findings.results
        },
    }
    (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    write_table(out / "schedule.csv", Stint._fields, played.work.stints, "utf-8")
    write_table(out / "rentals.csv", _RENTAL_COLUMNS, map(_rental_row, played.leases), "utf-8")
    jobs = ([*outcome_cells(each), findings.never_ran.get(each.job.id)] for each in played.work.outcomes)
    write_table(out / "jobs.csv", (*OUTCOME_COLUMNS, "never_ran_because"), jobs, "utf-8-sig")
    (out / "report.html").write_text(render_report(findings), encoding="utf-8")


def _rental_row(lease: Lease) -> list[object]:
    listing = lease.listing
    return [
        *(lease.node, listing.zone, market_of(listing), lease.launch_s, lease.end_s),
        *(listing.gpu_type, listing.gpus, lease.cost_micros, int(lease.interrupted)),
    ]
