"""A volume's life: created, used, grown, deleted, erased or lost."""

import pytest

from gpuaas.common.models import OutgoingMail
from gpuaas.protocol.node import VolumeErased, VolumeMeasured
from provisioning.fleet.operations.inventory import take_inventory
from tenants.access import all_tenants
from tests.rigs.storage import NFS, add_node, add_shared_type, add_volume, end, erase, refusal_of, sweep

DATA = {"data": "/data"}


def test_it_outlives_its_workloads_and_is_erased_when_deleted(cloud, node, acme):
    volume = add_volume(acme)
    first = cloud.run(acme, volumes=DATA, name="box")
    [use] = node.assignment(first).volumes
    assert (f"volumes/{use.volume.id}", use.volume.source, use.size_mib, use.path) == (volume, None, 10240, "/data")
    assert (acme.get(volume)["node"], acme.get(volume)["workloads"]) == (node.inventory.hostname, [first])

    acme.post(f"workloads/{first}/stop")
    cloud.settle()
    problem = acme.refusal("DELETE", volume)
    assert (problem["status"], f"box ({first})" in problem["detail"]) == (409, True)
    end(cloud, acme, first)
    second = cloud.run(acme, volumes={"data": "/mnt/elsewhere"})
    assert node.assignment(second).volumes[0].volume == use.volume
    end(cloud, acme, second)
    assert node.desired.erase_volumes == []

    acme.delete(volume)
    assert (acme.get(volume)["state"], node.desired.erase_volumes) == ("deleting", [use.volume])
    namesake = add_volume(acme)
    erase(node)
    assert [f"volumes/{each['id']}" for each in acme.list("volumes")] == [namesake]


def test_one_that_was_never_used_goes_at_once(acme):
    acme.delete(add_volume(acme))
    assert acme.list("volumes") == []


def test_members_control_their_own_and_admins_all(cloud, acme):
    member, rival = cloud.add_member("acme", "member"), cloud.add_tenant("rival")
    theirs, own, other = add_volume(acme), add_volume(member, "own"), add_volume(member, "other")
    for method, body in (("DELETE", None), ("PATCH", {"size_gib": 20})):
        assert member.refusal(method, theirs, body)["code"] == "not_owner"
        assert rival.refusal(method, theirs, body)["status"] == 404
    assert "no volume 'data'" in refusal_of(rival, volumes=DATA)["volumes"]
    member.delete(own)
    acme.delete(other)
    assert member.refusal("POST", "volumes", {"name": "data", "size_gib": 1})["code"] == "already_exists"
    add_volume(rival)


def test_the_operator_bounds_each_tenants_volumes(cloud, acme):
    def refusal(size_gib):
        return acme.refusal("POST", "volumes", {"name": "more", "size_gib": size_gib})["detail"]

    bounds = {"max_size_gib": 20, "max_gib_per_tenant": 25, "max_volumes_per_tenant": 2}
    cloud.operator.patch("operator/volume-types/local", **bounds)
    assert "20 GiB at most" in refusal(21)
    volume = add_volume(acme)
    assert "25 GiB in all, and the others have 10" in refusal(16)
    add_volume(acme, "second")
    assert "You may have 2" in refusal(1)
    assert acme.refusal("PATCH", volume, {"size_gib": 16})["code"] == "over_limit"
    cloud.operator.patch("operator/volume-types/local", max_gib_by_tenant={"acme": 30})
    assert acme.patch(volume, size_gib=20)["size_gib"] == 20


def test_it_grows_only_into_room_that_its_node_has(cloud, node, acme):
    volume, other = add_volume(acme), add_volume(acme, "other", 60)
    workload = cloud.run(acme, volumes={**DATA, "other": "/other"})
    assert "can only grow" in acme.refusal("PATCH", volume, {"size_gib": 9})["detail"]
    assert "grow to 40 GiB" in acme.refusal("PATCH", volume, {"size_gib": 41})["detail"]
    acme.patch(volume, size_gib=40)
    assert node.assignment(workload).volumes[0].size_mib == 40 * 1024

    end(cloud, acme, workload)
    acme.delete(other)
    assert acme.refusal("PATCH", volume, {"size_gib": 41})["code"] == "no_room_for_volume"
    erase(node)
    acme.patch(volume, size_gib=100)


def test_a_node_that_has_shrunk_takes_no_more(cloud, node, acme):
    add_volume(acme, size_gib=50), add_volume(acme, "more", 1)
    cloud.run(acme, volumes=DATA)
    with all_tenants():
        take_inventory(node.id, node.inventory.model_copy(update={"volume_mib": 1024}))
    assert "need 51200 MiB" in cloud.operator.get(f"operator/nodes/{node.id}")["warnings"][0]
    assert "has room" in refusal_of(acme, volumes={"more": "/more"})["volumes"]


@pytest.mark.parametrize("kind", ["local", "nfs"])
def test_a_node_speaks_only_for_volumes_that_it_was_given(cloud, node, acme, kind):
    add_shared_type(cloud)
    volume = add_volume(acme, type=kind)
    volume_id, workload = acme.get(volume)["id"], cloud.run(acme, volumes=DATA)
    stranger = add_node(cloud)
    node.report(VolumeMeasured(volume_id=volume_id, used_mib=7), VolumeErased(volume_id=volume_id))
    stranger.report(VolumeMeasured(volume_id=volume_id, used_mib=8), VolumeErased(volume_id="vol_none"))
    assert acme.get(volume)["used_mib"] == 7
    end(cloud, acme, workload)
    acme.delete(volume)
    stranger.report(VolumeErased(volume_id=volume_id))
    assert acme.get(volume)["state"] == "deleting"


def test_a_shared_volume_is_erased_by_some_node_that_reaches_it(cloud, node, acme):
    cloud.operator.post("operator/pools", id="far")
    far, second = add_node(cloud, pool="far"), add_node(cloud)
    add_shared_type(cloud)
    volume = add_volume(acme, type="nfs")
    end(cloud, acme, cloud.run(acme, volumes=DATA))
    acme.delete(volume)

    def erasers():
        sweep()
        return [each for each in (node, second, far) if each.desired.erase_volumes]

    assert erasers() == [node]
    assert node.desired.erase_volumes[0].source.model_dump() == NFS
    cloud.pass_time(minutes=11)
    assert erasers() == [second]
    second.silent = True
    cloud.pass_time(minutes=2)
    assert erasers() == [node]
    assert "yet to be erased" in cloud.operator.refusal("DELETE", "operator/volume-types/nfs")["detail"]
    erase(node)
    cloud.operator.delete("operator/volume-types/nfs")


def test_removing_its_node_takes_force_and_loses_it(cloud, node, acme, settings):
    settings.MAIL_ENABLED = True
    volume, doomed = add_volume(acme), add_volume(acme, "doomed")
    end(cloud, acme, cloud.run(acme, volumes={**DATA, "doomed": "/doomed"}))
    acme.delete(doomed)
    add_node(cloud)
    assert "acme/data" in cloud.operator.refusal("DELETE", f"operator/nodes/{node.id}")["detail"]
    cloud.operator.post(f"operator/nodes/{node.id}/cordon")
    waiting = acme.launch(volumes=DATA)
    cloud.pass_time(hours=1)
    cloud.operator.delete(f"operator/nodes/{node.id}?force=true")
    cloud.settle()
    sweep()
    cloud.pass_time(hours=5)

    [lost] = acme.list("volumes")
    assert (lost["state"], lost["total_micros_per_hour"], lost["cost_micros"]) == ("lost", 0, 1370)
    assert OutgoingMail.objects.get(subject__contains="is lost").recipient == acme.user.email
    assert (acme.state(waiting), "was lost with its node" in acme.workload(waiting)["reason"]) == ("stopped", True)
    end(cloud, acme, waiting)
    acme.delete(volume)
    assert acme.list("volumes") == []


def test_the_operator_can_delete_it_from_under_stopped_workloads(cloud, node, acme, settings):
    settings.MAIL_ENABLED = True
    volume, workload = add_volume(acme), cloud.run(acme, volumes=DATA)
    assert "Stop them first" in cloud.operator.refusal("DELETE", f"operator/{volume}")["detail"]
    acme.post(f"workloads/{workload}/stop")
    cloud.settle()
    assert [each["tenant"] for each in cloud.operator.list(f"operator/volumes?node={node.id}")] == ["acme"]
    cloud.operator.delete(f"operator/{volume}")
    assert OutgoingMail.objects.get(subject__contains="was deleted").recipient == acme.user.email
    assert "no volume 'data'" in acme.refusal("POST", f"workloads/{workload}/start", {})["detail"]
