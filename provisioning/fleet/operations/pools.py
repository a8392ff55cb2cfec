from gpuaas.protocol.fleet import PoolChange, PoolDraft
from provisioning.fleet import queries
from provisioning.fleet.models import Pool
from tenants import editing
from tenants.access import Actor


def create_pool(draft: PoolDraft, *, actor: Actor) -> Pool:
    return editing.create(queries.pools(), draft.model_dump(exclude_none=True), action="pool.create", actor=actor)


def change_pool(pool_id: str, change: PoolChange, *, actor: Actor) -> Pool:
    fields = change.model_dump(exclude_none=True)
    return editing.change(queries.pools(), pool_id, fields, action="pool.change", actor=actor)
