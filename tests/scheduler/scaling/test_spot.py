"""Spot nodes, and moves to cheaper room."""

from collections import Counter

from tests.rigs.cloud_story import BOOT_S, DAY_S, HOUR_S, Story, on_demand, spot

RESTART_S, NOTICE_S = 40, 120


def test_only_preemptible_work_goes_to_spot():
    story = Story(on_demand(), spot("north"))
    firm, cheap = story.submit(0, HOUR_S), story.submit(0, HOUR_S, preemptible=True)
    played = story.play()
    assert (played.places(firm), played.places(cheap)) == ([on_demand()], [spot("north")])


def test_a_refusal_moves_on_to_the_next_zone_and_then_to_on_demand_at_once():
    story = Story(on_demand(), spot("north"), spot("south", price=1.5), capacity={"north": [(0, 1)], "south": [(0, 1)]})
    story.submit(0, 600, count=3, preemptible=True)
    played = story.play()
    assert played.held_at(0) == [spot("north"), spot("south", price=1.5), on_demand()]
    assert set(played.waits_s.values()) == {BOOT_S}


def test_equal_zones_share_the_fleet():
    story = Story(on_demand(), spot("north"), spot("south"))
    story.submit(0, HOUR_S, count=10, preemptible=True)
    assert Counter(each.zone for each in story.play().held_at(0)) == {"north": 5, "south": 5}


def test_a_cheaper_zone_is_avoided_once_it_has_shown_itself_restless():
    restless = [(n * 1800, 0 if n % 2 else 100) for n in range(13)]
    story = Story(on_demand(), spot("north", price=0.9), spot("south"), capacity={"north": restless})
    first = story.submit(0, 2 * HOUR_S, count=4, resumable=True)
    late = story.submit(6 * HOUR_S + 600, HOUR_S, count=4, resumable=True)
    played = story.play(eagerness=0)
    assert (played.places(first)[0].zone, played.places(late)) == ("north", [spot("south")])


def test_on_a_notice_the_next_node_boots_at_once_and_the_job_returns_to_spot_later():
    story = Story(on_demand(), spot("north"), capacity={"north": [(0, 1), (HOUR_S, 0), (3 * HOUR_S, 1)]})
    job = story.submit(0, DAY_S, resumable=True)
    played = story.play()
    assert played.places(job) == [spot("north"), on_demand(), spot("north")]
    assert played.waits_s[job] == BOOT_S + (BOOT_S - NOTICE_S) + 2 * RESTART_S
    assert played.held_at(3 * HOUR_S + 1800) == [spot("north")]


def test_work_is_not_moved_to_spot_that_comes_back_only_for_minutes():
    flickers = [(n * HOUR_S + at_s, nodes) for n in range(5) for at_s, nodes in ((0, 1), (800, 0))]
    story = Story(on_demand(), spot("north"), capacity={"north": flickers})
    job = story.submit(0, 5 * HOUR_S, resumable=True)
    played = story.play()
    assert len(played.places(job)) <= 4  # it would be 10 if it followed every flicker
    assert played.places(job)[-1] == on_demand()


def test_work_that_would_lose_its_progress_is_never_moved():
    story = Story(on_demand(), spot("north"), capacity={"north": [(HOUR_S, 1)]})
    job = story.submit(0, DAY_S, preemptible=True)
    played = story.play()
    assert (played.places(job), len(played.leases)) == ([on_demand()], 1)


def test_a_rented_node_is_emptied_into_owned_room_and_given_back():
    story = Story(owned=[1])
    story.submit(0, HOUR_S)
    job = story.submit(10, DAY_S, resumable=True)
    played = story.play()
    assert (played.places(job), [each.end_s for each in played.leases]) == ([on_demand(), "own"], [HOUR_S])


def test_a_large_node_that_is_nearly_empty_is_swapped_for_a_small_one():
    story = Story(on_demand(1, 3), on_demand(8, 2.8))
    story.submit(0, HOUR_S, count=7)
    job = story.submit(0, DAY_S, resumable=True)
    played = story.play()
    assert (played.places(job), played.waits_s[job]) == ([on_demand(8, 2.8), on_demand(1, 3)], BOOT_S + RESTART_S)


def test_two_half_empty_nodes_become_one():
    story = Story(on_demand(8))
    for at_s in (0, 1000):
        story.submit(at_s, HOUR_S, 4)
        story.submit(at_s, DAY_S, 4, resumable=True)
    played = story.play()
    assert (len(played.held_at(2000)), len(played.held_at(3 * HOUR_S)), played.moves) == (2, 1, 1)
