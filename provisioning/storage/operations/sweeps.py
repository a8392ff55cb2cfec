"""A launch is refused if its storage cannot be had. Another launch, or the operator, can make that true later."""

from django.db import transaction

from gpuaas.common.errors import Invalid
from gpuaas.protocol.workloads import WAITING, State
from provisioning.storage.admission import check_storage
from provisioning.workloads.models import Workload
from provisioning.workloads.operations.lifecycle import cancel

_ALIKE = ("tenant", "pool", "offer", "gpus", "nodes", "cpu_milli", "memory_mib", "disk_mib", "volumes", "mounts")


def stop_hopeless_waits() -> None:
    waiting = Workload.objects.filter(state__in=WAITING).exclude(volumes={}, mounts={})
    waiting = waiting.select_related("tenant").defer("env")
    for example in waiting.filter(run_count=0).distinct(*_ALIKE):
        if _obstacle(example):
            twins = waiting.filter(**{name: example.serializable_value(name) for name in _ALIKE})
            for workload_id in twins.values_list("pk", flat=True):
                _stop_if_hopeless(workload_id)
    for workload in waiting.exclude(run_count=0):  # each may be held by files of its own
        if _obstacle(workload):
            _stop_if_hopeless(workload.pk)


@transaction.atomic
def _stop_if_hopeless(workload_id: str) -> None:
    workload = Workload.objects.select_for_update(no_key=True).filter(pk=workload_id, state__in=WAITING).first()
    if workload and (obstacle := _obstacle(workload)):
        cancel(workload, State.STOPPED, f"It can no longer run. {obstacle}")


def _obstacle(workload: Workload) -> str | None:
    try:
        check_storage(workload)
    except Invalid as refusal:
        return " ".join(refusal.fields.values())
    return None
