import math
from dataclasses import astuple

import pytest

from gpuaas.scheduler.model import ANY, Node, Quota
from gpuaas.simulator import screening
from gpuaas.simulator.calibration import calibrate
from gpuaas.simulator.curves import curves
from gpuaas.simulator.figures import measure
from gpuaas.simulator.fleets import alike_nodes, scaled_nodes
from gpuaas.simulator.generated import generated
from gpuaas.simulator.scenario import Job, Outcome, Replay, Scenario, Stint
from gpuaas.simulator.source import Source
from gpuaas.simulator.what_if import WhatIf, apply


def test_figures_and_curves_of_a_schedule_worked_by_hand():
    jobs = [Job("a", "t", "u", 4, 0, 100), Job("b", "t", "u", 16, 50, 80), Job("c", "s", "u", 99, 180, 1)]
    replay = Replay(
        [Outcome(jobs[0], 0, 100), Outcome(jobs[1], 100, 180), Outcome(jobs[2])],
        [Stint("a", "n", 4, 0, 100), Stint("b", "n", 8, 100, 180), Stint("b", "m", 8, 100, 180)],
    )
    figures = measure(Scenario(alike_nodes(2, 8), {}, jobs), replay, {"c": "too large"})
    assert (figures.wait.mean_s, figures.multi_node_wait.mean_s, figures.mean_completion_s) == (25, 50, 115)
    assert figures.utilisation == (4 * 100 + 16 * 80) / (16 * 180)
    assert (figures.wait_by_tenant["s"].mean_s, figures.never_ran) == (None, {"too large": 1})
    drawn = curves(replay, 0, 180)
    assert drawn.used_gpus == pytest.approx([4] * 100 + [16] * 80)
    assert drawn.waiting_gpus == pytest.approx([0] * 50 + [16] * 50 + [0] * 80)


def test_calibration_counts_each_side_and_compares_guesses_on_the_same_jobs():
    def outcome(waited_s, duration_s, wait_range_s, last_s):
        job = Job("j", "t", "u", 1, 1000, duration_s)
        return Outcome(job, 1000 + waited_s, None, 0, wait_range_s, (50, 200), 100, last_s)

    found = calibrate([outcome(5, 100, (10, 40), 400), outcome(40, 200, (10, 40), 200), outcome(0, 900, None, None)])
    assert astuple(found.start_range) == (2, 0.5, 0.5, 0, 4, 30)
    assert astuple(found.end_range) == pytest.approx((3, 2 / 3, 0, 1 / 3, 4, 150))
    assert astuple(found.predictor) == pytest.approx((2, math.log(2) / 2, math.log(2) / 2, 50))
    assert astuple(found.same_as_last_job) == pytest.approx((2, math.log(2), math.log(2), 150))


def test_a_job_that_could_never_run_gets_its_cause():
    nodes = [*alike_nodes(2, 8), Node("own", {"gpu": 8}, dedicated_to="owner")]
    quotas = {"big": Quota({ANY: 12000}), "owner": Quota(), "capped": Quota(limit_milli={ANY: 2000})}
    jobs = [
        Job("type", "big", "u", 1, 0, 1, gpu_type="l4"),
        Job("size", "big", "u", 24, 0, 1, preemptible=True),
        Job("limit", "capped", "u", 4, 0, 1),
        Job("firm", "owner", "u", 16, 0, 1),
        Job("borrows", "owner", "u", 24, 0, 1, preemptible=True),
        Job("at home", "owner", "u", 8, 0, 1),
    ]
    assert screening.refusals(Scenario(nodes, quotas, jobs)) == {
        "type": screening.NO_SUCH_GPU,
        "size": screening.TOO_LARGE,
        "limit": screening.OVER_LIMIT,
        "firm": screening.GUARANTEED_TO_OTHERS,
    }


@pytest.mark.parametrize(("factor", "shared", "dedicated"), [(0.8, 8, 1), (0.5, 5, 1), (2, 20, 2), (0.01, 1, 0)])
def test_a_fleet_scales_by_whole_nodes_of_each_kind(factor, shared, dedicated):
    scaled = scaled_nodes([*alike_nodes(10, 8), Node("own", {"gpu": 8}, dedicated_to="t")], factor)
    assert [node.dedicated_to for node in scaled] == [None] * shared + ["t"] * dedicated
    assert len({node.id for node in scaled}) == len(scaled)


def test_guarantees_follow_the_fleet_and_a_given_one_is_taken_as_it_is():
    quotas = {"a": Quota({ANY: 42000}, weight=3), "b": Quota({ANY: 8000}, {ANY: 10000})}
    source = Source("", Scenario(alike_nodes(10, 8), quotas, []), weights_follow=False)
    changed, _ = apply(WhatIf(gpus_percent=-20, quotas=["b=16"]), source)
    assert changed.quotas == {"a": Quota({ANY: 33000}, weight=3), "b": Quota({ANY: 16000}, {ANY: 16000})}


def test_the_generated_workload_is_always_the_same_and_can_all_run():
    scenario = generated().scenario
    assert scenario == generated().scenario
    assert screening.refusals(scenario) == {}
    assert any(job.gpus > 8 for job in scenario.jobs)
    assert all(job.submit_s + job.duration_s < scenario.jobs[0].submit_s for job in scenario.history)
