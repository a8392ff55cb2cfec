import math
import random
from dataclasses import replace

import numpy as np

from gpuaas.scheduler import outlook
from gpuaas.scheduler.distribution import position
from gpuaas.scheduler.model import Request, Shape
from gpuaas.scheduler.prediction import Predictor, keys_for, signature
from tests.rigs.cluster import Cluster

JOB = Request("j", "a", "ann", Shape("h100", 1), 0)


def named(name, command="train"):
    return replace(JOB, signature=signature("job", "torch", name, [command]))


def taught(*lessons):
    predictor = Predictor()
    for request, duration_s in lessons:
        predictor.learn(request, duration_s)
    return predictor


def is_near(predictor, request, duration_s, ran_s=0):
    return duration_s / 1.5 < ran_s + predictor.remaining_s(request, 0.5, ran_s) < duration_s * 1.5


def test_a_cold_start_is_wide():
    low_s, high_s = outlook.remaining_range_s(Predictor(), JOB, 0)
    assert (low_s < 60, high_s > 3600) == (True, True)


def test_names_and_commands_tell_a_users_jobs_apart():
    lessons = [(named("sweep-1"), 100), (named("pretrain"), 50_000), (named("pretrain", "--dry-run"), 10)]
    predictor = taught(*lessons * 5)
    assert is_near(predictor, named("sweep-27"), 100)
    assert all(is_near(predictor, request, duration_s) for request, duration_s in lessons)


def test_a_new_user_gets_everyones_experience_and_a_changed_habit_is_followed():
    predictor = taught(*[(JOB, 5000)] * 100)
    assert is_near(predictor, replace(JOB, user="new"), 5000)
    assert is_near(taught(*[(JOB, 5000)] * 100, *[(JOB, 50)] * 15), JOB, 50)


def test_a_job_that_outlives_the_quick_failures_is_expected_to_be_long_and_ranks_lower():
    predictor = taught(*[(JOB, 30), (JOB, 80_000)] * 20)
    gittins = predictor.predict(JOB).log_gittins
    assert is_near(predictor, JOB, 80_000, ran_s=300)
    assert gittins(0) > gittins(int(position(300))) + math.log(100)


def test_what_is_stored_gives_the_same_predictions():
    before, stored = Predictor(), {}
    for n in range(200):
        stored |= {key: value.tolist() for key, value in before.learn(named("x"), 10 + n).items()}
    after = Predictor({key: np.array(stored[key]) for key in keys_for([named("x")])})
    assert after.predict(named("x")).chances.tolist() == before.predict(named("x")).chances.tolist()


def test_end_ranges_hold_about_four_in_five():
    draw, predictor, held = random.Random(1), Predictor(), []
    for _ in range(2000):
        request = replace(JOB, user=f"u{(user := draw.randrange(5))}")
        duration_s = draw.lognormvariate(5 + user, 1.5)
        low_s, high_s = outlook.remaining_range_s(predictor, request, 0)
        held.append(low_s <= duration_s <= high_s)
        predictor.learn(request, duration_s)
    assert 0.7 < np.mean(held) < 0.9


def test_a_start_range_grows_with_the_work_ahead_and_narrows_with_experience():
    cluster = Cluster([1])
    cluster.teach("a", 7200)
    cluster.running("a")
    jobs = [cluster.submit("a") for _ in range(10)]
    cluster.settle()
    waits = {job: cluster.plan.wait_of(cluster.snapshot.waiting[job]) for job in jobs}
    seen = outlook.outlooks(cluster.snapshot, waits, cluster.now, cluster.policy)
    first, last = seen[jobs[0]], seen[jobs[-1]]
    assert (2400 < first.guess_s < 5400, 50_000 < last.guess_s < 90_000) == (True, True)

    counts = {}
    wide = outlook.start_range_s(counts, first)
    for _ in range(300):
        outlook.learn_wait(counts, first, 3600)
    narrow = outlook.start_range_s(counts, first)
    assert wide[0] < narrow[0] < 3600 < narrow[1] < wide[1]
