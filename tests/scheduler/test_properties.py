"""Seeded random pools and histories. `Cluster` itself checks each plan for overbooking and for illegal evictions."""

import random
from collections import Counter
from itertools import combinations

import pytest

from gpuaas.scheduler.model import ANY, EACH_USER, Node
from gpuaas.scheduler.planning import plan
from tests.rigs.cluster import GPU, Cluster, quota

TENANTS = "abc"


def random_cluster(draw):
    nodes = [
        Node(f"n{n}", {draw.choice([GPU, GPU, "l4"]): draw.choice([4, 8])}, 0, 100, 0, draw.choice([None] * 6 + ["a"]))
        for n in range(draw.randint(2, 5))
    ]
    quotas = {
        name: quota(
            {ANY: draw.choice([0, 4, 8]), "l4": draw.choice([0, 0, 2])},
            {ANY: draw.choice([None, 8, 12]), GPU: draw.choice([None, None, 6])},
            draw.choice([None, None, 6]),
            draw.randint(1, 3),
        )
        for name in TENANTS
    }
    return Cluster(nodes, grace_s=draw.choice([0, 30]), **quotas)


def submit_random(cluster, draw, **fixed):
    preemptible = draw.random() < 0.7
    options = {
        "gpus": draw.choice([1, 1, 2, 3, 4, 8]),
        "nodes": draw.choice([1, 1, 1, 2]),
        "gpu_type": draw.choice([GPU, GPU, "l4"]),
        "memory_mib": draw.choice([0, 10, 60]),
        "user": draw.choice("xy"),
        "priority": draw.choice([0, 0, 1, -1]),
        "deadline": draw.choice([None, None, cluster.now + 2000]),
        "lasts_s": draw.choice([20, 400, 3000, 10**9]),
        "preemptible": preemptible,
        "resumable": preemptible and draw.random() < 0.7,
    }
    return cluster.submit(draw.choice(TENANTS), **{**options, **fixed})


@pytest.mark.parametrize("seed", range(25))
def test_no_limit_is_passed_and_a_kept_up_snapshot_plans_as_a_rebuilt_one(seed):
    draw = random.Random(seed)
    cluster = random_cluster(draw)

    def check():
        assert cluster.decide() == cluster.decide() == plan(cluster.rebuilt(), cluster.now, cluster.policy)
        for key in (lambda _: ANY, lambda each: each.shape.gpu_type, lambda each: EACH_USER + each.user):
            for (tenant, name), gpus in cluster.used_gpus(lambda each, key=key: (each.tenant, key(each))).items():
                limits = cluster.quotas[tenant].limit_milli
                assert gpus * 1000 <= limits.get(EACH_USER if name.startswith(EACH_USER) else name, 10**9)

    for _ in range(30):
        submit_random(cluster, draw)
        cluster.pass_time(draw.choice([1, 20, 300]), check)


@pytest.mark.parametrize("seed", range(40))
def test_with_no_arrivals_the_cycle_settles_and_stays_settled(seed):
    """Ageing and decay make resumable work take turns, but over hours. Nothing may flap."""
    draw = random.Random(seed)
    cluster = random_cluster(draw)
    for _ in range(25):
        submit_random(cluster, draw, lasts_s=10**9, deadline=None)
        cluster.pass_time(draw.choice([0, 40]))
    cluster.pass_time(2 * 3600)
    before = len(cluster.evictions)
    cluster.pass_time(3600)
    assert max(Counter(job for job, _ in cluster.evictions[before:]).values(), default=0) <= 1


def fits_after_evicting_borrowers(cluster, tenant, gpus):
    """By brute force, from the definition: a tenant loses runs only while it is above its guarantee."""
    used = cluster.used_gpus()
    for node in cluster.nodes:
        here = [run.request for run in cluster.snapshot.running.values() if node.id in run.nodes]
        others = [each for each in here if each.preemptible and each.tenant != tenant]
        for chosen in (subset for size in range(len(others) + 1) for subset in combinations(others, size)):
            left, legal = Counter(used), True
            for each in sorted(chosen, key=lambda each: each.gpus):
                legal &= left[each.tenant] * 1000 > cluster.quotas[each.tenant].guarantee_milli[ANY]
                left[each.tenant] -= each.gpus
            if legal and node.gpus[GPU] - sum(each.shape.gpus for each in here if each not in chosen) >= gpus:
                return True
    return False


@pytest.mark.parametrize("seed", range(60))
def test_a_guarantee_is_met_within_the_minimum_run_time_and_grace_whenever_evicting_borrowers_would_do(seed):
    draw = random.Random(seed)
    quotas = {name: quota(draw.choice([0, 4, 8])) for name in TENANTS}
    cluster = Cluster([8, 8, 8, 8], grace_s=30, owner=quota(8), **quotas)
    for _ in range(30):
        submit_random(cluster, draw, gpu_type=GPU, memory_mib=0, lasts_s=10**9)
        cluster.pass_time(draw.choice([0, 10, 100]))
    while cluster.plan.promised:
        cluster.pass_time(10)
    firm = Counter(dict.fromkeys(TENANTS, 0)) + cluster.used_gpus(lambda each: each.preemptible or each.tenant)
    unguaranteed = 32 - sum(each.guarantee_milli[ANY] for each in cluster.quotas.values()) // 1000
    assert sum(max(0, firm[name] - quotas[name].guarantee_milli[ANY] // 1000) for name in TENANTS) <= unguaranteed

    gpus = max(n for n in (0, 1, 2, 4, 8) if fits_after_evicting_borrowers(cluster, "owner", n))
    assert gpus, "a guarantee that nobody may hold firmly always has one GPU to take back"
    job = cluster.submit("owner", gpus, preemptible=draw.random() < 0.5)
    submit_random(cluster, draw, gpu_type=GPU, memory_mib=0, preemptible=True)
    cluster.pass_time(cluster.policy.min_run_s + cluster.grace_s)
    assert job in cluster.started_at


@pytest.mark.parametrize("kind", [{}, {"preemptible": True}, {"resumable": True}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_equal_tenants_converge_to_equal_shares_whatever_their_jobs_are_like(seed, kind):
    draw = random.Random(seed)
    cluster = Cluster([8, 8, 8], **{name: quota(2) for name in TENANTS})
    habits = {"a": (1, 1800), "b": (2, 20_000), "c": (4, 6000)}
    active, gpu_s, last = ["a"], Counter(), [0, {}]

    def keep_queues_full():
        gpu_s.update({tenant: gpus * (cluster.now - last[0]) for tenant, gpus in last[1].items()})
        for tenant in active:
            while sum(each.tenant == tenant for each in cluster.snapshot.waiting.values()) < 8:
                gpus, typical_s = habits[tenant]
                cluster.submit(tenant, gpus, lasts_s=round(typical_s * draw.uniform(0.5, 1.5)), **kind)
        cluster.settle()
        last[:] = cluster.now, cluster.used_gpus()

    keep_queues_full()
    cluster.pass_time(6 * 3600, keep_queues_full)
    active += "bc"
    cluster.pass_time(86_400, keep_queues_full)
    gpu_s.clear()
    cluster.pass_time(86_400, keep_queues_full)
    assert min(gpu_s.values()) > 0.8 * max(gpu_s.values())
