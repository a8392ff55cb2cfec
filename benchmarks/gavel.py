"""How much of the possible gain profiles bring, in simulation: python -m benchmarks.gavel simulation_throughputs.json

The file is from stanford-futuredata/gavel (Narayanan et al., OSDI 2020; MIT licence). It has the measured speeds of 26
models on a K80, a P100 and a V100, alone and in pairs.
"""

import argparse
import json
import math
import random
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.gavel_pairs import watch
from benchmarks.gavel_stream import BLIND, CATALOG, KNOWING, LEARNED, POLICIES, SIZES, Replay, Setting, Speeds, stream
from gpuaas.scheduler.sizing.choice import CHEAPEST, FASTEST

BASE = Setting()
VARIED: list[dict[str, Any]] = [
    {},
    *({"recurrence": each} for each in (3, 10, 100)),
    *({"load": each} for each in (0.2, 0.8)),
    *({"noise": each} for each in (0.02, 0.25)),
    *({"tenants": each} for each in (10, 100)),
]
OTHER_PRICES: list[dict[str, Any]] = [{"prices": each} for each in ((0.9, 1.46, 3.06), (1, 2.5, 3.7), (1, 1, 1))]
BANDS = (0, 0.5, 0.6, 0.75, math.inf)


def compare(speeds: Speeds, prefer: str, changes: dict[str, Any], seeds: range) -> str:
    setting = replace(BASE, **changes)
    runs = []
    for seed in seeds:
        jobs = stream(speeds, setting, seed)
        runs.append({policy: Replay(setting, prefer, policy, seed).run(jobs) for policy in POLICIES})
    means = {policy: fmean(run[policy] for run in runs) for policy in POLICIES}
    by_seed = [_gain(run, LEARNED) for run in runs]
    name = ", ".join(f"{key} {value}" for key, value in changes.items()) or "base"
    figures = " | ".join(f"{means[policy]:.3f}" for policy in POLICIES)
    learned = f"{_gain(means, LEARNED):.1%} ({min(by_seed):.0%} to {max(by_seed):.0%})"
    return f"| {name} | {figures} | {_gain(means, CATALOG):.0%} | {learned} |"


def crowding(measured: dict[str, Any], models: list[str], seed: int) -> list[str]:
    """A pair that does not fit in a GPU's memory has speeds of 0, and is left out."""
    rng = random.Random(seed)
    rows = [measured[gpu_type][model] for gpu_type in SIZES for model in models]
    runs = [watch(row[other][0] / row["null"], rng) for row in rows for other in models if all(row.get(other, [0]))]
    lines = []
    for low, high in pairwise(BANDS):
        band = [each for each in runs if low <= each.kept < high]
        delays = [each.marked_after_s for each in band if each.marked_after_s is not None]
        delay = f"{median(delays):.0f} s" if delays else ""
        flapped = sum(each.changes > 1 for each in band)
        lines.append(f"| {low} to {high} | {len(band)} | {len(delays)} | {delay} | {flapped} |")
    return lines


def _gain(results: dict[str, float], policy: str) -> float:
    return (results[BLIND] - results[policy]) / (results[BLIND] - results[KNOWING])


def _say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("throughputs", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    measured = json.loads(arguments.throughputs.read_text())
    models = [each for each in measured["v100"] if each.endswith(", 1)")]  # those on one GPU
    speeds = {model: {gpu_type: measured[gpu_type][model]["null"] for gpu_type in SIZES} for model in models}

    _say(f"Simulated: {len(models)} models, {len(seeds)} seeds, and as the base {BASE}")
    for prefer, unit, varied in ((CHEAPEST, "cost", VARIED + OTHER_PRICES), (FASTEST, "hours", VARIED)):
        _say(f"\n| {prefer}: {unit} of a job | {' | '.join(POLICIES)} | gain, catalog | gain, learned |")
        for changes in varied:
            _say(compare(speeds, prefer, changes, seeds))
    _say("\n| speed kept in company | pairs | marked | median delay | cleared again |")
    _say("\n".join(crowding(measured, models, seeds[0])))


if __name__ == "__main__":
    main()
