"""Seeded random histories and clouds. `Story` itself checks that each replay could have happened."""

import random
from dataclasses import replace

import pytest

from tests.rigs.cloud_story import BOOT_S, HOUR_S, Story, on_demand, spot
from tests.rigs.cluster import quota

NOTICE_S = 120


def random_story(draw, *, limited=True):
    listings = [on_demand(8, 2.8), *(on_demand(gpus, draw.uniform(2.5, 3.5)) for gpus in draw.sample([1, 2, 4], 2))]
    zones = draw.sample(["north", "south"], draw.randint(0, 2))
    listings += [spot(zone, gpus, draw.uniform(0.5, 2)) for zone in zones for gpus in draw.sample([1, 4, 8], 2)]
    capacity = {
        zone: [(at_s, draw.choice([0, 1, 3, 9])) for at_s in sorted(draw.sample(range(0, 6 * HOUR_S, 10), 8))]
        for zone in zones
    }
    quotas = {name: quota(draw.choice([0, 4, 8]), draw.choice([None, 16]) if limited else None) for name in "ab"}
    story = Story(*listings, owned=[8] * draw.randint(0, 2), capacity=capacity, **quotas)
    for _ in range(25):
        preemptible = draw.random() < 0.7
        story.submit(
            draw.randrange(3 * HOUR_S),
            draw.choice([1, 90, 1000, 7000]),
            draw.choice([1, 1, 1, 2, 3, 8, 16]),
            count=draw.choice([1, 1, 3]),
            tenant=draw.choice("ab"),
            preemptible=preemptible,
            resumable=preemptible and draw.random() < 0.7,
        )
    return story


@pytest.mark.parametrize("mode", ["predictive", "reactive"])
@pytest.mark.parametrize("seed", range(12))
def test_every_job_ends_and_every_node_is_given_back(seed, mode):
    played = random_story(random.Random(seed)).play(mode=mode)
    assert None not in played.waits_s.values()
    assert played.held_at(max(each.end_s for each in played.outcomes.values()) + 4 * HOUR_S) == []


@pytest.mark.parametrize("seed", range(12))
def test_with_no_limit_work_starts_within_a_few_boots_and_nothing_flaps(seed):
    played = random_story(random.Random(seed), limited=False).play()
    assert max(each.first_start_s - each.job.submit_s for each in played.outcomes.values()) <= 6 * BOOT_S
    assert len(played.leases) <= 4 * len(played.outcomes)
    assert played.moves <= len(played.outcomes)


@pytest.mark.parametrize("seed", range(6))
def test_decisions_do_not_depend_on_what_is_yet_to_happen(seed):
    story, cut_s = random_story(random.Random(seed)), 2 * HOUR_S

    def past(played):
        leases = [(e.listing, e.launch_s, min(e.end_s, cut_s)) for e in played.leases if e.launch_s < cut_s]
        return leases, {each._replace(end_s=min(each.end_s, cut_s)) for each in played.stints if each.start_s < cut_s}

    played = story.play()
    story.jobs = [
        replace(job, duration_s=job.duration_s + 5000 * (played.outcomes[job.id].end_s >= cut_s))
        for job in story.jobs
        if job.submit_s < cut_s
    ]
    known_s = cut_s + NOTICE_S
    story.capacity = {
        zone: [*(step for step in steps if step[0] <= known_s), (known_s + 1, 0)]
        for zone, steps in story.capacity.items()
    }
    assert past(story.play()) == past(played)
