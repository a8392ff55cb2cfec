import pytest

from gpuaas.scheduler.decisions import Cause
from gpuaas.scheduler.policy import Policy
from tests.rigs.cluster import Cluster, quota

DAY_S = 86_400


def test_small_work_leaves_whole_nodes_whole():
    cluster = Cluster([8, 8])
    cluster.running("a", 1, on="n1")
    job = cluster.submit("a", 2)
    cluster.settle()
    assert cluster.snapshot.running[job].nodes == ("n1",)


def test_priority_then_a_deadline_at_risk_then_the_likely_shortest_goes_first():
    cluster = Cluster([1])
    cluster.teach("a", 3600)
    cluster.teach("a", 60, user="quick")
    low = cluster.submit("a", user="quick", priority=-1, lasts_s=10)
    relaxed = cluster.submit("a", deadline=30 * DAY_S, lasts_s=10)
    quick = cluster.submit("a", user="quick", lasts_s=10)
    due = cluster.submit("a", deadline=4000, lasts_s=10)
    high = cluster.submit("a", priority=1, lasts_s=10)
    cluster.pass_time(50)
    assert cluster.ended == [high, due, quick, relaxed, low]


def test_priority_does_not_reach_across_tenants():
    cluster = Cluster([2])
    cluster.running("a", resumable=True)
    humble, _ = cluster.submit("b", priority=-1, resumable=True), cluster.submit("a", priority=1)
    assert cluster.settle()[0] == humble
    cluster.pass_time(3600)
    assert cluster.used_gpus() == {"a": 1, "b": 1}


def test_users_of_a_tenant_share_it():
    cluster = Cluster([8])
    for user in ["ann"] * 8 + ["bo"] * 8:
        cluster.submit("a", user=user)
    cluster.settle()
    assert cluster.used_gpus(lambda request: request.user) == {"ann": 4, "bo": 4}


def test_a_user_with_long_jobs_is_not_shut_out_by_one_with_short_jobs():
    cluster = Cluster([4])
    cluster.teach("a", 60, user="quick")
    cluster.teach("a", 5 * DAY_S, user="slow")
    for n in range(400):
        cluster.submit("a", user="quick", lasts_s=600 + n)
    for _ in range(2):
        cluster.submit("a", user="slow")
    cluster.pass_time(cluster.policy.user_patience_s + 2400)
    assert cluster.used_gpus(lambda request: request.user) == {"quick": 2, "slow": 2}


@pytest.mark.parametrize(
    ("flood", "limit"), [("a", None), ("b", None), ("a", 8)], ids=["its own tenant's", "another's", "under a limit"]
)
def test_a_stream_of_small_jobs_does_not_starve_a_large_one(flood, limit):
    cluster = Cluster([8] if limit is None else [8, 8], a=quota(limit=limit), b=quota())
    for n in range(8):
        cluster.submit(flood, lasts_s=600 + 67 * n)
    cluster.settle()
    large = cluster.submit("a", 8, lasts_s=600, user="big")

    def keep_flooding():
        while len(cluster.snapshot.waiting) < 3:
            cluster.submit(flood, lasts_s=1000)

    cluster.pass_time(cluster.policy.user_patience_s + 3600, keep_flooding)
    assert large in cluster.ended


def test_an_overdue_request_starts_however_wrong_the_predictions_are():
    cluster = Cluster([8], policy=Policy(overdue_s=7200))
    cluster.running("a", lasts_s=100)
    large = cluster.submit("a", 8, priority=-1)

    def keep_flooding():
        cluster.teach("a", 10)
        if len(cluster.snapshot.running) + len(cluster.snapshot.waiting) < 6:
            cluster.submit("a", lasts_s=1111)

    cluster.pass_time(7200 + 300 + 1111, keep_flooding)
    assert large in cluster.snapshot.running


def test_only_what_is_likely_to_be_gone_in_time_backfills_a_reservation():
    cluster = Cluster([8])
    cluster.teach("a", 20_000, gpus=4)
    cluster.teach("a", 100, user="quick")
    cluster.teach("a", 200_000, user="slow")
    cluster.running("a", 4)
    large = cluster.submit("a", 8, priority=1)
    slow, quick, limited = (
        cluster.submit("a", user="slow"),
        cluster.submit("a", user="quick"),
        cluster.submit("a", user="slow", run_limit_s=600),
    )
    assert sorted(cluster.settle()) == [quick, limited]
    assert (cluster.cause(large), cluster.cause(slow)) == (Cause.RESERVING, Cause.BEHIND_RESERVATION)


def test_a_pinned_request_waits_for_its_own_node():
    cluster = Cluster([8, 8])
    cluster.running("b", 8, on="n1")
    full, gone = cluster.submit("a", pinned=("n1",)), cluster.submit("a", pinned=("removed",))
    assert cluster.settle() == []
    assert (cluster.cause(full), cluster.cause(gone)) == (Cause.PINNED_NODE_FULL, Cause.PINNED_NODE_CLOSED)


def test_fifo_keeps_each_tenant_strictly_in_order():
    cluster = Cluster([8], policy=Policy(order="fifo"))
    cluster.running("a", 4, resumable=True, lasts_s=500)
    large, small = cluster.submit("a", 8, lasts_s=100), cluster.submit("a", priority=1, lasts_s=100)
    assert (cluster.settle(), cluster.cause(small)) == ([], Cause.IN_LINE)
    cluster.pass_time(700)
    assert (cluster.ended[1:], cluster.evictions) == ([large, small], [])
