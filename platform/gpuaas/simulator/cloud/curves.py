"""A replay on rented nodes, reduced to the points that its charts draw."""

from dataclasses import dataclass

from gpuaas.simulator.cloud.scenario import CloudReplay, CloudScenario
from gpuaas.simulator.curves import Curves, charted_span_s, curves, held, means


@dataclass(frozen=True)
class CloudCurves:
    """Lists over time are as in `work`."""

    work: Curves
    spot_gpus: list[float]
    on_demand_gpus: list[float]
    forecast_gpus: list[float]  # as made a boot's time before
    cost_per_hour: list[float]


def cloud_curves(scenario: CloudScenario, played: CloudReplay) -> CloudCurves:
    jobs, leases = scenario.work.jobs, played.leases
    window = jobs[0].submit_s, charted_span_s(jobs)
    boot_s = min(each.boot_s for each in scenario.listings)
    micros_per_hour = held([(each.launch_s, each.end_s, each.listing.micros_per_hour) for each in leases], *window)
    return CloudCurves(
        curves(played.work, *window),
        held([(each.launch_s, each.end_s, each.listing.gpus) for each in leases if each.listing.spot], *window),
        held([(each.launch_s, each.end_s, each.listing.gpus) for each in leases if not each.listing.spot], *window),
        means([at + boot_s for at, _ in played.forecasts], [gpus for _, gpus in played.forecasts], *window),
        [micros / 1_000_000 for micros in micros_per_hour],
    )
