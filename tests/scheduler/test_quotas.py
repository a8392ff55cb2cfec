from gpuaas.scheduler.decisions import Cause, Ground
from gpuaas.scheduler.fairness import shares
from gpuaas.scheduler.model import ANY, Node
from tests.rigs.cluster import GPU, Cluster, quota


def test_an_idle_guarantee_is_lent_and_taken_back():
    cluster = Cluster([8], a=quota(4), b=quota(4))
    lent = [cluster.submit("b", 4, preemptible=True) for _ in range(2)]
    assert cluster.settle() == lent
    cluster.pass_time(3600)
    job = cluster.submit("a", 4)
    assert cluster.settle() == [job]
    assert (cluster.used_gpus(), [ground for _, ground in cluster.evictions]) == ({"a": 4, "b": 4}, [Ground.GUARANTEE])


def test_work_that_cannot_be_preempted_borrows_nothing():
    cluster = Cluster([8], a=quota(5), b=quota(1))
    fits, too_much = cluster.submit("b", 3, priority=1), cluster.submit("b", 1)
    assert cluster.settle() == [fits]
    assert cluster.cause(too_much) == Cause.GUARANTEED_TO_OTHERS


def test_a_guarantee_waits_out_the_minimum_run_time_and_the_grace_and_nobody_else_gets_the_room():
    cluster = Cluster([8], grace_s=20, a=quota(8), b=quota())
    cluster.submit("b", 4, preemptible=True)
    cluster.pass_time(10)
    job = cluster.submit("a", 8)
    cluster.submit("b", 1, preemptible=True)
    cluster.pass_time(600)
    assert (cluster.started_at[job], len(cluster.evictions)) == (cluster.policy.min_run_s + 20, 1)


def test_a_tenant_inside_its_guarantee_is_not_evicted():
    cluster = Cluster([4, 4], a=quota(4), b=quota(4))
    for node in ("n0", "n1"):
        cluster.running("b", 2, on=node, preemptible=True)
    job = cluster.submit("a", 4)
    assert (cluster.settle(), cluster.evictions, cluster.cause(job)) == ([], [], Cause.RESERVING)


def test_guarantees_beyond_healthy_capacity_shrink_in_proportion():
    cluster = Cluster([8, Node("cordoned", {GPU: 8}, open=False)], a=quota(12), b=quota(4))
    for tenant in "ab" * 8:
        cluster.submit(tenant)
    cluster.settle()
    assert cluster.used_gpus() == {"a": 6, "b": 2}


def test_a_guarantee_for_a_type_takes_back_that_type_even_from_a_guarantee_for_any():
    cluster = Cluster([4, Node("small", {"l4": 4})], a=quota({GPU: 4}), b=quota(4))
    firm = cluster.submit("b", 4)
    cluster.running("b", 4, preemptible=True)
    job = cluster.submit("a", 4)
    assert cluster.settle() == [job]
    assert firm in cluster.snapshot.waiting


def test_each_limit_names_itself():
    limits = quota(limit={ANY: 6, "l4": 1}, user_limit=3, elsewhere_milli={ANY: 1000})
    cluster = Cluster([8, Node("small", {"l4": 4})], a=limits)
    cluster.running("a", 3, user="ann")
    jobs = [cluster.submit("a", 3, user="bo"), cluster.submit("a", 2, gpu_type="l4"), cluster.submit("a", user="ann")]
    assert cluster.settle() == []
    assert list(map(cluster.cause, jobs)) == [Cause.LIMIT, Cause.TYPE_LIMIT, Cause.USER_LIMIT]


def test_one_free_slot_of_quota_goes_to_one_of_two_requests():
    cluster = Cluster([8], a=quota(limit=4))
    cluster.running("a", 3)
    first, _ = cluster.submit("a", user="ann"), cluster.submit("a", user="bo")
    assert cluster.settle() == [first]


def test_lowering_a_limit_evicts_only_preemptible_work_and_no_more_than_it_must():
    cluster = Cluster([8], grace_s=30, a=quota(limit=8))
    for preemptible in (False, False, True, True):
        cluster.running("a", 2, preemptible=preemptible)
    cluster.set_quota("a", quota(limit=6))
    cluster.pass_time(60)
    assert cluster.used_gpus() == {"a": 6}
    cluster.set_quota("a", quota(limit=0))
    cluster.pass_time(60)
    assert cluster.used_gpus() == {"a": 4}


def test_a_dedicated_node_is_its_tenants_alone_and_is_filled_first():
    cluster = Cluster([4, Node("own", {GPU: 8}, dedicated_to="a")], a=quota(8), b=quota())
    own, other, too_many = cluster.submit("a", 2), cluster.submit("b", 4), cluster.submit("b", 4, preemptible=True)
    cluster.settle()
    assert {job: run.nodes for job, run in cluster.snapshot.running.items()} == {own: ("own",), other: ("n0",)}
    assert cluster.cause(too_many) == Cause.RESERVING


def test_surplus_is_shared_by_weight():
    cluster = Cluster([8, 8], a=quota(2, weight=3), b=quota(2))
    for tenant in "b" * 16 + "a" * 16:
        cluster.submit(tenant, preemptible=True)
    assert {name: share.entitled_milli for name, share in shares(cluster.snapshot).items()} == {"a": 11_000, "b": 5000}
    cluster.settle()
    assert cluster.used_gpus() == {"a": 11, "b": 5}


def test_past_borrowing_counts_and_then_fades():
    cluster = Cluster([8])
    cluster.submit("a", 8, lasts_s=cluster.policy.half_life_s)
    cluster.pass_time(cluster.policy.half_life_s)

    def split():
        for tenant in "ab" * 8:
            cluster.submit(tenant, lasts_s=60)
        cluster.settle()
        used = cluster.used_gpus()
        cluster.pass_time(10 * cluster.policy.half_life_s)
        return used

    assert (split(), split()) == ({"a": 2, "b": 6}, {"a": 4, "b": 4})


def test_a_tenant_without_funds_waits_for_them():
    cluster = Cluster([8], a=quota(funded=False))
    job = cluster.submit("a")
    assert (cluster.settle(), cluster.cause(job)) == ([], Cause.NO_FUNDS)


def test_idle_gpus_of_another_type_entitle_nobody():
    cluster = Cluster([8, Node("small", {"l4": 8})], a=quota({GPU: 6}), b=quota())
    for tenant in "ab" * 8:
        cluster.submit(tenant, preemptible=True)
    cluster.settle()
    found = shares(cluster.snapshot)
    assert [(found[name].used_milli, found[name].entitled_milli) for name in "ab"] == [(7000, 7000), (1000, 1000)]
