"""What is rented for work that waits, and where work then goes."""

from collections import Counter

from gpuaas.scheduler.model import Node
from tests.rigs.cloud_story import BOOT_S, HOUR_S, Story, on_demand, spot
from tests.rigs.cluster import GPU, Cluster, quota


def test_a_job_on_an_empty_fleet_waits_one_boot_and_its_node_is_given_back():
    story = Story()
    job = story.submit(0, HOUR_S)
    played = story.play()
    assert played.waits_s[job] == BOOT_S
    assert [(each.launch_s, each.end_s) for each in played.leases] == [(0, BOOT_S + HOUR_S + 300)]


def test_reactive_scaling_keeps_an_idle_node_for_ten_minutes():
    story = Story()
    story.submit(0, 100)
    again = story.submit(BOOT_S + 100 + 599, 100)
    played = story.play(mode="reactive")
    assert (played.waits_s[again], [each.end_s for each in played.leases]) == (0, [999 + 100 + 600])


def test_nothing_is_rented_while_owned_nodes_have_room():
    story = Story(owned=[8])
    story.submit(0, HOUR_S, 2, count=4)
    assert story.play().leases == []


def test_owned_room_is_used_before_an_idle_rented_node():
    story = Story(owned=[1])
    story.submit(0, 1000, count=2)
    late = story.submit(1400, 100)
    played = story.play(mode="reactive")
    assert (played.held_at(1400), played.places(late)) == ([on_demand()], ["own"])


def test_the_cheapest_offer_that_fits_is_rented():
    cheapest = on_demand(4, 2.5, "west")
    story = Story(on_demand(2, 1), on_demand(4, 3), cheapest, on_demand(8, 2))
    story.submit(0, HOUR_S, 4)
    assert story.play().held_at(0) == [cheapest]


def test_of_idle_rented_nodes_the_cheapest_is_used():
    nodes = [Node(name, {GPU: 1}, micros_per_hour=price, rented=True) for name, price in (("a", 3), ("b", 1), ("c", 2))]
    cluster = Cluster(nodes)
    job = cluster.submit("a")
    assert cluster.decide().starts == {job: ("b",)}


def test_sizes_follow_the_waiting_mix():
    story = Story(on_demand(1, 3), on_demand(4, 2.9), on_demand(8, 2.8))
    story.submit(0, HOUR_S, 8)
    story.submit(0, HOUR_S, 2, count=2)
    story.submit(0, HOUR_S, 1, count=5)
    played = story.play()
    assert Counter(each.gpus for each in played.held_at(0)) == {8: 2, 1: 1}
    assert set(played.waits_s.values()) == {BOOT_S}


def test_a_gang_is_rented_whole_in_one_zone_and_not_spread_over_owned_nodes():
    story = Story(spot("north", 8, 1), spot("south", 8, 1.01), owned=[8])
    gang = story.submit(0, HOUR_S, 24, preemptible=True)
    assert story.play().places(gang) == [spot("north", 8, 1)] * 3


def test_firm_work_beyond_its_guarantee_goes_to_a_rented_node_and_leaves_the_guarantee_free():
    story = Story(on_demand(8), owned=[8], owner=quota(8))
    outsider, owners = story.submit(0, HOUR_S, 8), story.submit(1000, HOUR_S, 8, tenant="owner")
    played = story.play()
    assert (played.places(outsider), played.places(owners), played.waits_s[owners]) == ([on_demand(8)], ["own"], 0)


def test_no_more_is_rented_than_a_limit_lets_run():
    story = Story(a=quota(limit=2))
    story.submit(0, HOUR_S, count=6)
    assert len(story.play().leases) == 2


def test_nothing_is_rented_for_work_that_a_predicted_end_will_serve():
    story = Story(owned=[1])
    for day in range(1, 21):
        story.submit(-day * 86_400 - day * 2000, 100)
    story.submit(0, 100)
    second = story.submit(10, 100)
    played = story.play()
    assert (played.leases, played.waits_s[second]) == ([], 90)
    assert len(story.play(mode="reactive").leases) == 1


def test_when_a_predicted_end_does_not_come_a_node_is_rented_after_all():
    story = Story(owned=[1])
    for day in range(1, 21):
        story.submit(-day * 86_400 - day * 2000, 100)
    story.submit(0, 10 * HOUR_S)
    second = story.submit(10, 100)
    assert BOOT_S < story.play().waits_s[second] <= 2 * BOOT_S + 60
