"""Stories of slices and fractions."""

from dataclasses import replace

import pytest

from gpuaas.scheduler.decisions import Cause, Ground
from gpuaas.scheduler.model import Part
from tests.rigs.cluster import Cluster, card_node, fraction, mig, quota

HOUR_S = 3600


def start(cluster, tenant, part, **options):
    job = cluster.submit(tenant, part=part, **options)
    assert cluster.settle() == [job]
    return job


def test_tenants_share_a_mig_card_and_each_slice_counts_for_its_size():
    cluster = Cluster([card_node("n", 1, mig=1)])
    start(cluster, "a", mig("3g")), start(cluster, "b", mig("2g"))
    assert (cluster.held_milli("a"), cluster.held_milli("b")) == (500, 250)


def test_two_slices_of_three_leave_no_place_for_the_seventh():
    cluster = Cluster([card_node("n", 1, mig=1)])
    start(cluster, "a", mig("3g")), start(cluster, "a", mig("3g"))
    last = cluster.submit("a", part=mig("1g"))
    assert cluster.settle() == []
    assert cluster.cause(last) == Cause.NO_ROOM


def test_a_mig_card_serves_only_slices_and_another_card_none():
    cluster = Cluster([card_node("n", 2, mig=1)])
    whole = cluster.submit("a", 2)
    slices = [cluster.submit("b", part=mig("7g")) for _ in range(2)]
    assert cluster.settle() == slices[:1]
    assert cluster.cause(whole) != Cause.MAKING_ROOM


def test_a_shared_card_is_closed_to_other_tenants_and_counts_whole_until_its_last_fraction_ends():
    cluster = Cluster([card_node("n", 1)])
    start(cluster, "a", fraction(250), lasts_s=100), start(cluster, "a", fraction(250), lasts_s=200)
    other = cluster.submit("b", part=fraction(250))
    cluster.pass_time(150)
    assert (cluster.held_milli("a"), other in cluster.started_at) == (1000, False)
    cluster.pass_time(100)
    assert (cluster.held_milli("a"), cluster.started_at[other]) == (0, 200)


def test_in_a_trusted_pool_tenants_share_a_card_and_count_only_their_fractions():
    cluster = Cluster([card_node("n", 1)], trusted=True)
    start(cluster, "a", fraction(250)), start(cluster, "b", fraction(500))
    assert (cluster.held_milli("a"), cluster.held_milli("b")) == (250, 500)


def test_a_tenant_at_its_limit_goes_on_filling_its_card_and_opens_no_other():
    cluster = Cluster([card_node("n", 4)], a=quota(limit=1))
    jobs = [cluster.submit("a", part=fraction(400)) for _ in range(3)]
    assert cluster.settle() == jobs[:2]
    assert cluster.cause(jobs[2]) == Cause.LIMIT


def test_a_members_limit_counts_their_fractions_and_not_the_rest_of_the_card():
    cluster = Cluster([card_node("n", 1)], a=quota(user_limit=0.5))
    jobs = [cluster.submit("a", part=fraction(250)) for _ in range(3)]
    assert cluster.settle() == jobs[:2]
    assert cluster.cause(jobs[2]) == Cause.USER_LIMIT


def test_mps_and_time_slicing_never_mix():
    cluster = Cluster([card_node("n", 2)])
    jobs = start(cluster, "a", fraction(250, "mps")), start(cluster, "a", fraction(250))
    assert len(set(map(cluster.card, jobs))) == 2


def test_memory_is_booked_against_the_cards_real_size_whatever_the_thousandths_say():
    cluster = Cluster([card_node("n", 1, card_mib=46_068)])
    jobs = [cluster.submit("a", part=Part(333, 16_000, "time_slicing")) for _ in range(3)]
    assert cluster.settle() == jobs[:2]


def test_a_guarantee_takes_back_one_whole_card_of_fractions_and_no_more():
    cluster = Cluster([card_node("n", 2)], grace_s=30, a=quota(1), b=quota())
    borrowers = [start(cluster, "b", fraction(400), preemptible=True) for _ in range(4)]
    cards = {job: cluster.card(job) for job in borrowers}
    owner = cluster.submit("a")
    cluster.submit("b", part=fraction(200), preemptible=True)
    cluster.pass_time(60)
    assert owner in cluster.started_at
    assert {cards.get(job) for job, _ in cluster.evictions} - {None} == {cluster.card(owner)}


def test_a_guarantee_evicts_only_the_slices_that_are_in_its_place():
    cluster = Cluster([card_node("n", 1, mig=1)], a=quota(0.5), b=quota())
    for _ in range(7):
        start(cluster, "b", mig("1g"), preemptible=True)
    owner = cluster.submit("a", part=mig("3g"))
    cluster.pass_time(30)
    assert cluster.snapshot.running[owner].seats[0].start == 4
    assert [ground for _, ground in cluster.evictions] == [Ground.GUARANTEE] * 3


def test_a_lowered_limit_empties_one_card_and_leaves_the_other_alone():
    cluster = Cluster([card_node("n", 2)], a=quota())
    cards = {job: cluster.card(job) for job in [start(cluster, "a", fraction(500), preemptible=True) for _ in range(4)]}
    cluster.set_quota("a", quota(limit=1))
    cluster.pass_time(60)
    assert len(cluster.evictions) == 2
    assert len({cards[job] for job, _ in cluster.evictions}) == 1


def test_urgent_work_at_the_limit_takes_the_place_of_one_fraction():
    cluster = Cluster([card_node("n", 4)], grace_s=30, a=quota(limit=1))
    jobs = [start(cluster, "a", fraction(500), resumable=True, priority=priority) for priority in (0, -1)]
    urgent = cluster.submit("a", part=fraction(500), resumable=True, priority=1)
    cluster.pass_time(120)
    assert cluster.evictions == [(jobs[1], Ground.REORDER)]
    assert cluster.card(urgent) == cluster.card(jobs[0])


def test_a_stream_of_fractions_does_not_starve_a_whole_gpu():
    cluster = Cluster([card_node("n", 1)])
    start(cluster, "a", fraction(250), lasts_s=2 * HOUR_S)
    whole = cluster.submit("b")
    for _ in range(30):
        cluster.submit("a", part=fraction(250), lasts_s=2 * HOUR_S)
        cluster.pass_time(HOUR_S)
    assert whole in cluster.started_at


def test_long_jobs_take_turns_and_each_makes_about_the_same_progress():
    cluster = Cluster([8], a=quota(limit=2))
    jobs = [cluster.submit("a", resumable=True, turn_s=HOUR_S, lasts_s=10**6) for _ in range(5)]
    cluster.pass_time(20 * HOUR_S)
    runs, waiting = cluster.snapshot.running, cluster.snapshot.waiting
    hours = [(runs[job].ran_s(cluster.now) if job in runs else waiting[job].ran_s) / HOUR_S for job in jobs]
    assert (sum(hours), max(hours) - min(hours) <= 2) == (40, True)
    assert {ground for _, ground in cluster.evictions} == {Ground.TURN}
    assert len(cluster.evictions) <= 40


def test_no_turn_is_taken_from_work_that_did_not_ask_for_turns_or_while_nobody_waits():
    cluster = Cluster([2], a=quota())
    cluster.submit("a", resumable=True, turn_s=HOUR_S), cluster.submit("a", preemptible=True)
    cluster.pass_time(3 * HOUR_S)
    assert cluster.evictions == []
    cluster.submit("a", 2, resumable=True, turn_s=HOUR_S)
    cluster.pass_time(3 * HOUR_S)
    assert cluster.evictions == []


def crowd(cluster, *jobs, loads=()):
    cluster.pass_time(60)
    [node] = cluster.nodes
    loads = dict(loads)
    cluster.nodes = [replace(node, cards=tuple(replace(card, load=loads.get(card.id)) for card in node.cards))]
    for job in jobs:
        cluster.snapshot.occupy(replace(cluster.snapshot.vacate(job), crowded=True))
    cluster.snapshot = cluster.rebuilt()
    cluster.settle()


def test_of_two_crowded_fractions_one_moves_to_an_empty_card():
    cluster = Cluster([card_node("n", 3)], grace_s=30)
    jobs = [start(cluster, "a", fraction(400), resumable=True) for _ in range(2)]
    crowd(cluster, *jobs)
    cluster.pass_time(120)
    assert [ground for _, ground in cluster.evictions] == [Ground.CROWDED]
    assert len(set(map(cluster.card, jobs))) == 2


def test_a_crowded_fraction_moves_only_to_a_card_that_is_known_to_be_idle_and_within_the_limit():
    cluster = Cluster([card_node("n", 3)], a=quota(limit=2))
    slow, _, alone = (start(cluster, "a", fraction(milli), resumable=True) for milli in (400, 600, 500))
    crowd(cluster, slow)
    crowd(cluster, slow, loads={cluster.card(alone): 0.9})
    assert cluster.evictions == []
    crowd(cluster, slow, loads={cluster.card(alone): 0.1})
    assert cluster.card(slow) == cluster.card(alone)


def test_one_idle_card_draws_one_crowded_fraction_however_many_plans_come_before_it_is_busy():
    cluster = Cluster([card_node("n", 4)], grace_s=30)
    jobs = [start(cluster, "a", fraction(500), resumable=True) for _ in range(6)]
    crowd(cluster, *jobs)
    cluster.pass_time(30)
    [(moved, _)] = cluster.evictions
    crowd(cluster, loads={cluster.card(moved): 0})
    assert len(cluster.evictions) == 1


@pytest.mark.parametrize("trusted", [False, True])
def test_fractions_that_will_share_a_card_take_back_only_one(trusted):
    cluster = Cluster([card_node("n", 4)], grace_s=30, trusted=trusted, a=quota(4), b=quota())
    for _ in range(4):
        start(cluster, "b", Part(), preemptible=True)
    jobs = [cluster.submit("a", part=fraction(250)) for _ in range(5)]
    cluster.pass_time(60)
    assert (len(set(map(cluster.card, jobs))), len(cluster.evictions)) == (2, 2)


def test_urgent_fractions_at_the_limit_displace_one_whole_gpu_between_them():
    cluster = Cluster([card_node("n", 4)], grace_s=30, a=quota(limit=2))
    for _ in range(2):
        start(cluster, "a", Part(), resumable=True, priority=-1)
    jobs = [cluster.submit("a", part=fraction(500), resumable=True, priority=1) for _ in range(2)]
    cluster.pass_time(60)
    assert (len(set(map(cluster.card, jobs))), len(cluster.evictions)) == (1, 1)


@pytest.mark.parametrize("part", [Part(), fraction(500)])
def test_nothing_is_evicted_from_a_cordoned_card_to_make_room(part):
    cluster = Cluster([card_node("n", 1)], a=quota(1), b=quota())
    start(cluster, "b", part, preemptible=True)
    [node] = cluster.nodes
    cluster.nodes = [replace(node, cards=(replace(node.cards[0], open=False),))]
    cluster.snapshot = cluster.rebuilt()
    cluster.now += 60
    cluster.submit("a")
    assert cluster.decide().evictions == {}


def test_a_tenants_own_fractions_do_not_keep_its_limit_from_a_whole_gpu_for_ever():
    cluster = Cluster([card_node("n", 2)], a=quota(limit=1))
    start(cluster, "a", fraction(250), lasts_s=2 * HOUR_S)
    whole = cluster.submit("a")
    for _ in range(30):
        cluster.submit("a", part=fraction(250), lasts_s=2 * HOUR_S)
        cluster.pass_time(HOUR_S)
    assert 24 * HOUR_S <= cluster.started_at[whole] <= 26 * HOUR_S


def test_a_slice_that_has_reserved_a_node_leaves_its_whole_gpus_to_others():
    cluster = Cluster([card_node("n", 2, mig=1)])
    start(cluster, "a", mig("1g"))
    large = cluster.submit("a", part=mig("7g"))
    cluster.pass_time(25 * HOUR_S)
    assert cluster.cause(large) == Cause.RESERVING
    start(cluster, "a", Part(), priority=-1)


def test_a_guarantee_evicts_a_slice_that_holds_memory_it_needs_though_not_its_place():
    cluster = Cluster([card_node("n", 1, mig=1, card_mib=79_000)], a=quota(1), b=quota())
    start(cluster, "b", mig("4g"), preemptible=True)
    owner = cluster.submit("a", part=mig("3g"))
    cluster.pass_time(60)
    assert owner in cluster.started_at


def test_a_cordoned_card_that_is_being_left_is_promised_to_nobody():
    cluster = Cluster([card_node("n", 1)])
    job = start(cluster, "a", Part())
    [node] = cluster.nodes
    cluster.nodes = [replace(node, cards=(replace(node.cards[0], open=False),))]
    cluster.snapshot.occupy(replace(cluster.snapshot.vacate(job), leaving=True))
    cluster.snapshot = cluster.rebuilt()
    waiting = cluster.submit("b")
    assert cluster.decide().wait_of(cluster.snapshot.waiting[waiting]).cause == Cause.NO_ROOM
