"""What a simulated card can do, going by its model's name."""

import re

from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Gpu, MigProfile

_CAPABILITIES = {
    "V100": (7, 0),
    "T4": (7, 5),
    "A100": (8, 0),
    "A10G?|A40": (8, 6),
    "L4|L40S?": (8, 9),
    "H100|H200": (9, 0),
    "B200": (10, 0),
}
# Compute slices, memory slices and legal starts, which are the same on all these cards.
_SHAPES = [(1, 1, range(7)), (1, 2, (0, 2, 4, 6)), (2, 2, (0, 2, 4)), (3, 4, (0, 4)), (4, 4, (0,)), (7, 8, (0,))]
# The largest card first. By memory slices: the gigabytes in a profile's name, and its MiB.
_SLICE_MEMORY = [
    {1: (18, 16_384), 2: (35, 33_280), 4: (71, 71_424), 8: (141, 143_360)},
    {1: (10, 9_728), 2: (20, 19_968), 4: (40, 40_192), 8: (80, 80_896)},
    {1: (5, 4_864), 2: (10, 9_856), 4: (20, 20_096), 8: (40, 40_192)},
]


def simulated_gpu(simulation: Simulation, uuid: str, index: int) -> Gpu:
    model = simulation.model
    profiles = _mig_profiles(simulation.memory_mib) if _is(model, "A100|H100|H200") else []
    return Gpu(
        uuid=uuid,
        index=index,
        model=model,
        memory_mib=simulation.memory_mib,
        compute_capability=next((version for names, version in _CAPABILITIES.items() if _is(model, names)), None),
        island=_island(simulation, index),
        mig_profiles=profiles,
        can_mig=bool(profiles),
    )


def _island(simulation: Simulation, index: int) -> int | None:
    """Cards in slots are bridged in pairs. The others sit eight to a board."""
    if not _is(simulation.model, "V100|A100|H100|H200|B200"):
        return None
    size = 2 if _is(simulation.model, "PCIe|NVL") else 8
    return index // size if simulation.count - index // size * size > 1 else None


def _mig_profiles(card_mib: int) -> list[MigProfile]:
    memory = next((sizes for sizes in _SLICE_MEMORY if sizes[8][1] <= card_mib), None)
    return [
        MigProfile(
            name=f"{compute}g.{memory[size][0]}gb",
            memory_mib=memory[size][1],
            compute_slices=compute,
            size=size,
            starts=list(starts),
        )
        for compute, size, starts in _SHAPES
        if memory
    ]


def _is(model: str, names: str) -> bool:
    return re.search(rf"\b({names})\b", model, re.IGNORECASE) is not None
