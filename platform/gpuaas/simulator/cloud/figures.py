"""What one replay on rented nodes cost and achieved, in numbers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuaas.simulator.cloud.scenario import CloudReplay, Lease, market_of
from gpuaas.simulator.figures import Waits, wait_s, waits_of


@dataclass(frozen=True)
class Purchase:
    """All that was rented in one zone and market."""

    zone: str
    market: str
    nodes: int
    interruptions: int
    gpu_s: int
    cost_micros: int


@dataclass(frozen=True)
class CloudFigures:
    cost_micros: int
    wait: Waits
    nodes_rented: int
    # Of the rented GPUs' time.
    spot_share: float | None
    busy_share: float | None
    booting_share: float | None
    interruptions: int
    moves: int  # of runs, so that a costly node could be given back
    restarts: int
    refusals: int
    purchases: list[Purchase]
    never_ran: dict[str, int]  # jobs, by cause


def measure(played: CloudReplay, never_ran: Mapping[str, str]) -> CloudFigures:
    leases, outcomes = played.leases, played.work.outcomes
    by_market = defaultdict(list)
    for lease in leases:
        by_market[lease.listing.zone, market_of(lease.listing)].append(lease)
    rented, rented_gpu_s = {lease.node for lease in leases}, _gpu_s(leases)

    def share(gpu_s: int) -> float | None:
        return gpu_s / rented_gpu_s if rented_gpu_s else None

    return CloudFigures(
        cost_micros=sum(lease.cost_micros for lease in leases),
        wait=waits_of([wait for outcome in outcomes if (wait := wait_s(outcome)) is not None]),
        nodes_rented=len(leases),
        spot_share=share(_gpu_s([lease for lease in leases if lease.listing.spot])),
        busy_share=share(sum(s.gpus * (s.end_s - s.start_s) for s in played.work.stints if s.node in rented)),
        booting_share=share(
            sum(each.listing.gpus * (min(each.ready_s, each.end_s) - each.launch_s) for each in leases)
        ),
        interruptions=sum(lease.interrupted for lease in leases),
        moves=played.moves,
        restarts=sum(outcome.restarts for outcome in outcomes),
        refusals=played.refusals,
        purchases=[_purchase(*key, by_market[key]) for key in sorted(by_market)],
        never_ran=dict(Counter(never_ran.values()).most_common()),
    )


def _purchase(zone: str, market: str, leases: Sequence[Lease]) -> Purchase:
    interruptions, cost_micros = sum(each.interrupted for each in leases), sum(each.cost_micros for each in leases)
    return Purchase(zone, market, len(leases), interruptions, _gpu_s(leases), cost_micros)


def _gpu_s(leases: Sequence[Lease]) -> int:
    return sum(each.listing.gpus * (each.end_s - each.launch_s) for each in leases)
