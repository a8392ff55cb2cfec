"""Seeded random histories of whole GPUs, slices and fractions.

`Cluster` checks after each plan that no MIG layout is illegal, no memory is overbooked, and no two tenants are on one
card outside MIG or a trusted pool.
"""

import random
from collections import Counter

import pytest

from gpuaas.scheduler.model import ANY, MIG, Part
from gpuaas.scheduler.planning import plan
from tests.rigs.cluster import LAYOUTS, Cluster, card_node, fraction, mig, quota

TENANTS = "abc"


def random_cluster(draw):
    nodes = [
        card_node(f"n{n}", 4, mig=draw.choice([0, 0, 1, 2]), card_mib=draw.choice([80_000, 79_000]), memory_mib=100)
        for n in range(draw.randint(1, 3))
    ]
    quotas = {
        name: quota(draw.choice([0, 1, 2]), draw.choice([None, 2, 5]), draw.choice([None, None, 1.5]))
        for name in TENANTS
    }
    return Cluster(nodes, grace_s=draw.choice([0, 30]), trusted=draw.random() < 0.3, **quotas)


def submit_random(cluster, draw, **fixed):
    share = fraction(draw.choice([100, 250, 500, 700]), draw.choice(["mps", "time_slicing", "time_slicing"]))
    part, preemptible = draw.choice([Part(), share, share, mig(draw.choice(list(LAYOUTS)))]), draw.random() < 0.75
    resumable = preemptible and draw.random() < 0.8
    options = {
        "part": part,
        "gpus": 1 if part.sharing else draw.choice([1, 1, 2, 4]),
        "memory_mib": draw.choice([0, 5, 30]),
        "user": draw.choice("xy"),
        "priority": draw.choice([0, 0, 1, -1]),
        "lasts_s": draw.choice([20, 400, 3000, 10**9]),
        "preemptible": preemptible,
        "resumable": resumable,
        "turn_s": draw.choice([None, None, 300]) if resumable else None,
    }
    return cluster.submit(draw.choice(TENANTS), **{**options, **fixed})


def counted_milli(cluster, tenant):
    """From the definition: outside a trusted pool, a card with a fraction on it counts whole."""
    cards = Counter()
    for run in cluster.snapshot.running.values():
        part = run.request.shape.part
        for seat in run.seats if run.request.tenant == tenant else ():
            cards[seat.card] = cards[seat.card] + part.milli if cluster.trusted or part.sharing == MIG else 1000
    return cards.total()


@pytest.mark.parametrize("seed", range(30))
def test_cards_and_limits_hold_and_a_kept_up_snapshot_plans_as_a_rebuilt_one(seed):
    draw = random.Random(seed)
    cluster = random_cluster(draw)

    def check():
        rebuilt = cluster.rebuilt()
        assert cluster.decide() == plan(rebuilt, cluster.now, cluster.policy)
        assert cluster.snapshot.books.holdings == rebuilt.books.holdings
        assert (cluster.snapshot.room.free == rebuilt.room.free).all()
        assert (cluster.snapshot.room.soon == rebuilt.room.soon).all()
        for tenant in TENANTS:
            most_milli = cluster.quotas[tenant].limit_milli.get(ANY, 10**9)
            assert cluster.held_milli(tenant) == counted_milli(cluster, tenant) <= most_milli

    for _ in range(30):
        submit_random(cluster, draw)
        cluster.pass_time(draw.choice([1, 20, 200]), check)
    assert any(run.request.shape.is_part for run in cluster.snapshot.running.values())


@pytest.mark.parametrize("seed", range(30))
def test_with_no_arrivals_shared_cards_settle_and_stay_settled(seed):
    draw = random.Random(seed)
    cluster = random_cluster(draw)
    for _ in range(30):
        submit_random(cluster, draw, lasts_s=10**9, turn_s=None)
        cluster.pass_time(draw.choice([0, 40]))
    cluster.pass_time(3600)
    before = len(cluster.evictions)
    cluster.pass_time(1800)
    assert max(Counter(job for job, _ in cluster.evictions[before:]).values(), default=0) <= 1
    assert not any(cluster.cause(job) == "making_room" for job in cluster.snapshot.waiting)
