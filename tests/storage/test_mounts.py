"""What the operator publishes: mounts, and shared volume types."""

import pytest
from pydantic import ValidationError

from gpuaas.protocol.sources import SourceDraft
from tests.rigs.storage import (
    DATA_SET,
    NFS,
    add_mount,
    add_node,
    add_shared_type,
    add_volume,
    as_grants,
    node_of,
    refusal_of,
    sweep,
)

SET = {"imagenet": "/imagenet"}
MOUNT = "operator/mounts/imagenet"


def test_a_tenant_gets_what_it_was_granted_and_sees_no_source(cloud, node, acme):
    writer, rival = cloud.add_tenant("writer"), cloud.add_tenant("rival")
    add_mount(cloud, ("acme", True), ("writer", False), description="ILSVRC")
    assert acme.list("mounts") == [{"name": "imagenet", "description": "ILSVRC", "read_only": True}]
    for api, read_only in ((acme, True), (writer, False)):
        [use] = node.assignment(cloud.run(api, mounts=SET)).mounts
        assert (use.source.location, use.path, use.read_only) == (DATA_SET["location"], "/imagenet", read_only)
    assert rival.list("mounts") == []
    assert "no mount 'imagenet'" in refusal_of(rival, mounts=SET)["mounts"]
    add_volume(acme)
    assert "overlap" in refusal_of(acme, mounts=SET, volumes={"data": "/imagenet"})["mounts"]


def test_withdrawing_or_tightening_a_grant_stops_only_its_users(cloud, node, acme):
    tightened, loosened = cloud.add_tenant("tightened"), cloud.add_tenant("loosened")
    add_mount(cloud, ("acme", True), ("tightened", False), ("loosened", True))
    running = {api: cloud.run(api, mounts=SET) for api in (acme, tightened, loosened)}
    bystander, queued = cloud.run(acme), acme.launch(mounts=SET)
    cloud.operator.patch(MOUNT, grants=as_grants(("tightened", True), ("loosened", False)))
    cloud.settle()
    assert [api.state(each) for api, each in running.items()] == ["stopped", "stopped", "running"]
    assert (acme.state(bystander), acme.state(queued)) == ("running", "stopped")
    assert acme.workload(running[acme])["reason"] == "The operator withdrew the mount 'imagenet'."
    assert "no mount" in acme.refusal("POST", f"workloads/{running[acme]}/start", {})["detail"]

    tightened.post(f"workloads/{running[tightened]}/start")
    cloud.settle()
    assert node.assignment(running[tightened]).mounts[0].read_only
    cloud.operator.delete(MOUNT)
    cloud.settle()
    assert loosened.state(running[loosened]) == "stopped"


def test_a_mount_on_one_node_pins_its_workloads_and_their_new_volumes(cloud, node, acme):
    home = add_node(cloud, volume_gib=15)
    add_mount(cloud, ("acme", True), node=home.id)
    volume, _ = add_volume(acme), add_volume(acme, "more")
    cloud.run(acme)
    assert node_of(cloud, cloud.run(acme, mounts=SET, volumes={"data": "/data"})) is home
    assert acme.get(volume)["node"] == home.inventory.hostname
    assert "cannot take the volume 'more'" in refusal_of(acme, mounts=SET, volumes={"more": "/more"})["volumes"]
    assert "Only one node" in refusal_of(acme, mounts=SET, kind="job", command=["train"], nodes=2)["mounts"]


def test_a_wait_ends_when_its_mount_moves_out_of_reach(cloud, node, acme):
    cloud.operator.post("operator/pools", id="far")
    add_mount(cloud, ("acme", True))
    waiting = acme.launch(mounts=SET)
    cloud.operator.patch(MOUNT, pools=["far"])
    cloud.settle()
    assert acme.state(waiting) == "queued"
    sweep()
    assert "cannot reach the mount" in acme.workload(waiting)["reason"]


def test_the_operators_mistakes_are_named(cloud, node, acme):
    def fault(method, path, **body):
        return cloud.operator.refusal(method, f"operator/{path}", body or None)["detail"]

    mount = {"id": "set", "source": DATA_SET}
    add_shared_type(cloud)
    assert "which pools" in fault("POST", "mounts", **mount)
    assert "not both" in fault("POST", "mounts", **mount, pools=["default"], node=node.id)
    assert "no pool 'typo'" in fault("POST", "mounts", **mount, pools=["typo"])
    assert "No owned node" in fault("POST", "mounts", **mount, node="typo")
    assert "no tenant 'typo'" in fault("POST", "mounts", **mount, node=node.id, grants=as_grants(("typo", True)))
    assert "twice" in fault("POST", "mounts", **mount, node=node.id, grants=as_grants(*[("acme", True)] * 2))
    around = {**NFS, "location": "files.example:/"}
    assert "overlaps the volume type 'nfs'" in fault("POST", "mounts", id="all", source=around, pools=["default"])
    assert cloud.operator.list("operator/mounts") == []

    assert "own disk" in fault("PATCH", "volume-types/local", source=NFS)
    assert "built in" in fault("DELETE", "volume-types/local")
    add_volume(acme, type="nfs")
    assert "still have volumes" in fault("DELETE", "volume-types/nfs?force=true")


@pytest.mark.parametrize(
    "source",
    [
        ("folder", "/mnt/data-sets/v1.2", ""),
        ("nfs", "fs-0123.efs.example:/", "nfsvers=4.1,rsize=1048576,hard,timeo=600,noresvport"),
        ("nfs", "[fd00::5]:/export", ""),
        ("lustre", "10.0.0.5@tcp:10.0.0.6@tcp:/scratch/sets", "flock"),
    ],
)
def test_usual_sources_pass(source):
    assert tuple(dict(SourceDraft(**dict(zip(SourceDraft.model_fields, source, strict=True)))).values()) == source


@pytest.mark.parametrize(
    "source",
    [
        *(("folder", each, "") for each in ("/", "data", "/data/../etc", "/etc/ssh", "/var", "/a b", "/a:b", "/a,b")),
        *(("nfs", each, "") for each in ("-o:/x", "--bind", "/dev/sda", "host:/x\n-o", "host:/x y", "host:x")),
        *(("nfs", "host:/x", each) for each in ("-o", "bind", "hard,remount", "hard suid", "x-mount.mkdir", "a,,b")),
        ("lustre", "-n@tcp:/scratch", ""),
        ("folder", "/data", "ro"),
    ],
)
def test_a_source_cannot_be_taken_for_a_flag_or_reach_the_nodes_own_files(source):
    with pytest.raises(ValidationError):
        SourceDraft(**dict(zip(SourceDraft.model_fields, source, strict=True)))
