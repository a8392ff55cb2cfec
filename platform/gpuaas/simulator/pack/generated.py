"""A made-up fleet, and more made-up requests than it can hold, the same every time."""

import random

from gpuaas.simulator.pack.scenario import Ask, Machine, PackScenario

_SEED = 7
_MACHINES = [(24, 8, "large", 96, 768), (24, 2, "small", 64, 256)]  # how many; GPUs, model, cores and GiB of each
# GPUs, thousandths of each, cores and GiB: and how common that is.
_SIZES = {
    (0, 0, 16, 64): 8,
    (1, 125, 1, 8): 8,
    (1, 250, 4, 16): 12,
    (1, 400, 4, 24): 12,
    (1, 600, 6, 32): 10,
    (1, 700, 12, 48): 8,
    (1, 1000, 4, 32): 14,
    (1, 1000, 20, 96): 20,
    (2, 1000, 24, 128): 4,
    (4, 1000, 40, 256): 2,
    (8, 1000, 80, 640): 1,
}
_REQUESTS, _MOVES = 400, 20


def generated_pack() -> PackScenario:
    chance = random.Random(_SEED)
    machines = [
        Machine(f"{model}-{n:02}", gpus, model, 1000 * cores, 1024 * gib)
        for count, gpus, model, cores, gib in _MACHINES
        for n in range(count)
    ]
    sizes = chance.choices(list(_SIZES), list(_SIZES.values()), k=2 * _REQUESTS)
    asks = [Ask(f"r{n}", gpus, milli, 1000 * cores, 1024 * gib) for n, (gpus, milli, cores, gib) in enumerate(sizes)]
    note = "The fleet and the requests are made up. Give a folder to replay your own."
    return PackScenario("a generated workload", machines, asks[:_REQUESTS], asks[_REQUESTS:], _MOVES, [note])
