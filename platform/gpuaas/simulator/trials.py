"""Runs a replay, and those that it is compared with, each in its own process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gpuaas.scheduler.policy import Policy
from gpuaas.simulator.curves import Curves, charted_span_s, curves
from gpuaas.simulator.figures import Figures, measure
from gpuaas.simulator.processes import Advance, side_by_side
from gpuaas.simulator.replay import replay
from gpuaas.simulator.scenario import Replay, Scenario
from gpuaas.simulator.screening import account_for, refusals


@dataclass(frozen=True)
class Trial:
    key: str  # in summary.json
    name: str
    meaning: str
    scenario: Scenario
    policy: Policy


@dataclass(frozen=True)
class Result:
    trial: Trial
    figures: Figures
    curves: Curves


@dataclass(frozen=True)
class Findings:
    results: list[Result]  # the replay that was asked for comes first
    replay: Replay  # of that one
    never_ran: dict[str, str]  # the cause, by job


def run_trials(trials: Sequence[Trial], progress: Callable[[list[int]], None]) -> Findings:
    """`progress` is told how many jobs each trial has finished with."""
    first, *others = trials
    apart = [(trial.name, partial(_play_and_reduce, trial)) for trial in others]
    (played, never_ran), reduced = side_by_side(partial(_play, first), apart, progress)
    reduced.insert(0, _reduce(first, played, never_ran))
    return Findings([Result(trial, *each) for trial, each in zip(trials, reduced, strict=True)], played, never_ran)


def _play_and_reduce(trial: Trial, progress: Advance) -> tuple[Figures, Curves]:
    return _reduce(trial, *_play(trial, progress))


def _play(trial: Trial, progress: Advance) -> tuple[Replay, dict[str, str]]:
    jobs, refused = trial.scenario.jobs, refusals(trial.scenario)
    admitted = replace(trial.scenario, jobs=[job for job in jobs if job.id not in refused])
    played = replay(admitted, trial.policy, lambda ended: progress(ended + len(refused)))
    progress(len(jobs))
    return played, account_for(jobs, played, refused)


def _reduce(trial: Trial, played: Replay, never_ran: dict[str, str]) -> tuple[Figures, Curves]:
    jobs = trial.scenario.jobs
    return measure(trial.scenario, played, never_ran), curves(played, jobs[0].submit_s, charted_span_s(jobs))
