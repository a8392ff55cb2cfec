import pytest

from provisioning.profiles.tasks import mark_crowded_runs
from provisioning.workloads.models import Run
from tenants.access import all_tenants
from tests.rigs.profiles import use, work
from tests.rigs.sharing import add_fraction_offer, add_sharing_node


@pytest.fixture
def node(cloud):
    cloud.operator.patch("operator/pools/default", trusted=True)
    return add_sharing_node(cloud, 1)


@pytest.fixture
def pair(cloud, node, acme):
    """A resumable job that has shown a speed of 100 alone, and one that is not resumable and has joined it."""
    spec = {"offer": add_fraction_offer(cloud, 20_000), "kind": "job", "command": ["train"]}
    job = cloud.run(acme, **spec, resumable=True)
    work(cloud, node, {job: use(throughput=100)})
    return job, cloud.run(acme, **spec)


def crowded_after(cloud, node, speeds, seconds):
    work(cloud, node, {each: use(throughput=speed) for each, speed in speeds.items()}, seconds)
    mark_crowded_runs()
    with all_tenants():
        return set(Run.objects.filter(crowded=True, ended_at=None).values_list("workload", flat=True))


def test_a_slowed_run_is_marked_however_long_that_lasts_and_cleared_when_it_recovers(cloud, node, pair):
    assert crowded_after(cloud, node, dict.fromkeys(pair, 45), 150) == set(), "it is still cooling down"
    assert crowded_after(cloud, node, dict.fromkeys(pair, 45), 900) == {pair[0]}
    assert crowded_after(cloud, node, dict.fromkeys(pair, 70), 150) == {pair[0]}
    assert crowded_after(cloud, node, dict.fromkeys(pair, 90), 150) == set()


def test_it_is_cleared_when_its_company_leaves(cloud, node, pair):
    assert crowded_after(cloud, node, {pair[0]: 45}, 300) == {pair[0]}
    node.exit(pair[1])
    assert crowded_after(cloud, node, {pair[0]: 45}, 15) == set()


def test_a_marked_run_moves_to_an_idle_card(cloud, node, acme, pair):
    spare = add_sharing_node(cloud, 1)
    cloud.operator.patch("operator/pools/default", min_run_s=0)
    assert crowded_after(cloud, node, {pair[0]: 45}, 300) == {pair[0]}
    cloud.settle()
    cloud.settle()
    assert (acme.state(pair[0]), spare.assignment(pair[0]).env["GPUAAS_RUN_NUMBER"]) == ("running", "2")
