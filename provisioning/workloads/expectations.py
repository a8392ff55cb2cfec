"""A workload's stored forecast, as people read it."""

from gpuaas.common import clock
from gpuaas.protocol.workloads import WAITING, State, TimeRange
from provisioning.workloads.models import Workload


def expected_start(workload: Workload) -> TimeRange | None:
    return _foretold(workload) if workload.state in WAITING else None


def expected_end(workload: Workload) -> TimeRange | None:
    return _foretold(workload) if workload.state == State.RUNNING else None


def _foretold(workload: Workload) -> TimeRange | None:
    if not workload.forecast:
        return None
    earliest, latest = (max(clock.now(), clock.from_ms(round(each * 1000))) for each in workload.forecast["range_s"])
    return TimeRange(earliest=earliest, latest=latest)
