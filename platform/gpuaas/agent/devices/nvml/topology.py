"""Which cards reach each other over NVLink."""

from collections.abc import Mapping
from itertools import combinations

import pynvml

from gpuaas.agent.devices.nvml.calls import Handle, ask

_SWITCH = "switch"


def islands(cards: Mapping[str, Handle]) -> dict[str, int]:
    """By UUID. A card that reaches no other is left out. Cards answer different questions, so any yes counts."""
    pci = {uuid: ask(pynvml.nvmlDeviceGetPciInfo, card) for uuid, card in cards.items()}
    by_bus = {info.busId: uuid for uuid, info in pci.items() if info}
    ends = {uuid: _far_ends(card, by_bus) for uuid, card in cards.items()}
    groups = {uuid: frozenset([uuid]) for uuid in cards}
    for one, other in combinations(cards, 2):
        if other in groups[one]:
            continue
        if other in ends[one] or _SWITCH in ends[one] & ends[other] or _are_peers(cards[one], cards[other]):
            joined = groups[one] | groups[other]
            groups |= dict.fromkeys(joined, joined)
    found = dict.fromkeys(group for group in groups.values() if len(group) > 1)
    return {uuid: number for number, group in enumerate(found) for uuid in group}


def _far_ends(card: Handle, by_bus: Mapping[str, str]) -> set[str]:
    ends = set()
    for link in range(pynvml.NVML_NVLINK_MAX_LINKS):
        if not ask(pynvml.nvmlDeviceGetNvLinkState, card, link):
            continue
        if ask(pynvml.nvmlDeviceGetNvLinkRemoteDeviceType, card, link) == pynvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
            ends.add(_SWITCH)
        elif (remote := ask(pynvml.nvmlDeviceGetNvLinkRemotePciInfo, card, link)) and remote.busId in by_bus:
            ends.add(by_bus[remote.busId])
    return ends


def _are_peers(one: Handle, other: Handle) -> bool:
    status = ask(pynvml.nvmlDeviceGetP2PStatus, one, other, pynvml.NVML_P2P_CAPS_INDEX_NVLINK)
    return bool(status == pynvml.NVML_P2P_STATUS_OK)
