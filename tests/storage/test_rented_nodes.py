"""A rented node takes a local volume only if the operator allows it, and is then never given back with it."""

import pytest

from tests.rigs.renting import Renting
from tests.rigs.storage import add_node, add_shared_type, add_volume, erase, node_of, refusal_of, sweep

BOX = {"offer": "l4", "volumes": {"data": "/data"}}


@pytest.fixture
def renting(cloud, aws):
    return Renting(cloud, aws, keep_files_s=600)


@pytest.fixture
def acme(cloud, renting):
    return cloud.add_tenant("acme")


def allow(cloud):
    cloud.operator.patch("operator/volume-types/local", on_rented_nodes=True)


def boot(renting, volume_gib=100):
    renting.work()
    node = renting.join(renting.aws.live[-1], volume_mib=volume_gib * 1024)
    renting.work()
    return node


def test_by_default_nothing_is_rented_for_a_local_volume(cloud, renting, acme):
    add_volume(acme)
    assert "No owned node" in refusal_of(acme, **BOX)["volumes"]
    owned = add_node(cloud, 1, model="NVIDIA L4")
    blocker = cloud.run(acme, offer="l4")
    waiting = acme.launch(**BOX)
    renting.work()
    assert renting.states == []

    spare = acme.launch(offer="l4")
    boot(renting)
    acme.delete(f"workloads/{spare}")
    renting.work(2)
    assert acme.state(waiting) == "queued"
    acme.delete(f"workloads/{blocker}")
    renting.work(2)
    assert node_of(cloud, waiting) is owned


def test_a_shared_volume_holds_no_node(cloud, renting, acme):
    add_shared_type(cloud)
    volume, box = add_volume(acme, type="nfs"), acme.launch(**BOX)
    boot(renting, 0)
    assert acme.state(box) == "running"
    acme.delete(f"workloads/{box}")
    renting.work(4, minutes=11)
    assert (renting.states, acme.get(volume)["state"]) == (["ended"], "ready")


def test_nothing_gives_back_a_node_with_the_only_copy(cloud, renting, acme):
    allow(cloud)
    volume, box = add_volume(acme), acme.launch(**BOX, preemptible=True)
    node = boot(renting)
    [rental] = cloud.operator.list("operator/rentals")
    assert (acme.state(box), rental["market"]) == ("running", "on-demand")
    acme.delete(f"workloads/{box}")
    renting.scale(max_nodes=0, max_micros_per_month=1)
    renting.work(4, minutes=30)
    assert node.desired.holds_files
    assert "acme/data" in cloud.operator.list("operator/rentals")[0]["reason"]
    assert "is idle at" in renting.alerts["kept"]
    assert cloud.operator.list("operator/volumes")[0]["holds_rented_node"]

    release = cloud.operator.refusal("POST", f"operator/rentals/{rental['id']}/release", {"force": True})
    removal = cloud.operator.refusal("DELETE", f"operator/nodes/{node.id}?force=true")
    assert release["code"] == removal["code"] == "node_has_volumes"
    assert cloud.operator.refusal("DELETE", "operator/clouds/aws")["code"] == "in_use"
    cloud.operator.patch("operator/clouds/aws", enabled=False)
    cloud.operator.post(f"operator/nodes/{node.id}/drain")
    renting.work(2, minutes=30)
    node.silent = True
    renting.work(4, hours=1)
    assert (renting.states, acme.get(volume)["state"]) == (["serving"], "ready")

    acme.delete(volume)
    renting.work(3, minutes=1)
    assert (renting.states, acme.list("volumes")) == (["ended"], [])


def test_stopped_files_get_their_whole_time_once_the_volume_is_gone(cloud, renting, acme):
    allow(cloud)
    volume, box = add_volume(acme), acme.launch(**BOX)
    node = boot(renting)
    acme.post(f"workloads/{box}/stop")
    renting.work(3, minutes=30)
    assert "will be lost" not in acme.workload(box)["reason"]
    cloud.operator.delete(f"operator/{volume}")
    erase(node)
    renting.work(2, minutes=1)
    assert (renting.states, "will be lost" in acme.workload(box)["reason"]) == (["serving"], True)
    renting.work(3, minutes=10)
    assert renting.states == ["ended"]


def test_a_new_volume_keeps_off_an_idle_spot_node(cloud, renting, acme):
    allow(cloud)
    job = acme.submit(offer="l4", preemptible=True)
    spot = boot(renting)
    spot.exit(job)
    add_volume(acme)
    box = acme.launch(**BOX, preemptible=True)
    assert boot(renting) is node_of(cloud, box) is not spot
    assert [each["market"] for each in cloud.operator.list("operator/rentals")] == ["on-demand", "spot"]


def test_jobs_that_share_a_new_volume_have_one_node_rented(cloud, renting, acme):
    allow(cloud)
    add_volume(acme)
    for _ in range(4):
        acme.submit(**BOX)
    boot(renting)
    renting.work(2)
    assert [each["gpus"] for each in cloud.operator.list("operator/rentals")] == [1]


def test_a_launch_does_not_wait_for_a_rental_that_an_idle_node_would_prevent(cloud, renting, acme):
    allow(cloud)
    add_node(cloud, 1, model="NVIDIA L4", volume_gib=5)
    add_volume(acme)
    assert "has room" in refusal_of(acme, **BOX)["volumes"]


def test_a_node_that_joins_too_small_is_not_rented_again(cloud, renting, acme):
    allow(cloud)
    add_volume(acme)
    box = acme.launch(**BOX)
    boot(renting, 5)
    renting.work(4, minutes=11)
    sweep()
    assert (renting.states, acme.state(box)) == (["ended"], "stopped")


def test_a_volume_is_lost_only_when_the_cloud_confirms_its_machines_end(cloud, renting, acme):
    allow(cloud)
    volume, _ = add_volume(acme), acme.launch(**BOX)
    renting.aws.ec2.stale_listings = True
    boot(renting).silent = True
    renting.work(4, minutes=11)
    assert (renting.states, acme.get(volume)["state"]) == (["serving"], "ready")
    assert any("no longer lists" in each["text"] for each in cloud.operator.list("operator/cloud-alerts"))
    renting.aws.catch_up()
    renting.aws.end(renting.aws.live[0])
    renting.work(2, minutes=1)
    assert (renting.states, acme.get(volume)["state"]) == (["ended"], "lost")
