"""Stories of the choice that strands least, and of the mix that it goes by."""

import json
import random

import pytest

from gpuaas.scheduler.model import Node
from gpuaas.scheduler.placement.mix import Mix
from tests.rigs.cluster import GPU, card_node, fraction, mig
from tests.rigs.placing import Floor, shape


def part(milli, **sizes):
    return shape(1, fraction(milli), **sizes)


@pytest.mark.parametrize(("seen", "card"), [(400, "n/1"), (200, "n/0")])
def test_a_fraction_leaves_the_rest_that_recent_requests_can_fill(seen, card):
    floor = Floor(card_node("n", 2), seen=[part(seen)])
    floor.put(part(500), "n/0"), floor.put(part(300), "n/1")
    assert floor.cards(part(300)) == [card]


def test_with_nothing_seen_a_fraction_takes_the_fullest_card():
    floor = Floor(card_node("n", 3))
    floor.put(part(300), "n/1"), floor.put(part(500), "n/2")
    assert floor.cards(part(300)) == ["n/2"]


@pytest.mark.parametrize(("nodes", "card"), [(1, "n0/0"), (500, "n0/1")])
def test_only_a_large_pool_passes_over_a_close_fit_to_wait_for_a_closer_one(nodes, card):
    floor = Floor(*(card_node(f"n{n}", 8) for n in range(nodes)), seen=map(part, range(50, 1000, 10)))
    floor.put(part(760), "n0/0"), floor.put(part(200), "n0/1")
    assert floor.cards(part(200)) == [card]


def test_few_cards_wait_for_a_match_that_is_rare():
    floor = Floor(*(card_node(f"n{n}", 8) for n in range(20)), seen=[part(450)] * 4 + [part(550)])
    assert len({floor.cards(part(450))[0] for _ in range(100)}) <= 53


def test_hungry_work_goes_where_there_is_memory_to_spare_and_lean_work_where_there_is_little():
    lean, hungry = shape(memory_mib=10), shape(memory_mib=90)
    floor = Floor(card_node("a", 2, memory_mib=90), card_node("b", 4, memory_mib=400), seen=[lean, hungry])
    assert (floor.nodes(hungry), floor.nodes(lean)) == (["b"], ["a"])


def test_work_with_no_gpu_keeps_off_the_memory_that_free_gpus_need():
    floor = Floor(card_node("a", 1, memory_mib=60), card_node("b", 1, memory_mib=99), seen=[shape(memory_mib=50)])
    assert floor.nodes(shape(0, memory_mib=40)) == ["b"]


def test_fractions_fill_one_node_before_they_break_into_the_next():
    floor = Floor(card_node("a", 4), card_node("b", 4), seen=[part(600), shape(4)])
    assert {floor.nodes(part(600))[0] for _ in range(4)} == {"a"}


@pytest.mark.parametrize("memory_mib", [0, 11_300])
def test_where_only_gpus_can_run_short_it_is_the_fullest_node_and_rented_ones_last(memory_mib):
    draw, sizes = random.Random(0), [shape(gpus, memory_mib=gpus * memory_mib) for gpus in (1, 1, 2, 3, 4, 8)]
    nodes = [
        Node(f"n{n:02}", {GPU: 8}, memory_mib=8 * memory_mib, rented=n % 3 == 0, micros_per_hour=n % 2)
        for n in range(30)
    ]
    floor = Floor(*nodes, seen=sizes)
    for each in draw.choices(sizes, k=50):
        room = floor.room
        assert room.tightest(each, room.fitting(room.free, each, room.shared)) == floor.place(each).columns


def test_a_fraction_takes_an_owned_card_before_a_better_fit_that_is_rented():
    floor = Floor(card_node("owned", 1), card_node("rented", 1, rented=True), seen=[part(500)])
    floor.put(part(500), "rented/0")
    assert floor.nodes(part(500)) == ["owned"]


def test_small_slices_leave_the_only_start_of_a_large_one_free():
    floor = Floor(card_node("n", 2, mig=2))
    seats = [floor.place(shape(1, mig(profile))).seats[0] for profile in ("1g", "2g", "4g")]
    assert seats == [("n/0", 6), ("n/0", 4), ("n/0", 0)]


def test_a_history_counts_as_a_whole_and_later_requests_outweigh_it():
    mix = Mix()
    mix.note([shape(1)] * 50_000 + [shape(2)] * 50_000)
    assert mix.weights[shape(1)] == mix.weights[shape(2)]
    mix.note([shape(4)] * 3000)
    assert mix.weights[shape(4)] > mix.weights[shape(1)] + mix.weights[shape(2)]
    mix.note([shape(4)] * 30_000)
    assert list(mix.weights) == [shape(4)]


def test_a_mix_is_bounded_names_no_tenant_and_survives_json():
    mix = Mix()
    mix.note(shape(memory_mib=n) for n in range(1000))
    mix.note([shape(1, fraction(250)._replace(closed_for="acme"))] * 2)
    stored = json.dumps(mix.dump())
    assert (len(mix.weights), "acme" in stored, part(250) in mix.weights) == (256, False, True)
    assert Mix.load(json.loads(stored)).weights == mix.weights
