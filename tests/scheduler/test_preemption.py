from gpuaas.scheduler.decisions import Ground
from gpuaas.scheduler.model import Node
from tests.rigs.cluster import GPU, Cluster, quota


def evicted(cluster):
    return sorted(job for job, _ in cluster.evictions)


def test_the_cheapest_set_of_victims_goes():
    cluster = Cluster([8, 8], a=quota(16), b=quota())
    for _ in range(8):
        cluster.running("b", 1, on="n0", resumable=True)
    _loses_its_progress = cluster.running("b", 4, on="n1", preemptible=True)
    keeps_its_progress = cluster.running("b", 4, on="n1", resumable=True)
    job = cluster.submit("a", 4)
    assert (cluster.settle(), evicted(cluster)) == ([job], [keeps_its_progress])


def test_victims_are_chosen_for_memory_too():
    cluster = Cluster([Node("n", {GPU: 8}, memory_mib=100)], a=quota(8), b=quota())
    cluster.running("b", memory_mib=10, preemptible=True)
    hog = cluster.running("b", 2, memory_mib=80, preemptible=True)
    job = cluster.submit("a", memory_mib=50)
    assert (cluster.settle(), evicted(cluster)) == ([job], [hog])


def test_nothing_is_evicted_for_a_gang_that_then_would_not_fit():
    cluster = Cluster([8, 8], a=quota(15), b=quota(1))
    cluster.running("b", 8, on="n0", preemptible=True)
    cluster.running("b", 1, on="n1")
    cluster.submit("a", 8, nodes=2, preemptible=True)
    cluster.pass_time(3600)
    assert (cluster.evictions, cluster.used_gpus()) == ([], {"b": 9})


def test_a_gang_starts_whole_and_is_evicted_whole():
    cluster = Cluster([8, 8, 8], a=quota(24), b=quota())
    gang = cluster.running("b", 8, nodes=2, preemptible=True)
    job = cluster.submit("a", 8, nodes=2)
    assert (cluster.settle(), evicted(cluster), cluster.used_gpus()) == ([job], [gang], {"a": 16})


def test_two_tenants_over_their_share_do_not_preempt_each_other_for_ever():
    cluster = Cluster([8, 8], grace_s=30, a=quota(4), b=quota(4))
    for tenant in "aaaaaaaa":
        cluster.submit(tenant, 2, resumable=True)
    cluster.pass_time(600)
    for tenant in "bbbbbbbb":
        cluster.submit(tenant, 2, resumable=True)
    cluster.pass_time(3600)
    assert cluster.used_gpus() == {"a": 8, "b": 8}
    cluster.pass_time(86_400)
    across = sorted(ground for _, ground in cluster.evictions if ground != Ground.REORDER)
    assert across == [Ground.FAIR_SHARE] * 2 + [Ground.GUARANTEE] * 2


def test_only_resumable_work_is_evicted_to_reorder_or_take_turns():
    cluster = Cluster([8])
    cluster.running("a", 8, preemptible=True)
    cluster.submit("a", priority=1, resumable=True)
    cluster.submit("b", resumable=True)
    cluster.pass_time(86_400)
    assert cluster.evictions == []


def test_a_job_that_is_likely_short_pauses_its_tenants_long_one():
    cluster = Cluster([8])
    cluster.teach("a", 200_000, gpus=8)
    cluster.teach("a", 100, user="quick")
    long = cluster.running("a", 8, resumable=True)
    short = cluster.submit("a", user="quick", lasts_s=100, resumable=True)
    cluster.pass_time(100)
    assert (cluster.ended, cluster.evictions, list(cluster.snapshot.running)) == (
        [short],
        [(long, Ground.REORDER)],
        [long],
    )


def test_small_runs_move_aside_when_they_have_somewhere_to_go():
    cluster = Cluster([8, 8])
    mover = cluster.running("b", 1, on="n0", resumable=True)
    cluster.running("b", 6, on="n1")
    job = cluster.submit("a", 8)
    assert (cluster.settle(), cluster.evictions) == ([job, mover], [(mover, Ground.CONSOLIDATE)])
