from django.db import transaction

from gpuaas.protocol.fleet import PoolChange, PoolDraft
from provisioning.fleet import link, queries
from provisioning.fleet.models import POLICY_FIELDS, Pool
from tenants import editing
from tenants.access import Actor
from tenants.operations.quotas import check_run_times


def create_pool(draft: PoolDraft, *, actor: Actor) -> Pool:
    check_run_times(draft.default_run_s, draft.max_run_s)
    return editing.create(queries.pools(), draft.changes(), action="pool.create", actor=actor)


@transaction.atomic
def change_pool(pool_id: str, change: PoolChange, *, actor: Actor) -> Pool:
    fields = change.changes("default_run_s", "max_run_s", "max_idle_s", *POLICY_FIELDS)
    pool = editing.change(queries.pools(), pool_id, fields, action="pool.change", actor=actor)
    check_run_times(pool.default_run_s, pool.max_run_s)
    link.wake_cycle(pool.pk)
    return pool
