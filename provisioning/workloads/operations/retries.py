"""A job's retry policy. Callers hold the workload's lock, and save it."""

from datetime import timedelta

from gpuaas.common import clock
from gpuaas.protocol.spec import RetryPolicy
from provisioning.workloads.models import Workload

_LONGEST_DELAY_S = 3600


def allows(workload: Workload, exit_code: int | None = None) -> bool:
    """With no exit code, the fault was its node's."""
    if workload.retry is None:
        return False
    policy = RetryPolicy.model_validate(workload.retry)
    covered = exit_code is None or not policy.exit_codes or exit_code in policy.exit_codes
    return covered and workload.retries < policy.times


def take(workload: Workload) -> str:
    """Uses one up, and returns the sentence that says so. The caller queues the workload again."""
    policy = RetryPolicy.model_validate(workload.retry)
    delay_s = min(policy.delay_s * 2**workload.retries, _LONGEST_DELAY_S)
    workload.retries += 1
    if delay_s:
        workload.held, workload.not_before = True, clock.now() + timedelta(seconds=delay_s)
    return f"Retry {workload.retries} of {policy.times} follows{f' in {delay_s} s' if delay_s else ''}."
