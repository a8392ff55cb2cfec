"""Times one plan that fills an empty pool of 10,000 named cards: python benchmarks/placement.py"""

import random
import sys
import time

from gpuaas.scheduler.model import Card, Node, Part, Quota, Request, Shape
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.placement.stranding import stranded_milli
from gpuaas.scheduler.planning import Planner
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.snapshot import Snapshot

NODES, REQUESTS, GPU, SHARING = 1250, 5000, "h100", "mps"
EVEN = [Shape(GPU, gpus, 1, 12_000 * gpus, 120_000 * gpus) for gpus in (1, 1, 1, 1, 1, 2, 4)]
UNEVEN = [each._replace(cpu_milli=cores * 1000 * each.gpus) for each in EVEN for cores in (4, 12, 20)]
FRACTIONS = [Shape(GPU, 1, 1, 12 * milli, 120 * milli, part=Part(milli, 0, SHARING)) for milli in (125, 300, 500, 700)]


def measure(shapes: list[Shape]) -> str:
    draw, mix = random.Random(0), Mix()
    cards = ([Card(f"n{n}/{card}", GPU, sharing=frozenset([SHARING])) for card in range(8)] for n in range(NODES))
    nodes = [Node(f"n{n}", {GPU: 8}, 96_000, 960_000, cards=tuple(each)) for n, each in enumerate(cards)]
    waiting = [Request(f"w{n}", f"t{n % 100}", "u", draw.choice(shapes), 0, image="i") for n in range(REQUESTS)]
    mix.note(each.shape for each in waiting)
    planner = Planner(
        Snapshot(nodes, {each.tenant: Quota() for each in waiting}, waiting=waiting, mix=mix), 0, Policy()
    )
    began = time.process_time()
    starts = len(planner.plan().starts)
    planned = time.process_time()
    stranded_milli(planner.draft.room, mix)
    return (
        f"{starts} starts in {planned - began:.2f} s; stranded room in {1000 * (time.process_time() - planned):.0f} ms"
    )


def main() -> None:
    for name, shapes in [("even sizes", EVEN), ("uneven sizes", UNEVEN), ("with fractions", UNEVEN + 5 * FRACTIONS)]:
        sys.stdout.write(f"{name:15} {measure(shapes)}\n")


if __name__ == "__main__":
    main()
