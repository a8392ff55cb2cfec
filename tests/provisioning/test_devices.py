"""What nodes report of their cards, and what the operator does with one."""

import pytest

from gpuaas.common.errors import Invalid
from provisioning.fleet.operations.inventory import take_inventory
from tenants.access import all_tenants
from tests.rigs.sharing import H100_PROFILES, add_fraction_offer, add_sharing_node, switch_modes


def path(node, index=0):
    return f"operator/nodes/{node.id}/devices/GPU-{node.inventory.hostname}-{index}"


def read(cloud, node):
    return cloud.operator.get(f"operator/nodes/{node.id}")


def report(node, **changes):
    with all_tenants():
        take_inventory(node.id, node.inventory.model_copy(update=changes))


def test_a_card_that_is_given_over_to_mig_has_offers_proposed_and_serves_once_it_has_switched(cloud):
    node, acme = add_sharing_node(cloud), cloud.add_tenant("acme")
    [device, _] = cloud.operator.patch(path(node), mig_allowed=True)["devices"]
    assert (device["mig_allowed"], device["mig_on"], node.desired.mig_modes) == (True, False, {device["uuid"]: True})
    proposed = {each["id"]: each for each in cloud.operator.list("operator/offers") if each["state"] == "proposed"}
    assert list(proposed) == [f"h100-{name}" for name in H100_PROFILES]
    assert [proposed["h100-2g.20gb"][name] for name in ("card_gpus", "cpu_milli", "memory_mib")] == [0.25, 2000, 16384]

    cloud.operator.patch("operator/offers/h100-2g.20gb", price_micros_per_hour=1, published=True)
    assert [each["available"] for each in acme.list("offers")] == [1, 0]
    switch_modes(node)
    assert [each["available"] for each in acme.list("offers")] == [1, 3]
    assert len(cloud.operator.list("operator/offers")) == 1 + len(H100_PROFILES)
    assert "device.change" in [each["action"] for each in cloud.operator.list("operator/audit")]


def test_profiles_that_come_only_in_mig_mode_are_offered_then_and_are_kept(cloud):
    node = add_sharing_node(cloud, 1)
    [card] = node.inventory.gpus
    other = cloud.inventory(1).model_copy(update={"gpus": [card.model_copy(update={"uuid": "b", "mig_profiles": []})]})
    node.id, node.inventory = cloud.join(other).json()["node_id"], other
    cloud.operator.patch(f"operator/nodes/{node.id}/devices/b", mig_allowed=True)
    assert len(cloud.operator.list("operator/offers")) == 1
    report(node, gpus=[], mig_gpus=[card.model_copy(update={"uuid": "b"})])
    assert len(cloud.operator.list("operator/offers")) == 1 + len(H100_PROFILES)
    report(node)
    [device] = read(cloud, node)["devices"]
    assert (device["mig_on"], set(device["mig_profiles"])) == (False, set(H100_PROFILES))


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({"name": "7g.80gb"}, "a name is listed twice"),
        ({"starts": [15], "size": 2}, "past the end of any card"),
        ({"memory_mib": 20_000}, "1g.10gb cannot have 20000 MiB in 1 of 8 memory slices"),
        ({"memory_mib": 0}, "cannot have 0 MiB"),
    ],
)
def test_a_layout_that_cannot_be_true_is_ignored(cloud, change, flaw):
    [card] = add_sharing_node(cloud, 1).inventory.gpus
    profiles = [card.mig_profiles[0].model_copy(update=change), *card.mig_profiles[1:]]
    bad = card.model_copy(update={"uuid": "bad", "mig_profiles": profiles})
    node_id = cloud.join(cloud.inventory(1).model_copy(update={"gpus": [bad]})).json()["node_id"]
    found = cloud.operator.get(f"operator/nodes/{node_id}")
    assert (found["devices"][0]["mig_profiles"], [flaw in each for each in found["warnings"]]) == ([], [True])


def test_a_card_is_in_one_mode_and_on_one_node(cloud):
    node = add_sharing_node(cloud, 1)
    with pytest.raises(Invalid, match="listed twice"):
        report(node, mig_gpus=node.inventory.gpus)
    twin = cloud.inventory(1).model_copy(update={"mig_gpus": node.inventory.gpus})
    assert "belongs to the node node-1" in cloud.join(twin).json()["detail"]


def test_mig_is_refused_where_the_card_has_none(cloud, node):
    assert cloud.operator.refusal("PATCH", path(node), {"mig_allowed": True})["code"] == "no_mig"
    assert cloud.operator.refusal("PATCH", path(node, 99), {"cordoned": True})["code"] == "not_found"
    cloud.operator.patch(path(node), mig_allowed=False)
    assert node.desired.mig_modes == {}


def test_a_cordoned_gpu_keeps_its_work_and_takes_no_more(cloud):
    node, acme = cloud.add_node(1), cloud.add_tenant("acme")
    running, waiting = cloud.run(acme), acme.launch()
    cloud.operator.patch(path(node), cordoned=True)
    cloud.settle()
    assert acme.state(running) == "running"
    acme.delete(f"workloads/{running}")
    cloud.settle()
    assert acme.state(waiting) == "queued"
    assert cloud.operator.patch(path(node), cordoned=False)["devices"][0]["cordon_reason"] == ""
    cloud.settle()
    assert acme.state(waiting) == "running"


def test_the_operators_word_on_wiring_overrules_the_nodes(cloud):
    node = add_sharing_node(cloud, fabric="ib-1", rdma_devices=["mlx5_0"])
    cloud.operator.patch(f"operator/nodes/{node.id}", fabric="hall-a", uplink="leaf-3")
    report(node, fabric="ib-2", gpus=[each.model_copy(update={"island": 1}) for each in node.inventory.gpus])
    found = read(cloud, node)
    assert (found["fabric"], found["rdma_devices"], found["devices"][0]["island"]) == ("hall-a", ["mlx5_0"], 1)
    found = cloud.operator.patch(f"operator/nodes/{node.id}", fabric=None)
    assert (found["fabric"], found["uplink"]) == ("ib-2", "leaf-3")


def test_trust_does_not_change_under_launched_fractions(cloud):
    add_sharing_node(cloud)
    acme, offer = cloud.add_tenant("acme"), add_fraction_offer(cloud, 20_000)
    fractions = [cloud.run(acme, offer=offer), acme.launch(offer=offer)]
    acme.launch()
    assert "2 workload(s)" in cloud.operator.refusal("PATCH", "operator/pools/default", {"trusted": True})["detail"]
    assert cloud.operator.patch("operator/pools/default", trusted=False, placement="spread")["placement"] == "spread"
    for each in fractions:
        acme.post(f"workloads/{each}/stop")
    cloud.settle()
    found = cloud.operator.patch("operator/pools/default", trusted=True, placement=None)
    assert (found["trusted"], found["placement"]) == (True, "pack")
