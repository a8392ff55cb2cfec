"""Notes when a run that stops when idle last showed a sign of life. Whatever is unknown counts as one."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from gpuaas.common import clock
from gpuaas.protocol.node import Activity, GpuSample, PartSample
from provisioning.workloads.models import Run

BUSY_GPU_PERCENT = 1
BUSY_CPU_MILLI = 100  # lower lets background daemons keep a box up; higher stops one that does light work
_STEP = timedelta(seconds=10)  # between writes for one run; a stop can be this much late
_BLIND_SPOT = timedelta(seconds=45)  # anything may have happened in a longer gap between heartbeats


def watch(run: Run, gpus: Sequence[GpuSample | PartSample | None], activity: Activity | None) -> None:
    now = clock.now()
    unseen = run.watched_at is None or now - run.watched_at > _BLIND_SPOT
    if unseen or _is_busy(gpus, activity):
        if unseen or run.active_at is None or now - run.active_at >= _STEP:
            _store(run, active_at=now, watched_at=now)
    elif run.watched_at and now - run.watched_at >= _STEP:
        _store(run, watched_at=now)


def idle_since(run: Run) -> datetime | None:
    """A sign of life within a step of the last is not written down."""
    return run.active_at and run.active_at + _STEP


def _is_busy(gpus: Sequence[GpuSample | PartSample | None], activity: Activity | None) -> bool:
    if activity is None or activity.connections or activity.cpu_milli is None or activity.cpu_milli >= BUSY_CPU_MILLI:
        return True
    percents = [gpu.utilization_percent if gpu else None for gpu in gpus]
    return any(percent is None or percent >= BUSY_GPU_PERCENT for percent in percents)


def _store(run: Run, **moments: datetime) -> None:
    vars(run).update(moments)
    run.save(update_fields=list(moments))
