from collections.abc import Collection

from django.conf import settings
from django.db.models import QuerySet, Sum

from gpuaas.common import clock
from gpuaas.common.errors import Conflict
from gpuaas.protocol.checkpoints import NOT_WANTED, Manifest, Restorable
from gpuaas.protocol.node import Checkpointing
from gpuaas.protocol.workloads import FINAL
from provisioning.checkpoints.models import Checkpoint, Part
from provisioning.workloads.models import Rank

DEFAULT_EVERY_S = 300


def checkpointing(rank: Rank) -> Checkpointing | None:
    workload = rank.run.workload
    if not (workload.resumable or workload.checkpoint_every_s):
        return None
    return Checkpointing(
        every_s=workload.checkpoint_every_s or DEFAULT_EVERY_S,
        max_bytes=settings.CHECKPOINT_MAX_BYTES,
        bytes_per_s=None if rank.node.rented_micros_per_hour is None else settings.CHECKPOINT_RENTED_BYTES_PER_S,
        overtime_ms=settings.NODE_LOST_AFTER_S * 750,  # a stop that is unconfirmed for all that time is abandoned
        rank_index=rank.index,
        run_number=rank.run.number,
        has_peers=workload.nodes > 1,
    )


def current_rank(node_id: str, rank_id: str) -> Rank:
    """The only kind whose checkpoints a node may touch."""
    held = Rank.objects.filter(node=node_id, node__removed=False, released=False, run__ended_at=None)
    rank = held.select_related("run__workload", "node").defer("run__workload__env").filter(pk=rank_id).first()
    if rank is None or checkpointing(rank) is None:
        raise Conflict("This node has no such rank with checkpoints in a current run.", code=NOT_WANTED)
    return rank


def saved(workload_id: str) -> QuerySet[Checkpoint]:
    rows = Checkpoint.objects.filter(workload=workload_id, saved_at__isnull=False, discarded=False)
    return rows.exclude(workload__state__in=FINAL).order_by("-run_number", "-pk")


def saved_for(rank: Rank) -> QuerySet[Checkpoint]:
    return saved(rank.run.workload_id).filter(rank_index=rank.index)


def stored_bytes(tenant_id: str) -> int:
    parts = Part.objects.filter(tenant=tenant_id, checkpoint__discarded=False)
    return int(parts.aggregate(all=Sum("size_bytes", default=0))["all"])


def nodes_failing_to_save(node_ids: Collection[str]) -> set[str]:
    """Work on these would lose its progress if it were moved."""
    return set(Rank.objects.filter(node__in=node_ids, released=False, save_failed=True).values_list("node", flat=True))


def restorable(rank: Rank) -> Restorable:
    return Restorable(
        newest_first=[
            Manifest(
                id=each.pk,
                run_number=each.run_number,
                age_s=int((clock.now() - each.saved_at).total_seconds()) if each.saved_at else 0,
                size_bytes=each.size_bytes,
                part_sha256s=[part.sha256 for part in each.parts.all()],
            )
            for each in saved_for(rank).prefetch_related("parts")
        ]
    )
