"""What an operator sees of shared cards, their health and their topology."""

import re

import pytest

from gpuaas.protocol.node import GpuError
from provisioning.scheduling.models import Agenda
from tests.frontend.server.reading import text_of
from tests.rigs.sharing import add_fraction_offer, add_sharing_node, add_slice_offer, switch_modes


@pytest.fixture
def operator(cloud, browser_of):
    return browser_of(cloud.operator)


def pieces(operator):
    found = re.findall(r'<rect x="([\d.]+)%" width="([\d.]+)%"', operator.get("/operator/fleet").text)
    return [(float(left), float(width)) for left, width in found]


def test_slices_are_drawn_in_their_places_and_the_rest_of_the_card_is_free(cloud, operator):
    node = add_sharing_node(cloud, 1, mig=1)
    large = cloud.run(cloud.add_tenant("acme"), offer=add_slice_offer(cloud, "3g.40gb"))
    small = cloud.run(cloud.add_tenant("rival"), offer=add_slice_offer(cloud, "1g.10gb"))
    places = [(12.5 * node.assignment(each).part.start, width) for each, width in ((large, 50), (small, 12.5))]
    assert pieces(operator) == sorted(places)
    text = text_of(operator, "/operator/fleet")
    assert "2 tenants 2 slices" in text
    assert "GPUs in use 0.6 of 1 0.4 free" in text


@pytest.mark.parametrize(("trusted", "figures"), [(False, "1 of 1 0 free"), (True, "0.5 of 1 0.5 free")])
def test_the_rest_of_a_closed_card_is_unfilled_and_not_free(cloud, operator, trusted, figures):
    add_sharing_node(cloud, 1, memory_mib=81_920)
    cloud.operator.patch("operator/pools/default", trusted=trusted)
    acme, quarter = cloud.add_tenant("acme"), add_fraction_offer(cloud, 20_480)
    for _ in range(2):
        cloud.run(acme, offer=quarter)
    assert pieces(operator) == [(0, 25), (25, 25)]
    text = text_of(operator, "/operator/fleet")
    assert f"GPUs in use {figures}" in text
    assert ("Unfilled 0.5" in text, "mutual trust" in text) == (not trusted, trusted)


def test_stranded_capacity_is_shown_by_node_and_in_total(cloud, operator):
    nodes = [cloud.add_node() for _ in range(3)]
    Agenda.objects.update_or_create(
        pool_id="default", defaults={"stranded_milli": {nodes[0].id: 1500, nodes[1].id: 2000}}
    )
    text = text_of(operator, "/operator/fleet")
    assert "Stranded GPUs 3.5" in text
    assert re.findall(r"([\d.]+) stranded", text) == ["1.5", "2"]


def test_a_change_of_mode_is_pending_until_the_node_reports_it(cloud, operator):
    node = add_sharing_node(cloud, 1)
    acme, path = cloud.add_tenant("acme"), f"/operator/fleet/{node.id}"
    workload = cloud.run(acme)
    cloud.operator.patch(f"operator/nodes/{node.id}/devices/{node.inventory.gpus[0].uuid}", mig_allowed=True)
    assert "going to MIG once its work has ended" in text_of(operator, path)
    acme.delete(f"workloads/{workload}")
    cloud.settle()
    assert "going to MIG waiting for its node" in text_of(operator, path)
    assert "0 of 1 0 free" in text_of(operator, "/operator/fleet")
    switch_modes(node)
    assert "going to MIG" not in text_of(operator, path)
    assert "0 of 1 1 free" in text_of(operator, "/operator/fleet")
    assert "9.8 GiB MIG slice, 12.5% of a card" in text_of(operator, "/operator/catalog")


def test_a_faulty_gpu_is_announced_on_the_operators_pages_until_it_is_uncordoned(cloud, operator):
    node = cloud.add_node(2)
    first, second = (f"operator/nodes/{node.id}/devices/{each.uuid}" for each in node.inventory.gpus)
    cloud.operator.patch(second, cordoned=True)
    assert "faulty" not in text_of(operator, "/operator/fleet")
    node.report(GpuError(uuid=node.inventory.gpus[0].uuid, kind="ecc"))
    assert "A GPU is faulty. GPU 0 of node-1 reported" in text_of(operator, "/operator/tenants")
    text = text_of(operator, "/operator/fleet")
    assert re.search(
        r"Cordoned 2 Free 0 .* GPU 0 is cordoned. It reported .*ECC.* GPU 1 is cordoned. The operator", text
    )
    cloud.operator.patch(first, cordoned=False)
    assert "faulty" not in text_of(operator, "/operator/tenants")
    assert re.search(r"Last error, just now : It reported .*ECC", text_of(operator, f"/operator/fleet/{node.id}"))


def test_a_nodes_topology_is_shown_and_what_it_reports_is_not_saved_as_the_operators(cloud, operator):
    plain = cloud.inventory(5)
    cards = [each.model_copy(update={"island": each.index // 2}) for each in plain.gpus]
    wired = plain.model_copy(update={"gpus": cards, "rdma_devices": ["mlx5_0"], "fabric": "ib-1"})
    path = f"/operator/fleet/{cloud.join(wired).json()['node_id']}"
    assert "NVLink GPUs 0, 1 GPUs 2, 3 RDMA devices mlx5_0 Fabric ib-1" in text_of(operator, path)
    assert "value=" not in re.search(r'<input name="fabric"[^>]*>', operator.get(path).text)[0]
