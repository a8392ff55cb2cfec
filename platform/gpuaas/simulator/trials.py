"""Runs a replay, and those that it is compared with, each in its own process."""

import multiprocessing
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from gpuaas.scheduler.policy import Policy
from gpuaas.simulator.curves import Curves, curves
from gpuaas.simulator.errors import ReplayLost
from gpuaas.simulator.figures import Figures, measure
from gpuaas.simulator.replay import replay
from gpuaas.simulator.scenario import Outcome, Replay, Scenario
from gpuaas.simulator.screening import STRANDED, refusals

_POLL_S = 0.1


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
    context = multiprocessing.get_context("spawn")  # forking is unsafe once NumPy has started its threads
    done = context.RawArray("q", len(trials))

    def advance(jobs: int) -> None:
        done[0] = jobs
        progress(done[:])

    with ExitStack() as stack:
        pipes = []
        for slot, trial in enumerate(others, 1):
            pipe, far_end = context.Pipe(duplex=False)
            process = context.Process(target=_run_apart, args=(trial, done, slot, far_end), daemon=True)
            process.start()
            far_end.close()
            stack.callback(process.join)
            stack.callback(process.terminate)
            pipes.append(stack.enter_context(pipe))
        played, never_ran = _play(first, advance)
        results = [Result(first, *_reduce(first, played, never_ran))]
        for trial, pipe in zip(others, pipes, strict=True):
            while not pipe.poll(_POLL_S):
                progress(done[:])
            try:
                results.append(Result(trial, *pipe.recv()))
            except EOFError:
                raise ReplayLost(
                    f"The process that replayed {trial.name} ended early, perhaps for lack of memory. "
                    "Try again with --no-compare."
                ) from None
        progress(done[:])
    return Findings(results, played, never_ran)


def _run_apart(trial: Trial, done: Any, slot: int, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for both
    parent = multiprocessing.parent_process()

    def advance(jobs: int) -> None:
        if parent and not parent.is_alive():
            raise SystemExit
        done[slot] = jobs

    pipe.send(_reduce(trial, *_play(trial, advance)))


def _play(trial: Trial, progress: Callable[[int], None]) -> tuple[Replay, dict[str, str]]:
    jobs, refused = trial.scenario.jobs, refusals(trial.scenario)
    admitted = replace(trial.scenario, jobs=[job for job in jobs if job.id not in refused])
    played = replay(admitted, trial.policy, lambda ended: progress(ended + len(refused)))
    progress(len(jobs))
    outcomes = {outcome.job.id: outcome for outcome in played.outcomes}
    played.outcomes = [outcomes.get(job.id) or Outcome(job) for job in jobs]
    return played, {each.job.id: refused.get(each.job.id, STRANDED) for each in played.outcomes if each.end_s is None}


def _reduce(trial: Trial, played: Replay, never_ran: dict[str, str]) -> tuple[Figures, Curves]:
    jobs = trial.scenario.jobs
    # The span comes from the jobs alone, so that all trials share it. It leaves out the stragglers' long drain.
    soonest_ends_s = sorted(job.submit_s + job.duration_s for job in jobs)
    until_s = max(jobs[-1].submit_s, soonest_ends_s[int(0.98 * len(jobs))])
    span_s = max(60, until_s - jobs[0].submit_s)
    return measure(trial.scenario, played, never_ran), curves(played, jobs[0].submit_s, span_s)
