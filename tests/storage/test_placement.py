"""Where workloads with volumes go, and what they are told when they cannot."""

from functools import partial

from provisioning.agents.desired import orders_for
from provisioning.fleet.models import Pool
from provisioning.scheduling.snapshots import read_scene
from provisioning.scheduling.tasks import run_cycle
from tenants.access import all_tenants
from tests.rigs.cloud import at_once
from tests.rigs.storage import add_mount, add_node, add_shared_type, add_volume, end, node_of, refusal_of, sweep

DATA = {"data": "/data"}


def test_a_local_volume_pins_its_workloads_and_the_quote_says_so(cloud, node, acme):
    def notes():
        return " ".join(acme.post("quotes", offer="h100", volumes=DATA)["notes"])

    add_volume(acme)
    assert "will stay on the node where this first runs" in notes()
    end(cloud, acme, cloud.run(acme, volumes=DATA))
    assert f"pins it to node {node.inventory.hostname}" in notes()

    blocker = cloud.run(rival := cloud.add_tenant("rival"), gpus=8)
    add_node(cloud)
    job, behind = acme.submit(volumes=DATA), acme.submit()
    cloud.settle()
    assert (acme.state(job), acme.state(behind)) == ("queued", "running")
    assert acme.workload(job)["reason"] == (
        "Waiting for room on a node that its storage allows: it needs 1 × h100, and 0 are free. "
        f"The volume 'data' pins it to node {node.inventory.hostname}."
    )
    end(cloud, rival, blocker)
    assert node_of(cloud, job) is node


def test_a_wait_names_the_mount_or_the_new_volume_behind_it(cloud, node, acme):
    add_node(cloud, volume_gib=5)
    add_volume(acme), add_mount(cloud, ("acme", True), node=node.id)
    cloud.operator.post(f"operator/nodes/{node.id}/cordon")
    waiting = acme.submit(mounts={"imagenet": "/imagenet"}), acme.submit(volumes=DATA)
    cloud.settle()
    closed = "Waiting for a node that its storage allows: none is in service."
    assert [acme.workload(each)["reason"] for each in waiting] == [
        f"{closed} The mount 'imagenet' pins it to node {node.inventory.hostname}.",
        f"{closed} Only a node that can keep the volume 'data' (10 GiB) will do.",
    ]


def test_a_running_rank_is_told_that_its_volume_has_grown(cloud, node, acme):
    def outline():
        with all_tenants():
            return orders_for(node.id).outline

    volume = add_volume(acme)
    box = cloud.run(acme, volumes=DATA)
    sent = outline()
    cloud.pass_time(seconds=5)
    assert outline() == sent
    acme.patch(volume, size_gib=20)
    assert outline() != sent
    assert node.assignment(box).volumes[0].size_mib == 20 * 1024


def test_an_evicted_job_waits_for_its_volume(cloud, node, acme):
    owner = cloud.add_tenant("owner", guarantee_gpus=8)
    add_volume(acme)
    job = cloud.run(acme, kind="job", command=["train"], gpus=8, preemptible=True, volumes=DATA)
    with all_tenants():  # so that no plan evicts it in order to move it
        assert read_scene(Pool.objects.get()).snapshot.running[job].request.pinned == (node.id,)
    cloud.pass_time(hours=1)
    claim = owner.launch(gpus=8)
    cloud.settle(), cloud.settle()
    add_node(cloud)
    cloud.settle()
    assert (acme.state(job), owner.state(claim)) == ("queued", "running")
    end(cloud, owner, claim)
    assert node_of(cloud, job) is node


def test_a_shared_volume_pins_nothing_and_serves_every_rank(cloud, node, acme):
    other = add_node(cloud)
    add_shared_type(cloud)
    volume = add_volume(acme, size_gib=500, type="nfs")
    job = cloud.run(acme, kind="job", command=["train"], nodes=2, volumes=DATA)
    assert node.assignment(job).volumes == other.assignment(job).volumes != []
    assert (acme.get(volume)["node"], acme.post("quotes", offer="h100", volumes=DATA)["notes"]) == (None, [])


def test_launches_that_could_never_have_their_storage_are_refused(cloud, node, acme):
    def fault(volumes, **spec):
        return refusal_of(acme, volumes=volumes, **spec)["volumes"]

    cloud.operator.post("operator/pools", id="far")
    small, _ = add_node(cloud, 2, volume_gib=300), add_node(cloud, pool="far")
    add_shared_type(cloud, pools=["far"])
    add_volume(acme, size_gib=200), add_volume(acme, "huge", 301), add_volume(acme, "shared", type="nfs")
    add_volume(acme, "little")
    assert "no volume 'dta'" in fault({"dta": "/data"})
    assert "overlap" in fault({"data": "/data", "little": "/data/little"})
    assert "needs a shared one" in fault(DATA, kind="job", command=["train"], nodes=2)
    assert "room for the volume 'huge' (301 GiB)" in fault({"huge": "/huge"})
    assert "has room" in fault(DATA, gpus=4)
    assert "cannot reach" in fault({"shared": "/shared"}, pool="default")
    assert acme.workload(acme.launch(volumes={"shared": "/shared"}))["pool"] == "far"

    assert node_of(cloud, cloud.run(acme, volumes=DATA)) is small
    assert node_of(cloud, cloud.run(acme, gpus=4, volumes={"little": "/data-2"})) is node
    assert "cannot hold 4 ×" in fault(DATA, gpus=4)
    assert "cannot have both" in fault({**DATA, "little": "/little"})
    assert "in the pool default and not in far" in fault(DATA, pool="far")
    cloud.add_tenant("rival")
    cloud.operator.patch(f"operator/nodes/{small.id}", dedicated_to="rival")
    assert "dedicated to another tenant" in fault(DATA)


def test_with_no_offer_named_it_takes_one_that_its_node_has(cloud, node, acme):
    add_node(cloud, model="NVIDIA A100")
    cloud.operator.patch("operator/offers/a100", price_micros_per_hour=1)
    add_volume(acme)
    cloud.run(acme, volumes=DATA)
    assert acme.post("workloads", volumes=DATA)["offer"] == "h100"


def test_workloads_that_race_for_one_new_volume_end_on_one_node(cloud, node):
    add_node(cloud), add_node(cloud)
    acme = cloud.add_tenant("acme", limit_gpus=24)
    add_volume(acme)
    jobs = [acme.submit(gpus=8, volumes=DATA) for _ in range(3)]
    homes = set()
    for _ in jobs:
        cloud.settle()
        [job] = [each for each in jobs if acme.state(each) == "running"]
        homes.add(home := node_of(cloud, job))
        home.exit(job)
    assert len(homes) == 1


def test_one_cycle_does_not_overbook_a_node_and_the_loser_is_told(cloud, node, acme):
    other = add_node(cloud)
    for name in "abc":
        add_volume(acme, name, 60)
    workloads = [acme.launch(volumes={name: "/data"}) for name in "abc"]
    cloud.settle()
    assert {node_of(cloud, each) for each in workloads[:2]} == {node, other}
    sweep()
    assert acme.state(workloads[2]) == "stopped"
    assert "has room for the volume 'c'" in acme.workload(workloads[2])["reason"]


def test_a_new_volume_takes_whichever_able_node_frees_up_first(cloud):
    able, rival = [add_node(cloud), add_node(cloud)], cloud.add_tenant("rival", limit_gpus=16)
    blockers = [cloud.run(rival, gpus=8) for _ in able]
    add_node(cloud, volume_gib=0)
    add_volume(acme := cloud.add_tenant("acme"))
    job = acme.submit(volumes=DATA)
    cloud.settle(), sweep()
    assert acme.state(job) == "queued"
    freed = node_of(cloud, blockers[0])
    end(cloud, rival, blockers[0])
    assert node_of(cloud, job) is freed


def test_a_guarantee_is_met_on_a_node_that_can_keep_the_volume(cloud):
    rival, acme = cloud.add_tenant("rival", limit_gpus=24), cloud.add_tenant("acme")
    lent = add_node(cloud, volume_gib=20)
    cloud.run(rival, gpus=8, preemptible=True)
    add_node(cloud, volume_gib=500)
    cloud.run(rival, gpus=8)
    add_node(cloud, volume_gib=0)
    spared = cloud.run(rival, gpus=8, preemptible=True)
    cloud.operator.patch("operator/tenants/acme/quota", guarantee_gpus=8)
    cloud.pass_time(hours=1)
    add_volume(acme)
    job = acme.submit(gpus=8, volumes=DATA)
    cloud.settle(), cloud.settle()
    assert (node_of(cloud, job), rival.state(spared)) == (lent, "running")


def test_cycles_of_two_pools_give_a_volume_one_node(committing_cloud):
    cloud = committing_cloud
    cloud.operator.post("operator/pools", id="far")
    add_node(cloud), add_node(cloud, pool="far")
    acme = cloud.add_tenant("acme")
    volume = add_volume(acme)
    workloads = [acme.launch(pool=pool, volumes=DATA) for pool in ("default", "far")]
    at_once(lambda: run_cycle("default"), lambda: run_cycle("far"), lambda: acme.patch(volume, size_gib=20))
    sweep()
    assert sorted(map(acme.state, workloads)) == ["starting", "stopped"]


def test_a_launch_and_a_deletion_do_not_both_succeed(committing_cloud):
    add_node(committing_cloud)
    acme = committing_cloud.add_tenant("acme")
    for name in "abcde":
        volume, spec = add_volume(acme, name), {"offer": "h100", "volumes": {name: "/data"}}
        replies = at_once(partial(acme.request, "POST", "workloads", spec), partial(acme.request, "DELETE", volume))
        assert [each.status_code for each in replies] in ([201, 409], [422, 204])
