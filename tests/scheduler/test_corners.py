"""Where two rules meet: reservations and evictions, limits and order, guarantees and nodes that change."""

from dataclasses import replace

from gpuaas.scheduler.decisions import Cause, Ground
from gpuaas.scheduler.model import ANY, Node
from gpuaas.scheduler.policy import DAY_S, HOUR_S
from tests.rigs.cluster import GPU, Cluster, quota


def change_node(cluster, index, **changes):
    cluster.nodes[index] = replace(cluster.nodes[index], **changes)
    cluster.snapshot = cluster.rebuilt()


def test_a_run_that_is_leaving_elsewhere_opens_no_way_through_a_reservation():
    cluster = Cluster([8, Node("other", {"a100": 1})], grace_s=HOUR_S, a=quota(), c=quota())
    cluster.teach("a", 600, gpus=4)
    cluster.teach("a", DAY_S)
    cluster.running("a", 4)
    cluster.running("c", gpu_type="a100", preemptible=True)
    cluster.set_quota("c", quota(limit=0))
    cluster.submit("a", 8, priority=1)
    cluster.pass_time(1)
    long_job = cluster.submit("a")
    assert (cluster.settle(), cluster.cause(long_job)) == ([], Cause.BEHIND_RESERVATION)


def test_a_stream_of_resumable_jobs_holds_up_a_large_one_for_about_a_day_at_most():
    cluster = Cluster([8], a=quota())
    cluster.teach("a", 20 * DAY_S, gpus=8, user="large")
    for n in range(8):
        cluster.submit("a", lasts_s=3600 + 450 * n, resumable=True)
    cluster.settle()
    large = cluster.submit("a", 8, user="large")

    def keep_some_waiting():
        while len(cluster.snapshot.waiting) < 3:
            cluster.submit("a", lasts_s=3600, resumable=True)

    cluster.pass_time(DAY_S + 3 * HOUR_S, keep_some_waiting)
    assert large in cluster.started_at


def test_a_tenant_at_its_limit_can_still_put_urgent_work_first():
    cluster = Cluster([8], grace_s=30, a=quota(limit=4))
    slow = [cluster.running("a", 2, resumable=True, priority=priority) for priority in (-1, 0)]
    urgent = cluster.submit("a", 2, priority=1)
    cluster.submit("a", 2, priority=-1)
    cluster.pass_time(29)
    assert (cluster.cause(urgent), cluster.used_gpus()) == (Cause.MAKING_ROOM, {"a": 4})
    cluster.pass_time(600)
    assert (cluster.started_at, cluster.evictions) == ({urgent: 30}, [(slow[0], Ground.REORDER)])


def test_nothing_is_displaced_if_the_limit_would_still_be_passed():
    cluster = Cluster([8], a=quota(limit=4))
    cluster.running("a", 2)
    cluster.running("a", 2, resumable=True, priority=-1)
    urgent = cluster.submit("a", 4, priority=1)
    assert (cluster.settle(), cluster.evictions, cluster.cause(urgent)) == ([], [], Cause.LIMIT)


def test_work_on_a_closed_node_keeps_its_part_of_the_guarantee():
    cluster = Cluster([8, 8], a=quota(8), b=quota(8))
    cluster.running("a", 8, on="n0")
    change_node(cluster, 0, open=False)
    second = cluster.submit("a", 4)
    assert (cluster.settle(), cluster.cause(second)) == ([], Cause.GUARANTEED_TO_OTHERS)


def test_work_on_a_closed_node_takes_nothing_from_what_is_guaranteed_to_nobody():
    cluster = Cluster([8, 8], a=quota())
    cluster.running("a", 8, on="n0")
    change_node(cluster, 0, open=False)
    second = cluster.submit("a", 8)
    assert cluster.settle() == [second]


def test_quota_that_is_kept_for_one_type_leaves_other_types_alone():
    cluster = Cluster([8, Node("other", {"a100": 8})], a=quota(), b=quota(), c=quota({GPU: 4}))
    cluster.running("b", 2)
    cluster.submit("a", 4)
    cluster.pass_time(HOUR_S)
    job = cluster.submit("b", gpu_type="a100")
    assert cluster.settle() == [job]


def test_a_request_whose_node_is_closed_keeps_none_of_the_limit():
    cluster = Cluster([8, Node("closed", {GPU: 8}, open=False)], a=quota(limit=8))
    cluster.running("a", 2)
    stuck = cluster.submit("a", 8, pinned=("closed",), priority=1)
    cluster.pass_time(HOUR_S)
    job = cluster.submit("a")
    assert (cluster.settle(), cluster.cause(stuck)) == ([job], Cause.PINNED_NODE_CLOSED)


def test_a_newly_dedicated_node_is_taken_back_from_others_when_its_tenant_wants_it():
    cluster = Cluster([8], a=quota(), b=quota())
    guest = cluster.running("b", 8, preemptible=True)
    change_node(cluster, 0, dedicated_to="a")
    assert not cluster.decide().evictions
    job = cluster.submit("a", 4)
    eviction = cluster.decide().evictions[guest]
    assert (eviction.ground, eviction.for_request) == (Ground.GUARANTEE, job)


def test_a_gang_uses_a_guarantee_that_spans_dedicated_and_shared_nodes():
    cluster = Cluster([Node("own", {GPU: 8}, dedicated_to="a"), 8, 8], grace_s=30, a=quota(16), b=quota(8))
    for _ in range(2):
        cluster.running("b", 8, preemptible=True)
    gang = cluster.submit("a", 8, nodes=2)
    cluster.submit("a", 1, priority=-1)
    cluster.pass_time(60)
    assert "own" in cluster.snapshot.running[gang].nodes
    assert [ground for _, ground in cluster.evictions] == [Ground.GUARANTEE]


def test_a_lowered_limit_does_not_evict_for_what_another_pool_is_already_giving_up():
    cluster = Cluster([8], a=quota(limit=4, elsewhere_milli={ANY: 4000}, leaving_elsewhere_milli={ANY: 4000}))
    cluster.running("a", 4, preemptible=True)
    assert not cluster.decide().evictions


def test_small_runs_move_aside_even_if_a_tenant_with_no_funds_wants_the_gaps():
    cluster = Cluster([8, 8], a=quota(), b=quota(), c=quota(funded=False))
    for node in ("n0", "n1"):
        cluster.running("b", on=node, resumable=True)
    cluster.submit("c")
    large = cluster.submit("a", 8)
    assert large in cluster.settle()
    assert [ground for _, ground in cluster.evictions] == [Ground.CONSOLIDATE]
