"""A made-up week on one owned node and a made-up cloud, the same every time."""

import random

from gpuaas.scheduler.model import Quota
from gpuaas.scheduler.policy import DAY_S, HOUR_S
from gpuaas.simulator.cloud.scenario import CloudScenario, Steps, offer
from gpuaas.simulator.fleets import alike_nodes
from gpuaas.simulator.generated import NOTE, generated_jobs
from gpuaas.simulator.scenario import GPU, Scenario

_SEED = 7
_TENANTS = ("vision", "speech")
_DAYS = 12
_BOOT_S = 240
_MICROS_PER_GPU_HOUR = {1: 3_200_000, 4: 3_000_000, 8: 2_900_000}  # on demand, by the size of the node
# Of each zone: the spot price as a percentage of that, the most nodes that it has, and how long that stays the same.
_ZONES = {"north": (32, 5, 1.5 * HOUR_S), "south": (40, 4, 8 * HOUR_S)}


def generated_cloud() -> CloudScenario:
    chance = random.Random(_SEED)
    markets = [("north", False, 100), *((zone, True, percent) for zone, (percent, _, _) in _ZONES.items())]
    listings = [
        offer(zone, spot, GPU, gpus, gpus * micros * percent // 100, _BOOT_S)
        for zone, spot, percent in markets
        for gpus, micros in _MICROS_PER_GPU_HOUR.items()
    ]
    capacity = {zone: _steps(chance, most_nodes, steady_s) for zone, (_, most_nodes, steady_s) in _ZONES.items()}
    work = Scenario(alike_nodes(1, 8), dict.fromkeys(_TENANTS, Quota()), *generated_jobs(_TENANTS))
    return CloudScenario(
        "a generated workload", work, listings, capacity, [NOTE, "The prices and the spot supply are made up too."]
    )


def _steps(chance: random.Random, most_nodes: int, steady_s: float) -> Steps:
    steps, at_s = [], 0
    while at_s < _DAYS * DAY_S:
        steps.append((at_s, min(most_nodes, chance.randrange(2 * most_nodes))))
        at_s += 600 + round(chance.expovariate(1 / steady_s))
    return steps
