"""The room that running work is predicted to free before a new node could boot."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.distribution import Vector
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
) -> set[str]:
    """Those that can take the place of a run, or of one of themselves, in time. None counts on that for over a boot."""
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
        if (ends_in_s := remaining_s(run.request, _CONFIDENCE, run.ran_s(now))) < within_s:
            shape, node = run.request.shape, room.nodes[room.column[run.nodes[0]]]
            place = Berth(shape.gpu_type, shape.gpus, shape.cpu_milli, shape.memory_mib, shape.disk_mib)
            places.append((ends_in_s, run.request.id, place, node.spot))
    heapq.heapify(places)
    served: set[str] = set()
    while places and hopeful:
        free_in_s, name, place, is_spot = heapq.heappop(places)
        if taker := next((r for r in hopeful if place.has_room(r.shape) and (r.preemptible or not is_spot)), None):
            hopeful.remove(taker)
            served.add(taker.id)
            if (free_in_s := free_in_s + remaining_s(taker, _CONFIDENCE, taker.ran_s)) < within_s:
                heapq.heappush(places, (free_in_s, name, place, is_spot))
    return served


def freed_chances(snapshot: Snapshot, work: Iterable[tuple[Request, float]], within_s: float) -> Vector:
    """That this work, each having run for so long, frees 0, 1, 2... GPUs."""
    mean, variance, most = 0.0, 0.0, 0
    for request, ran_s in work:
        chance = snapshot.predictor.chance_of_end(request, ran_s, within_s)
        mean += chance * request.gpus
        variance += chance * (1 - chance) * request.gpus**2
        most += request.gpus
    spread = math.sqrt(2 * variance) + 1e-9
    most = min(most, math.ceil(mean + 3 * spread))
    below = [0, *(0.5 + 0.5 * math.erf((gpus + 0.5 - mean) / spread) for gpus in range(most)), 1]
    return np.array([below[gpus + 1] - below[gpus] for gpus in range(most + 1)])
