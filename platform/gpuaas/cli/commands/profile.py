from typing import TYPE_CHECKING

import typer

from gpuaas.cli import wording
from gpuaas.cli.commands.status import PANEL
from gpuaas.cli.options import Json, WorkloadName
from gpuaas.cli.output import facts, say, show, show_json, table
from gpuaas.cli.session import connected, currency_of

if TYPE_CHECKING:
    from gpuaas.protocol.sizing import Measure

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def profile(name: WorkloadName, as_json: Json = False) -> None:
    """Show what runs of a workload have used, and a cheaper size if one would do."""
    with connected() as cloud:
        workload = cloud.workloads.find(name)
        found = cloud.workloads.profile(workload.id)
        if as_json:
            return show_json(found)
        currency = currency_of(cloud)
    if not found.measures:
        return say(f"Nothing is known of {workload.name} yet. A profile grows while it, or work like it, runs.")
    typer.echo(table([_row(each) for each in found.measures]))
    if cheaper := found.suggestion:
        hourly = wording.money(cheaper.total_micros_per_hour, currency)
        advice = f"--offer {cheaper.offer}, at {hourly} an hour, saves {cheaper.saving_percent}%. {cheaper.reason}"
        for line in ["", *facts([("Cheaper", advice)])]:
            show(line)
    return None


def _row(measure: "Measure") -> dict[str, object]:
    def percent(value: float | None) -> str:
        return "unknown" if value is None else f"{value:.0f}%"

    rate = measure.throughput
    return {
        "offer": f"{measure.offer}{' (simulated)' if measure.simulated else ''}",
        "precision": measure.precision,
        "runs": measure.runs,
        "busy": percent(measure.utilization_percent),
        "bandwidth": percent(measure.bandwidth_percent),
        "peak memory": "unknown" if measure.peak_memory_mib is None else wording.gib(measure.peak_memory_mib),
        "throughput": None if rate is None else f"{rate:,g} {measure.throughput_unit or ''}",
    }
