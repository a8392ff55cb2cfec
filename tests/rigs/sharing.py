"""Played nodes whose H100s can be shared, and offers for their parts."""

from gpuaas.protocol import node as wire
from provisioning.fleet.operations.inventory import take_inventory
from tenants.access import all_tenants
from tests.rigs.cloud import MODEL, PRICE, PlayedNode

# By name: memory in MiB, compute slices, memory slices, and where it may start.
H100_PROFILES = {
    "1g.10gb": (9984, 1, 1, range(7)),
    "1g.20gb": (20096, 1, 2, (0, 2, 4, 6)),
    "2g.20gb": (20096, 2, 2, (0, 2, 4)),
    "3g.40gb": (40448, 3, 4, (0, 4)),
    "4g.40gb": (40448, 4, 4, (0,)),
    "7g.80gb": (81152, 7, 8, (0,)),
}
_PROFILES = [
    wire.MigProfile(name=name, memory_mib=mib, compute_slices=compute, size=size, starts=list(starts))
    for name, (mib, compute, size, starts) in H100_PROFILES.items()
]


def add_sharing_node(cloud, gpus=2, *, mig=0, pool="default", model=MODEL, memory_mib=81559, **changes):
    """Its last `mig` cards are given over to slices. Only the whole GPU's offer is published."""
    plain = cloud.inventory(gpus, model)
    able = {"can_mig": True, "mig_profiles": _PROFILES, "compute_capability": (9, 0), "memory_mib": memory_mib}
    cards = [each.model_copy(update=able) for each in plain.gpus]
    inventory = plain.model_copy(update={"gpus": cards, "sharing": ["mps", "time_slicing"], **changes})
    node = PlayedNode(cloud.join(inventory, pool=pool).json()["node_id"], inventory.hostname * 8, inventory)
    cloud.nodes.append(node)
    for offer in cloud.operator.list("operator/offers"):
        if offer["state"] == "proposed" and offer["isolation"] == "whole":
            cloud.operator.patch(f"operator/offers/{offer['id']}", price_micros_per_hour=PRICE, published=True)
    for card in cards[gpus - mig :]:
        cloud.operator.patch(f"operator/nodes/{node.id}/devices/{card.uuid}", mig_allowed=True)
    switch_modes(node)
    return node


def switch_modes(node):
    """As its agent would."""
    cards, wanted = [*node.inventory.gpus, *node.inventory.mig_gpus], node.desired.mig_modes
    is_on = {card.uuid: wanted.get(card.uuid, card in node.inventory.mig_gpus) for card in cards}
    modes = {"gpus": [c for c in cards if not is_on[c.uuid]], "mig_gpus": [c for c in cards if is_on[c.uuid]]}
    node.inventory = node.inventory.model_copy(update=modes)
    with all_tenants():
        take_inventory(node.id, node.inventory)


def add_slice_offer(cloud, profile, price=PRICE // 7):
    return _add_offer(cloud, profile, price, mig_profile=profile)


def add_fraction_offer(cloud, memory_mib, sharing="time_slicing", price=PRICE // 4, **fields):
    offer_id = f"{sharing.replace('_', '-')}-{memory_mib}"
    return _add_offer(cloud, offer_id, price, sharing=sharing, gpu_memory_mib=memory_mib, **fields)


def _add_offer(cloud, offer_id, price, **fields):
    sizes = {"gpu_type": "h100", "cpu_milli": 1000, "memory_mib": 4096, "disk_mib": 4096}
    cloud.operator.post("operator/offers", id=offer_id, name=offer_id, price_micros_per_hour=price, **sizes | fields)
    return offer_id
