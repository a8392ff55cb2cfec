"""Lets held workloads into the scheduler's sight, or fails those that wait in vain."""

from django.db import transaction
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.protocol.workloads import State
from provisioning.fleet import link
from provisioning.workloads import dependencies, queries
from provisioning.workloads.models import Workload
from provisioning.workloads.operations import states


def release_held() -> None:
    due = Workload.objects.filter(Q(not_before=None) | Q(not_before__lte=clock.now()), held=True, state=State.QUEUED)
    for tenant_id, after in due.values_list("tenant", "after").distinct():
        found = dependencies.outlook(tenant_id, after)
        alike = due.filter(tenant=tenant_id, after=after)
        with transaction.atomic():
            if changing := queries.lock_all(alike.exclude(reason=found.wait) if found.wait else alike):
                _follow(changing, found)


def _follow(workloads: list[Workload], found: dependencies.Outlook) -> None:
    if found.wait:
        states.note_all(workloads, found.wait)
    elif found.failure:
        states.end_all(workloads, State.FAILED, f"It did not run: {found.failure}")
    else:
        retried = [each for each in workloads if each.not_before]
        freed = [each for each in workloads if not each.not_before]
        released = {"held": False, "not_before": None, "queued_at": clock.now()}
        states.note_all(retried, "Queued for its retry.", **released)
        states.note_all(freed, "Queued: all that it comes after has succeeded.", **released)
        for pool_id in {each.pool_id for each in workloads}:
            link.wake_cycle(pool_id)
