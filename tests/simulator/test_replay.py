import random
from dataclasses import replace

import pytest

from gpuaas.scheduler.model import ANY, WHOLE, Quota
from gpuaas.scheduler.policy import Policy
from gpuaas.simulator.fleets import alike_nodes
from gpuaas.simulator.replay import replay
from gpuaas.simulator.scenario import Job, Scenario

RESUMABLE = {"preemptible": True, "resumable": True}


def play(*jobs, nodes=1, history=(), order="predictive"):
    """On 8-GPU nodes that are all guaranteed to "owner"."""
    quotas = {"owner": Quota({ANY: nodes * 8 * WHOLE}), "borrower": Quota()}
    return replay(Scenario(alike_nodes(nodes, 8), quotas, jobs, history), Policy(order=order))


def runs(played, job):
    return sorted({(stint.start_s, stint.end_s) for stint in played.stints if stint.job == job})


@pytest.mark.parametrize(("nodes", "restart_s"), [(1, 40), (2, 60)])
def test_an_evicted_job_keeps_its_progress_and_pays_for_the_restart(nodes, restart_s):
    lent = Job("lent", "borrower", "bo", 8 * nodes, 0, 1000, **RESUMABLE)
    played = play(lent, Job("own", "owner", "ann", 1, 300, 200), nodes=nodes)
    assert runs(played, "own") == [(300, 500)]
    assert runs(played, "lent") == [(0, 300), (500, 1200 + restart_s)]
    assert (played.outcomes[0].first_start_s, played.outcomes[0].restarts) == (0, 1)


def test_a_job_that_is_not_resumable_starts_over():
    played = play(Job("lent", "borrower", "bo", 8, 0, 1000, preemptible=True), Job("own", "owner", "ann", 1, 300, 200))
    assert runs(played, "lent") == [(0, 300), (500, 1500)]


def test_a_restart_costs_in_full_even_if_the_last_was_not_worked_off():
    owners = Job("first", "owner", "ann", 1, 300, 200), Job("second", "owner", "ann", 1, 535, 65)
    played = play(Job("lent", "borrower", "bo", 8, 0, 1000, **RESUMABLE), *owners)
    assert runs(played, "lent") == [(0, 300), (500, 535), (600, 600 + 1000 - 335 + 2 * 40)]


def test_the_owner_starts_once_the_minimum_run_time_is_up_though_nothing_else_happens_then():
    played = play(Job("lent", "borrower", "bo", 8, 0, 1000, **RESUMABLE), Job("own", "owner", "ann", 8, 10, 100))
    assert played.outcomes[1].first_start_s == Policy().min_run_s


def test_a_gang_waits_for_all_its_nodes_and_holds_only_the_gpus_that_it_asked_for():
    played = play(Job("small", "owner", "ann", 4, 0, 100), Job("gang", "owner", "ann", 13, 10, 50), nodes=2)
    assert [stint[2:] for stint in played.stints if stint.job == "gang"] == [(7, 100, 150), (6, 100, 150)]


@pytest.mark.parametrize(("order", "first"), [("predictive", "quick"), ("fifo", "slow")])
def test_the_order_follows_each_users_history_and_not_the_true_durations(order, first):
    habits = {"slow": 50_000, "quick": 60}
    history = [Job(f"{user}{n}", "owner", user, 8, -100_000, habits[user]) for user in habits for n in range(5)]
    against_habit = Job("slow", "owner", "slow", 8, 10, 60), Job("quick", "owner", "quick", 8, 20, 50_000)
    played = play(Job("ahead", "owner", "ann", 8, 0, 100), *against_habit, history=history, order=order)
    assert runs(played, first)[0][0] == 100


def test_a_job_that_can_never_start_holds_up_neither_the_others_nor_the_end():
    played = play(Job("firm", "borrower", "bo", 1, 0, 100), Job("own", "owner", "ann", 8, 10, 100))
    assert [outcome.end_s for outcome in played.outcomes] == [None, 110]


@pytest.mark.parametrize("seed", range(3))
def test_nothing_decided_or_foretold_depends_on_the_future(seed):
    draw, cut_s = random.Random(seed), 6000

    def job(n):
        who = draw.choice(["owner", "borrower"]), draw.choice("abc")
        return Job(f"j{n}", *who, draw.choice([1, 2, 8, 16]), 100 * n, draw.randint(1, 50) ** 2, **RESUMABLE)

    def past(played):
        stints = {stint._replace(end_s=min(stint.end_s, cut_s)) for stint in played.stints if stint.start_s < cut_s}
        start_ranges = [each.wait_range_s for each in played.outcomes if each.job.submit_s < cut_s]
        return stints, start_ranges, [each.duration_range_s for each in played.outcomes if each.first_start_s < cut_s]

    played = play(*map(job, range(80)), nodes=2)
    longer = [
        each.job if each.end_s < cut_s else replace(each.job, duration_s=each.job.duration_s + draw.randint(1, 5000))
        for each in played.outcomes
    ]
    other = play(*longer, nodes=2)
    assert past(other) == past(played)
    assert other.stints != played.stints
    assert any(each.restarts for each in played.outcomes if each.end_s < cut_s)
