"""Times one plan for 10,000 GPUs and 20,000 waiting jobs, beside one for a tenth of that: python benchmarks/plan.py"""

import random
import sys
import time
from collections.abc import Callable
from statistics import median

from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Node, Quota, Request, Run, Shape
from gpuaas.scheduler.planning import plan
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.prediction import Predictor
from gpuaas.scheduler.snapshot import Snapshot

NOW = 1_000_000.0
TYPES = ["h100", "a100"]
SIZES = [(1, 1)] * 12 + [(2, 1)] * 2 + [(4, 1)] * 2 + [(8, 1)] * 3 + [(8, 2), (8, 4)]
ROUNDS = 5


def pool(gpus: int, busy: float) -> Callable[[], Snapshot]:
    """A tenant for each 100 GPUs, with ten users. Half of them run everything, so the others take theirs back."""
    draw = random.Random(0)
    nodes = [Node(f"n{n}", {TYPES[n % 2]: 8}, 96_000, 960_000, 8000) for n in range(gpus // 8)]
    tenants = [f"t{n}" for n in range(gpus // 100)]
    limits = {ANY: 400 * WHOLE, EACH_USER: 128 * WHOLE}
    quotas = {name: Quota({ANY: 80 * WHOLE}, limits, draw.randint(1, 3)) for name in tenants}

    def request(name: str, among: list[str], gpu_type: str, size: tuple[int, int]) -> Request:
        shape = Shape(gpu_type, *size, 12_000 * size[0], 120_000 * size[0], 1000 * size[0])
        preemptible, queued_at = draw.random() < 0.7, NOW - draw.uniform(0, 20_000)
        flags = preemptible, preemptible and draw.random() < 0.7
        return Request(name, draw.choice(among), f"u{draw.randrange(10)}", shape, queued_at, *flags)

    running = []
    for node in draw.sample(nodes, round(busy * len(nodes))):
        each, (gpu_type,) = draw.choice([1, 1, 2, 4, 8]), node.gpus
        for slot in range(8 // each):
            asked = request(f"{node.id}.{slot}", tenants[::2], gpu_type, (each, 1))
            running.append(Run(asked, (node.id,), asked.queued_at))
    waiting = [request(f"w{n}", tenants, draw.choice(TYPES), draw.choice(SIZES)) for n in range(2 * gpus)]
    predictor = Predictor()
    for lesson in waiting[::2]:
        predictor.learn(lesson, draw.lognormvariate(7, 2))
    return lambda: Snapshot(nodes, quotas, waiting=waiting, running=running, counts=predictor.counts)


def measure(build: Callable[[], Snapshot]) -> tuple[float, float, str]:
    """Each plan is of a new snapshot, so no rank or prediction is cached."""
    builds_s, plans_s = [], []
    for _ in range(ROUNDS):
        began = time.process_time()
        snapshot = build()
        built = time.process_time()
        decided = plan(snapshot, NOW, Policy())
        builds_s.append(built - began)
        plans_s.append(time.process_time() - built)
    return median(builds_s), median(plans_s), f"{len(decided.starts)} starts, {len(decided.evictions)} evictions"


def main() -> None:
    for name, busy in [("full", 1.0), ("half full", 0.5), ("empty", 0.0)]:
        (_, small_s, _), (build_s, large_s, outcome) = (measure(pool(gpus, busy)) for gpus in (1000, 10_000))
        sys.stdout.write(
            f"{name:10} plan {large_s:.3f} s, {large_s / small_s:.1f} times a tenth's {small_s:.3f} s; "
            f"snapshot {build_s:.3f} s; {outcome}\n"
        )


if __name__ == "__main__":
    main()
