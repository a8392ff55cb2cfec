"""Single scalings, for what the simulated cloud lacks: caps, allowances, files, faults and restarts."""

import json
from dataclasses import replace

import pytest

from gpuaas.scheduler.model import Node, Request, Shape
from gpuaas.scheduler.scaling.memory import Memory
from gpuaas.scheduler.scaling.model import Hindrance, Listing, Market, Rental, ScalingPolicy
from gpuaas.scheduler.scaling.planning import scale
from tests.rigs.cluster import GPU, Cluster, quota

SMALL, LARGE = Listing("small", GPU, 1, "z", False, 3, 300), Listing("large", GPU, 8, "z", False, 25, 300)


def scaled(cluster, market, memory=None):
    cluster.settle()
    waits = {name: cluster.plan.wait_of(request) for name, request in cluster.snapshot.waiting.items()}
    return scale(cluster.snapshot, waits, market, memory or Memory(), cluster.now, ScalingPolicy())


def ordered(scaling):
    return [order.listing.id for order in scaling.orders]


def rented(name="n", listing=SMALL, **options):
    return Node(name, {GPU: listing.gpus}, micros_per_hour=listing.micros_per_hour, rented=True, **options)


def flowing(until_s):
    memory = Memory()
    for n in range(1, 10):
        memory.note_past_job(Request(str(n), "a", "u", Shape(GPU, 1), until_s - n * 600), 3600)
    return memory


def test_a_booting_node_is_counted_on_and_not_ordered_again():
    cluster = Cluster([])
    job = cluster.submit("a")
    scaling = scaled(cluster, Market([SMALL], [Rental("r", SMALL, 0)]))
    assert (scaling.orders, scaling.awaited) == ([], {job: "r"})


def test_a_booting_node_that_nobody_wants_any_more_is_given_back():
    assert scaled(Cluster([]), Market([SMALL], [Rental("r", SMALL, 0)])).releases == ["r"]


@pytest.mark.parametrize("cap", [{"nodes_left": 2}, {"micros_per_hour_left": 7}], ids=str)
def test_a_cap_hinders_the_youngest_work(cap):
    cluster = Cluster([])
    *_, last = (cluster.submit("a") for _ in range(3))
    scaling = scaled(cluster, Market([SMALL], **cap))
    assert (ordered(scaling), scaling.hindered) == (["small"] * 2, {last: Hindrance.CAP})


def test_under_a_cap_on_nodes_a_larger_one_is_worth_its_price():
    cluster = Cluster([])
    for _ in range(5):
        cluster.submit("a")
    assert ordered(scaled(cluster, Market([SMALL, LARGE]))) == ["small"] * 5
    assert ordered(scaled(cluster, Market([SMALL, LARGE], nodes_left=1))) == ["large"]


def test_an_idle_node_of_the_wrong_size_makes_way_under_a_cap():
    cluster = Cluster([rented()])
    cluster.submit("a", 8)
    assert scaled(cluster, Market([SMALL, LARGE], [Rental("r", SMALL, 0, "n", 0)], nodes_left=0)).releases == ["r"]


def test_nothing_is_rented_beyond_an_allowance_or_without_funds():
    cluster = Cluster([], a=quota(), b=quota(funded=False))
    paid, unpaid, _ = cluster.submit("a"), cluster.submit("a"), cluster.submit("b")
    scaling = scaled(cluster, Market([SMALL], allowance_micros={"a": 5}))
    assert ([each.for_requests for each in scaling.orders], scaling.hindered) == (
        [(paid,)],
        {unpaid: Hindrance.ALLOWANCE},
    )


def test_a_listing_that_was_sold_out_is_tried_again_after_a_rest():
    cluster, memory = Cluster([]), Memory()
    job = cluster.submit("a")
    memory.note_refusal(SMALL, 0)
    scaling = scaled(cluster, Market([SMALL]), memory)
    assert (scaling.orders, scaling.hindered) == ([], {job: Hindrance.SOLD_OUT})
    cluster.now = scaling.wake_at
    assert ordered(scaled(cluster, Market([SMALL]), memory)) == ["small"]


def test_a_node_that_holds_files_is_kept():
    cluster, idle = Cluster([rented()]), Rental("r", SMALL, 0, "n", 0)
    cluster.now = 3600
    assert scaled(cluster, Market([SMALL], [idle])).releases == ["r"]
    assert scaled(cluster, Market([SMALL], [replace(idle, kept=True)])).releases == []


def test_no_node_is_rented_for_work_that_goes_on_running_on_a_closed_one():
    cluster = Cluster([rented(open=False)])
    cluster.running("a", on="n", resumable=True)
    assert scaled(cluster, Market([SMALL], [Rental("r", SMALL, 0, "n", leaving=True)])).orders == []


def test_a_listing_whose_nodes_turn_out_smaller_is_not_rented_again_for_what_they_cannot_hold():
    cluster = Cluster([replace(rented(listing=LARGE), gpus={GPU: 7})])
    cluster.submit("a", 8)
    assert scaled(cluster, Market([LARGE], [Rental("r", LARGE, 0, "n", 0)])).orders == []


def test_launching_and_cancelling_warms_no_more_than_real_work_does():
    cluster, most = Cluster([]), 0
    cluster.now = 86_400
    memory = flowing(cluster.now)
    for _ in range(12):
        jobs = [cluster.submit("a") for _ in range(20)]
        scaled(cluster, Market([SMALL]), memory)
        for job in jobs:
            cluster.snapshot.dequeue(job)
        cluster.now += 10
        most = max(most, len(scaled(cluster, Market([SMALL]), memory).orders))
        cluster.now += 660
    assert most == 1


def test_the_forecast_falls_by_what_is_predicted_to_end():
    cluster = Cluster([8])
    cluster.running("a", 4, run_limit_s=3700)
    cluster.running("a", 2, user="slow")
    cluster.teach("a", 10**6, gpus=2, user="slow")
    scaling = scaled(cluster, Market([SMALL]), flowing(-2 * 86_400))
    assert (scaling.demand_gpus[GPU], round(scaling.forecast_gpus[GPU])) == (6, 2)


def test_what_was_learned_survives_being_stored():
    cluster = Cluster([])
    cluster.now = 86_400
    memory = flowing(cluster.now)
    memory.note_interruption(SMALL, 80_000)
    memory.note_boot(SMALL, 200)
    for _ in range(5):
        cluster.submit("a")
        scaled(cluster, Market([SMALL]), memory)
        cluster.now += 500
    loaded = Memory.load(json.loads(json.dumps(memory.dump())))
    assert loaded == memory != Memory()
    assert scaled(cluster, Market([SMALL]), loaded) == scaled(cluster, Market([SMALL]), memory)


@pytest.mark.parametrize("stored", [{}, {"format": 0}, {**Memory().dump(), "arrivals": [[1]]}], ids=str)
def test_a_memory_that_cannot_be_read_is_learned_again(stored):
    assert Memory.load(stored) == Memory()
