"""Stories of runs that move aside, through the whole planner."""

import random
from dataclasses import replace
from itertools import combinations, product

import pytest

from gpuaas.scheduler.decisions import Cause, Ground
from gpuaas.scheduler.model import Run, Seat
from gpuaas.scheduler.placement import fewest as search
from tests.rigs.cluster import Cluster, card_node, fraction, mig, quota
from tests.rigs.placing import with_cards


def seated(cluster, tenant, card, *, start=0, resumable=True, **options):
    """Work that has been on this card for an hour."""
    request = cluster.snapshot.dequeue(cluster.submit(tenant, resumable=resumable, **options))
    then, node = cluster.now - 3600, card.partition("/")[0]
    cluster.snapshot.occupy(Run(replace(request, queued_at=then), (node,), then, seats=(Seat(card, start),)))
    return request.id


def moved_for(cluster, job):
    """Who moved. Everything runs in the end, and nothing moves again."""
    cluster.pass_time(600)
    assert (job in cluster.snapshot.running, cluster.snapshot.waiting) == (True, {})
    assert {ground for _, ground in cluster.evictions} == {Ground.CONSOLIDATE}
    return sorted(each for each, _ in cluster.evictions)


def stays_put(cluster, job):
    cluster.pass_time(600)
    return job in cluster.snapshot.waiting and Ground.CONSOLIDATE not in {ground for _, ground in cluster.evictions}


def test_one_large_fraction_moves_rather_than_two_small_ones():
    cluster = Cluster([card_node("n", 3)], trusted=True)
    seated(cluster, "a", "n/0", part=fraction(100)), seated(cluster, "a", "n/0", part=fraction(100))
    large = seated(cluster, "a", "n/1", part=fraction(600))
    seated(cluster, "a", "n/2", part=fraction(400), resumable=False)
    assert moved_for(cluster, cluster.submit("b")) == [large]


def test_a_fraction_moves_so_that_a_larger_one_fits_beside_those_who_stay():
    cluster = Cluster([card_node("n", 2)], trusted=True)
    seated(cluster, "a", "n/0", part=fraction(400), resumable=False)
    small = seated(cluster, "a", "n/0", part=fraction(200))
    seated(cluster, "a", "n/1", part=fraction(700), resumable=False)
    assert moved_for(cluster, cluster.submit("b", part=fraction(600))) == [small]


def test_a_slice_moves_along_its_own_card_to_free_the_start_of_a_larger_one():
    cluster = Cluster([card_node("n", 1, mig=1)], grace_s=30)
    small = seated(cluster, "a", "n/0", part=mig("1g"), start=1)
    assert moved_for(cluster, cluster.submit("b", part=mig("4g"))) == [small]


def test_a_run_moves_for_its_memory_when_the_gpu_is_free():
    cluster = Cluster([card_node("x", 2, memory_mib=100), card_node("y", 1, memory_mib=50)])
    small = seated(cluster, "a", "x/0", memory_mib=40)
    assert moved_for(cluster, cluster.submit("b", memory_mib=80)) == [small]


def test_fractions_move_off_two_nodes_for_a_gang():
    cluster = Cluster([card_node(name, 2) for name in "xyz"], trusted=True)
    movers = [seated(cluster, "a", f"{name}/0", part=fraction(300)) for name in "xy"]
    seated(cluster, "a", "z/0", part=fraction(300), resumable=False), seated(cluster, "a", "z/1", resumable=False)
    assert moved_for(cluster, cluster.submit("b", 2, nodes=2)) == movers


def test_the_fractions_of_a_closed_card_move_together_and_their_tenant_holds_no_more():
    cluster = Cluster([card_node("x", 2), card_node("y", 1)], grace_s=30, a=quota(limit=1), b=quota())
    movers = [seated(cluster, "a", "x/0", part=fraction(300)) for _ in range(2)]
    assert moved_for(cluster, cluster.submit("b", 2)) == movers
    assert ({cluster.card(each) for each in movers}, cluster.held_milli("a")) == ({"y/0"}, 1000)


def test_no_tenant_is_moved_onto_one_more_closed_card():
    cluster = Cluster([card_node("x", 2, memory_mib=100), *(card_node(name, 1, memory_mib=40) for name in "yz")])
    for _ in range(2):
        seated(cluster, "a", "x/0", part=fraction(300), memory_mib=40)
    assert stays_put(cluster, cluster.submit("b", memory_mib=90))


def test_a_run_is_not_moved_off_its_tenants_own_node_to_borrow():
    nodes = [card_node("own", 2, dedicated_to="a"), card_node("shared", 1)]
    cluster = Cluster(nodes)
    seated(cluster, "a", "own/0")
    assert stays_put(cluster, cluster.submit("a", 2, priority=-1))


@pytest.mark.parametrize("fixed", [{"resumable": False}, {"pinned": ("n",)}])
def test_work_that_cannot_move_is_left(fixed):
    cluster = Cluster([card_node("n", 2)], trusted=True)
    seated(cluster, "a", "n/0", part=fraction(300), **fixed), seated(cluster, "a", "n/1", part=fraction(300), **fixed)
    assert stays_put(cluster, cluster.submit("a", priority=-1))


def test_nothing_moves_off_a_cordoned_card_which_nobody_could_then_use():
    cluster = Cluster([with_cards(card_node("n", 2), open=[False, True])], trusted=True)
    seated(cluster, "a", "n/0", part=fraction(300)), seated(cluster, "a", "n/1", part=fraction(300), resumable=False)
    assert stays_put(cluster, cluster.submit("a", priority=-1))


def test_nothing_moves_for_a_request_that_only_a_reservation_keeps_from_free_room():
    cluster = Cluster([card_node("x", 2), card_node("y", 1)], trusted=True)
    seated(cluster, "a", "x/0", resumable=False), seated(cluster, "a", "y/0", part=fraction(300))
    cluster.teach("a", 4000), cluster.teach("a", 200_000, user="slow")
    cluster.submit("a", 2, priority=1)
    job = cluster.submit("a", user="slow", priority=-1)
    assert (cluster.settle(), cluster.evictions, cluster.cause(job)) == ([], [], Cause.BEHIND_RESERVATION)


def test_a_new_place_is_kept_for_as_long_as_the_run_takes_to_stop():
    cluster = Cluster([card_node("n", 2)], trusted=True, grace_s=30)
    mover = seated(cluster, "a", "n/0", part=fraction(300))
    seated(cluster, "a", "n/1", part=fraction(600), resumable=False)
    large = cluster.submit("b")
    cluster.pass_time(10)
    rival = cluster.submit("b", part=fraction(300))
    cluster.pass_time(60)
    assert (cluster.card(large), cluster.card(mover), list(cluster.snapshot.waiting)) == ("n/0", "n/1", [rival])


@pytest.mark.parametrize(("asked", "moves"), [({"gpus": 2}, 14), ({"part": fraction(500)}, 3)])
def test_a_search_lists_no_ways_to_clear_a_node_that_cannot_beat_the_best(monkeypatch, asked, moves):
    cluster, listed, clearings = (
        Cluster([card_node(f"n{n:02}", 2) for n in range(12)], trusted=True),
        [],
        search._gpu_clearings,
    )
    monkeypatch.setattr(search, "_gpu_clearings", lambda *args: listed.append(args[2]) or clearings(*args))
    for node, card, _ in product(cluster.nodes, range(2), range(7)):
        seated(cluster, "a", node.cards[card].id, part=fraction(125))
    cluster.submit("b", **asked)
    assert ([each.ground for each in cluster.decide().evictions.values()], listed) == (
        [Ground.CONSOLIDATE] * moves,
        [0],
    )


def fewest_by_trying_all(cards, milli):
    """Of the runs on one card that can go to the others, so that `milli` fits there."""
    counts = []
    for target, runs in enumerate(cards):
        others = [1000 - sum(each) for n, each in enumerate(cards) if n != target]
        for gone in (each for count in range(len(runs) + 1) for each in combinations(runs, count)):
            homes = product(range(len(others)), repeat=len(gone)) if sum(runs) - sum(gone) + milli <= 1000 else ()
            loads = ([sum(m for m, h in zip(gone, to, strict=True) if h == n) for n in range(3)] for to in homes)
            if any(all(map(int.__le__, load, others)) for load in loads):
                counts.append(len(gone))
    return min(counts, default=None)


def test_the_moves_are_as_few_as_trying_everything_finds_and_all_that_move_run_again():
    draw, found = random.Random(0), []
    for _ in range(150):
        cards = [draw.choices([125, 250], k=draw.randint(2, 4)) for _ in range(4)]
        milli = draw.choice([500, 750, 875])
        if not (fewest := fewest_by_trying_all(cards, milli)):
            continue
        cluster = Cluster([card_node("n", 4)], trusted=True, grace_s=draw.choice([0, 30]))
        for n, runs in enumerate(cards):
            for each in runs:
                seated(cluster, "a", f"n/{n}", part=fraction(each))
        assert len(moved_for(cluster, cluster.submit("b", part=fraction(milli)))) == fewest
        found.append(fewest)
    assert {1, 2} <= set(found)
