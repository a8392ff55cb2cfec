"""A run's life, and what it is billed. Callers hold the lock of `run.workload`."""

from datetime import datetime, timedelta

from billing.operations.usage import Use, cap_usage, close_usage, open_usage
from gpuaas.common import clock
from gpuaas.protocol.workloads import FINAL, State
from provisioning.fleet import link
from provisioning.workloads.models import Run, Workload
from provisioning.workloads.operations import states


def begin(run: Run, *, at: datetime) -> None:
    """All its ranks are running. A run that was cancelled before that is never billed."""
    if run.stop_asked_at and run.stop_asked_at <= at:
        return
    workload = run.workload
    run.started_at = at
    run.save(update_fields=["started_at"])
    workload.started_at = workload.started_at or at
    open_usage(use_of(run), at=at)
    if run.stop_by:
        cap_billing(run)
        workload.save(update_fields=["started_at"])
    else:
        states.move_to(workload, State.RUNNING, f"Running on {_node_names(run)}.")


def request_stop(run: Run, state: State, reason: str) -> None:
    """The GPUs stay booked until the node confirms; billing ends with the grace period at the latest.

    Asking again changes nothing, except that a termination replaces whatever was planned.
    """
    first = run.stop_by is None
    if not first and (state != State.TERMINATED or run.stop_state == State.TERMINATED):
        return
    run.stop_state, run.stop_reason = state, reason
    if first:
        run.stop_asked_at = clock.now()
        run.stop_by = run.stop_asked_at + timedelta(seconds=run.workload.grace_s)
    run.save()
    if first:
        cap_billing(run)
        states.move_to(run.workload, State.STOPPING, reason)
        _notify(run)
    else:
        states.note(run.workload, reason)


def end(run: Run, state: State, reason: str, *, at: datetime) -> None:
    """A request to stop wins over however the run came to its end, unless a job had succeeded before it was made."""
    workload = run.workload
    if run.stop_asked_at and run.stop_by:
        was_done = state == State.SUCCEEDED and at < run.stop_asked_at and run.stop_state != State.TERMINATED
        if not was_done:
            state, reason, at = State(run.stop_state), run.stop_reason, min(at, run.stop_by)
    run.ended_at = max(at, run.started_at or run.created_at)
    run.save(update_fields=["ended_at"])
    close_usage(run.pk, at=run.ended_at)
    if state in FINAL:
        workload.ended_at = run.ended_at
    states.move_to(workload, state, reason)
    _notify(run)
    link.wake_cycle(workload.pool_id)


def abandon(run: Run, reason: str, *, last_known: datetime) -> None:
    """Ends a run without its node's word. Its ranks keep their devices until the node is fenced."""
    end(run, state_after_fault(run.workload), reason, at=last_known)


def state_after_fault(workload: Workload) -> State:
    """An instance that has ever run has files, which a final state would erase."""
    return State.STOPPED if workload.kind == "instance" and workload.started_at else State.FAILED


def cap_billing(run: Run) -> None:
    last_reports = run.ranks.filter(node__lost=True, released=False).values_list("node__last_seen_at", flat=True)
    cap_usage(run.pk, until=min(filter(None, [run.stop_by, *last_reports]), default=None))


def use_of(run: Run) -> Use:
    workload = run.workload
    return Use(
        reference=run.pk,
        tenant_id=run.tenant_id,
        workload_id=workload.pk,
        workload_name=workload.name,
        member=workload.owner.email,
        api_key_id=workload.api_key_id,
        labels=workload.labels,
        sku=workload.offer_id,
        gpu_type=workload.gpu_type_id,
        gpu_milli=run.gpu_milli,
        units=workload.gpus * workload.nodes,
        price_micros_per_hour=workload.price_micros_per_hour,
    )


def _node_names(run: Run) -> str:
    return ", ".join(run.ranks.values_list("node__name", flat=True))


def _notify(run: Run) -> None:
    link.notify_nodes(run.ranks.values_list("node", flat=True))
