"""What is kept warm for work that has yet to arrive."""

import random
from statistics import fmean

import pytest

from tests.rigs.cloud_story import BOOT_S, DAY_S, HOUR_S, Story


def test_while_work_keeps_arriving_a_node_is_ready_for_it():
    story = Story()
    jobs = [story.submit(n * 900, 8 * HOUR_S) for n in range(16)]
    predictive, reactive = story.play(), story.play(mode="reactive")
    assert {predictive.waits_s[job] for job in jobs[4:]} == {0}
    assert set(reactive.waits_s.values()) == {BOOT_S}


def test_the_warm_pool_goes_when_arrivals_stop():
    story = Story()
    for n in range(16):
        story.submit(n * 900, 12 * HOUR_S)
    played = story.play()
    assert (len(played.held_at(4 * HOUR_S)) > 16, len(played.held_at(8 * HOUR_S))) == (True, 16)


def test_one_burst_is_not_expected_again():
    story = Story()
    for n in range(8):
        story.submit(n * 600, 300)
    story.submit(5000, 2 * HOUR_S, count=40)
    played = story.play()
    assert max(len(played.held_at(each.launch_s)) for each in played.leases) <= 43


def test_jobs_that_follow_each_other_in_waves_need_no_second_set_of_nodes():
    story = Story()
    story.submit(0, 1200 - BOOT_S, count=8)
    waves = [story.submit(n * 1230, 1200, count=8) for n in range(1, 10)]
    played = story.play()
    assert {played.waits_s[job] for job in waves} == {0}
    assert max(len(played.held_at(each.launch_s)) for each in played.leases) <= 9


@pytest.mark.parametrize("days_ago", [(1, 2, 3), (7, 14)], ids=["daily", "weekly"])
def test_nodes_are_up_in_time_for_a_pattern(days_ago):
    story = Story()
    for days in (*days_ago, 0):
        last = story.submit(9 * HOUR_S + 120 - days * DAY_S, HOUR_S, count=6)
    played = story.play()
    assert (played.waits_s[last], len(played.leases), played.held_at(8 * HOUR_S)) == (0, 6, [])


def test_a_pattern_that_does_not_come_costs_under_half_an_hour():
    story = Story()
    for days in (1, 2, 3):
        story.submit(9 * HOUR_S + 120 - days * DAY_S, HOUR_S, count=6)
    story.submit(20 * HOUR_S, 60)
    unused = story.play().leases[:-1]
    assert (len(unused), max(each.end_s - each.launch_s for each in unused) < 1800) == (6, True)


def test_what_happened_once_is_no_pattern():
    story = Story()
    for days in (1, 0):
        last = story.submit(9 * HOUR_S - days * DAY_S, HOUR_S, count=6)
    assert story.play().waits_s[last] == BOOT_S


@pytest.mark.parametrize("seed", range(3))
def test_eagerness_trades_cost_against_wait(seed):
    draw, story = random.Random(seed), Story()
    for _ in range(150):
        story.submit(draw.randrange(12 * HOUR_S), round(draw.lognormvariate(7, 1)))
    thrifty, usual, eager = (story.play(eagerness=each) for each in (0, 0.5, 1))
    assert thrifty.cost_micros < usual.cost_micros < eager.cost_micros
    assert fmean(thrifty.waits_s.values()) > fmean(usual.waits_s.values()) >= fmean(eager.waits_s.values())
