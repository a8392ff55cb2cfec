"""Lets held workloads into the scheduler's sight, or fails those that wait in vain."""

from django.db import transaction
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.protocol.workloads import State
from provisioning.fleet import link
from provisioning.workloads import dependencies
from provisioning.workloads.models import Workload
from provisioning.workloads.operations import states


def release_held() -> None:
    due = Workload.objects.filter(Q(not_before=None) | Q(not_before__lte=clock.now()), held=True, state=State.QUEUED)
    for tenant_id, after in due.values_list("tenant", "after").distinct():
        found = dependencies.outlook(tenant_id, after)
        alike = due.filter(tenant=tenant_id, after=after).defer("env")
        changing = alike.exclude(reason=found.wait) if found.wait else alike
        with transaction.atomic():
            for workload in changing.select_for_update(no_key=True).order_by("pk"):
                _follow(workload, found)


def _follow(workload: Workload, found: dependencies.Outlook) -> None:
    if found.wait:
        states.note(workload, found.wait)
    elif found.failure:
        workload.ended_at = clock.now()
        states.move_to(workload, State.FAILED, f"It did not run: {found.failure}")
    else:
        reason = "Queued for its retry." if workload.not_before else "Queued: all that it comes after has succeeded."
        workload.held, workload.not_before, workload.queued_at = False, None, clock.now()
        workload.save(update_fields=["held", "not_before", "queued_at"])
        states.note(workload, reason)
        link.wake_cycle(workload.pool_id)
