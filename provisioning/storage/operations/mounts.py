"""What the operator does to mounts."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from django.db import transaction

from billing.operations.ledger import lock_customers
from gpuaas.common.errors import Invalid, find
from gpuaas.protocol.storage import MountChange, MountDraft, MountGrantDraft
from gpuaas.protocol.workloads import State
from provisioning.fleet.queries import nodes, pools
from provisioning.storage import queries
from provisioning.storage.link import announce
from provisioning.storage.models import Mount, MountGrant
from provisioning.storage.operations import publishing
from provisioning.workloads.operations.lifecycle import cancel_all
from provisioning.workloads.queries import lock_all, unended_workloads
from tenants import audit, editing
from tenants.access import Actor


@transaction.atomic
def create_mount(draft: MountDraft, *, actor: Actor) -> Mount:
    if not (draft.pools or draft.node):
        raise Invalid({"pools": "Say which pools reach it, or which one node has it."})
    mount = editing.create(queries.mounts(), _fields(draft), action="mount.create", actor=actor)
    _grant(mount, draft.grants, actor)
    _check_nesting(mount)
    return mount


@transaction.atomic
def change_mount(mount_id: str, change: MountChange, *, actor: Actor) -> Mount:
    if change.pools == [] and not change.node:
        raise Invalid({"pools": "Say which pools reach it, or which one node has it."})
    _hold_cycles()
    mount = editing.change(queries.mounts(), mount_id, _fields(change), action="mount.change", actor=actor)
    if change.grants is not None:
        _grant(mount, change.grants, actor)
    _check_nesting(mount)
    return mount


@transaction.atomic
def delete_mount(mount_id: str, *, actor: Actor) -> None:
    """Its files stay where they are."""
    _hold_cycles()
    mount = find(queries.mounts(), pk=mount_id)
    _grant(mount, [], actor)
    mount.delete()
    audit.record(actor, "mount.delete", mount_id)


def _fields(wanted: MountDraft | MountChange) -> dict[str, Any]:
    fields = wanted.model_dump(exclude_none=True, exclude={"pools", "node", "grants"})
    if wanted.source:
        publishing.check_apart(wanted.source, queries.all_volume_types())
    if wanted.pools and wanted.node:
        raise Invalid({"node": "A mount is in some pools or on one node, not both."})
    if wanted.node and not nodes().filter(pk=wanted.node, rented_micros_per_hour=None).exists():
        raise Invalid({"node": f"No owned node has the id '{wanted.node}'."})
    if wanted.pools or wanted.node:
        fields |= {"pools": publishing.known_pools(wanted.pools or ()), "node_id": wanted.node}
    return fields


def _check_nesting(mount: Mount) -> None:
    """A tenant who can write around a source can swap it for a link, which NFS and Lustre would follow."""
    if mount.source["kind"] == "folder":
        return
    writable = set(MountGrant.objects.filter(read_only=False).values_list("mount", flat=True))
    for other in queries.mounts().filter(source__kind=mount.source["kind"]):
        for inner, outer in ((mount, other), (other, mount)):
            around = PurePosixPath(inner.source["location"]).parents
            if outer.pk in writable and PurePosixPath(outer.source["location"]) in around:
                where = f"The mount '{inner.pk}' would lie inside '{outer.pk}', which a tenant can write to."
                raise Invalid({"source.location": f"{where} Publish folders that are side by side."})


def _hold_cycles() -> None:
    """So that nothing starts on the strength of a grant that is going."""
    list(pools().select_for_update(no_key=True))


def _grant(mount: Mount, drafts: list[MountGrantDraft], actor: Actor) -> None:
    """These take the place of all its grants."""
    tenants = publishing.known_tenants((each.tenant for each in drafts), "grants")
    if len(tenants) < len(drafts):
        raise Invalid({"grants": "A tenant is listed twice."})
    wanted = {tenants[each.tenant]: each.read_only for each in drafts}
    grants = MountGrant.objects.filter(mount=mount)
    before = {each.tenant: each.read_only for each in grants.select_related("tenant")}
    grants.delete()
    MountGrant.objects.bulk_create(MountGrant(tenant=each, mount=mount, read_only=wanted[each]) for each in wanted)
    reasons = {}
    for tenant in {*before, *wanted}:
        if tenant not in wanted:
            audit.record(actor, "mount.withdraw", mount.pk, tenant=tenant)
            reasons[tenant.pk] = f"The operator withdrew the mount '{mount.pk}'."
        elif wanted[tenant] != before.get(tenant):
            audit.record(actor, "mount.grant", mount.pk, tenant=tenant, read_only=wanted[tenant])
            if wanted[tenant] and tenant in before:
                reasons[tenant.pk] = f"The operator made the mount '{mount.pk}' read-only. Start it to go on with that."
        announce(tenant.pk)
    _stop_users(mount, reasons)


def _stop_users(mount: Mount, reasons: Mapping[str, str]) -> None:
    users = unended_workloads().filter(tenant__in=reasons, mounts__has_key=mount.pk)
    locked = lock_all(users)
    lock_customers({each.tenant_id for each in locked})
    for tenant_id, reason in reasons.items():
        cancel_all([each for each in locked if each.tenant_id == tenant_id], State.STOPPED, reason)
