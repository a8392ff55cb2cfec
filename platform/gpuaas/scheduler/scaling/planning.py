"""One scaling: what to rent for the work that waits, and what to give back."""

from collections.abc import Mapping

from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.model import Request
from gpuaas.scheduler.scaling.memory import Memory
from gpuaas.scheduler.scaling.model import Hindrance, Listing, Market, Order, Scaling, ScalingPolicy
from gpuaas.scheduler.snapshot import Snapshot

_HELPED = (Cause.NO_ROOM, Cause.RESERVING, Cause.BEHIND_RESERVATION, Cause.GUARANTEED_TO_OTHERS)
_REST_S, _IDLE_S = 180, 600


def scale(
    snapshot: Snapshot, waits: Mapping[str, Wait], market: Market, memory: Memory, now: float, policy: ScalingPolicy
) -> Scaling:
    scaling, booting = Scaling(), [each for each in market.rentals if each.node is None and not each.leaving]
    nodes_left, micros_left = market.nodes_left, market.micros_per_hour_left
    for request in (snapshot.waiting[each] for each, wait in waits.items() if wait.cause in _HELPED):
        nodes = request.shape.nodes
        if len(coming := [each for each in booting if _fits(each.listing, request)][:nodes]) == nodes:
            booting = [each for each in booting if each not in coming]
            scaling.awaited[request.id] = coming[-1].id
        elif able := [each for each in market.listings if _fits(each, request)]:
            rested = [each for each in able if memory.refused_at.get(each.id, -_REST_S) + _REST_S <= now]
            best = min(rested or able, key=lambda each: (each.micros_per_hour, each.id))
            if not rested:
                scaling.hindered[request.id] = Hindrance.SOLD_OUT
            elif nodes > nodes_left or nodes * best.micros_per_hour > micros_left:
                scaling.hindered[request.id] = Hindrance.CAP
            elif nodes * best.micros_per_hour > market.allowance_micros.get(request.tenant, float("inf")):
                scaling.hindered[request.id] = Hindrance.ALLOWANCE
            else:
                nodes_left, micros_left = nodes_left - nodes, micros_left - nodes * best.micros_per_hour
                scaling.orders += [Order(best, (request.id,))] * nodes
    idle_s = _IDLE_S if policy.eagerness else 0
    for rental in market.rentals:
        if rental.idle_since is not None and not rental.kept and now - rental.idle_since >= idle_s:
            scaling.releases.append(rental.id)
    return scaling


def _fits(listing: Listing, request: Request) -> bool:
    shape = request.shape
    sizes = zip(shape[3:], (listing.cpu_milli, listing.memory_mib, listing.disk_mib), strict=True)
    is_large_enough = shape.gpus <= listing.gpus and all(need <= size for need, size in sizes)
    return listing.gpu_type == shape.gpu_type and is_large_enough and (request.preemptible or not listing.spot)
