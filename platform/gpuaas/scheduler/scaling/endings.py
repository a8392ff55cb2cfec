"""The room that running work is predicted to free before a new node could boot."""

import heapq
from collections.abc import Iterable, Mapping, Sequence

from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.model import Request, Run
from gpuaas.scheduler.scaling.berths import Berth
from gpuaas.scheduler.snapshot import Snapshot

# Nothing is rented for a request if room is this likely to come free within this part of a boot. Lower or longer
# saves boots, and makes some requests wait for an end that does not come.
_CONFIDENCE, _PART_OF_BOOT = 0.8, 0.8


def served_by_ends(
    snapshot: Snapshot,
    runs: Iterable[Run],
    needs: Sequence[Request],
    waits: Mapping[str, Wait],
    now: float,
    boot_s: float,
    rival_gpus: float,
) -> set[str]:
    """Those that can take the place of a run, or of one of themselves, in time. None counts on that for over a boot.

    The first places go to `rival_gpus`, which is the work that is expected to arrive meanwhile.
    """
    hopeful = [
        each
        for each in needs
        if each.shape.nodes == 1 and now - each.queued_at < boot_s and waits[each.id].cause == Cause.NO_ROOM
    ]
    if not hopeful:
        return set()
    remaining_s, room, within_s = snapshot.predictor.remaining_s, snapshot.room, _PART_OF_BOOT * boot_s
    places = []
    for run in runs:
        ends_in_s = remaining_s(run.request, _CONFIDENCE, run.ran_s(now))
        if ends_in_s < within_s and not run.request.shape.is_part:
            shape, node = run.request.shape, room.nodes[room.column[run.nodes[0]]]
            place = Berth(shape.gpu_type, shape.gpus, shape.cpu_milli, shape.memory_mib, shape.disk_mib)
            places.append((ends_in_s, run.request.id, place, node.spot))
    heapq.heapify(places)
    served: set[str] = set()
    while places and hopeful:
        free_in_s, name, place, is_spot = heapq.heappop(places)
        if rival_gpus > 0:
            rival_gpus -= place.gpus
        elif taker := next((r for r in hopeful if place.has_room(r.shape) and (r.preemptible or not is_spot)), None):
            hopeful.remove(taker)
            served.add(taker.id)
            if (free_in_s := free_in_s + remaining_s(taker, _CONFIDENCE, taker.ran_s)) < within_s:
                heapq.heappush(places, (free_in_s, name, place, is_spot))
    return served
