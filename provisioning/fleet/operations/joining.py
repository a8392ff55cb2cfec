"""How a machine becomes a node, and how what it has is kept up to date."""

import shlex
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from gpuaas.common import clock
from gpuaas.common.errors import Conflict, Forbidden, Invalid, Unauthenticated, named
from gpuaas.common.tokens import digest, new_token
from gpuaas.protocol import fleet as wire
from gpuaas.protocol.node import INSTALLER_PATH, Inventory, Join
from provisioning.catalog.operations import Share, recognise
from provisioning.fleet import link, queries
from provisioning.fleet.models import Device, JoinToken, Node
from provisioning.storage.queries import booked_mib
from tenants import audit
from tenants.access import Actor

_VALID_FOR = timedelta(hours=24)
_REPORTED = (
    "hostname",
    "runtime",
    "simulated",
    "agent_version",
    "driver_version",
    "cpu_milli",
    "memory_mib",
    "disk_mib",
    "volume_mib",
    "address",
    "warnings",
)


@transaction.atomic
def create_join_token(pool_id: str, *, actor: Actor) -> wire.JoinToken:
    pool = named(queries.pools(), "pool", pool_id)
    token = new_token("gpj")
    stored = JoinToken.objects.create(token_digest=digest(token), pool=pool, expires_at=clock.now() + _VALID_FOR)
    audit.record(actor, "join_token.create", pool.pk)
    installer, server = shlex.quote(settings.PUBLIC_URL + INSTALLER_PATH), shlex.quote(settings.PUBLIC_URL)
    command = f"curl -fsSL {installer} | sudo python3 - --server {server} --token {token}"
    return wire.JoinToken(token=token, command=command, pool=pool.pk, expires_at=stored.expires_at)


@transaction.atomic
def join(request: Join) -> Node:
    stored = JoinToken.objects.filter(pk=digest(request.token))
    if pool_id := stored.values_list("pool", flat=True).first():
        queries.lock_pool(pool_id)
    token = stored.first()
    if token and token.used_by and token.used_by.credential_digest == digest(request.credential):
        return token.used_by
    if token is None or token.used_by or token.expires_at <= clock.now():
        raise Unauthenticated("This join token is wrong, used or expired. Copy a new command from the fleet page.")
    if queries.node_for_credential(request.credential):
        raise Conflict("This agent has joined before. Start it with an empty state folder.")
    inventory = request.inventory
    if twin := _devices_elsewhere(inventory).first():
        raise Conflict(f"GPU {twin.uuid} belongs to the node {twin.node.name}. Remove that node, then join again.")
    node = Node.objects.create(
        pool=token.pool,
        name=inventory.hostname,
        rented_micros_per_hour=token.rented_micros_per_hour,
        spot=token.spot,
        credential_digest=digest(request.credential),
        **inventory.model_dump(include=set(_REPORTED), mode="json"),
    )
    token.used_by = node
    token.save(update_fields=["used_by"])
    take_inventory(node.pk, inventory)
    return node


@transaction.atomic
def take_inventory(node_id: str, inventory: Inventory) -> None:
    """A GPU that is no longer reported takes no new work. Its booking stays until its rank exits."""
    if inventory.runtime == "process" and not settings.DEMO:
        raise Forbidden("The process runtime isolates nothing, so only a demo server accepts it. Use containers.")
    if len({gpu.uuid for gpu in inventory.gpus}) < len(inventory.gpus):
        raise Invalid({"inventory.gpus": "A UUID is listed twice."})
    queries.lock_pool(Node.objects.get(pk=node_id).pool_id)  # a cycle that books these devices locks them too
    node = queries.nodes().select_for_update(no_key=True).filter(pk=node_id).first()
    if node is None:
        return
    reported = inventory.model_dump(include=set(_REPORTED), mode="json")
    contested = {twin.uuid: twin.node.name for twin in _devices_elsewhere(inventory).exclude(node=node)}
    reported["warnings"] += [f"GPU {uuid} is not used: the node {name} has it too." for uuid, name in contested.items()]
    if (booked := booked_mib([node.pk])[node.pk]) > inventory.volume_mib:  # a promise to a tenant is not taken back
        reported["volume_mib"] = booked
        reported["warnings"] += [f"Its volumes need {booked} MiB, and it now has {inventory.volume_mib} for them."]
    Node.objects.filter(pk=node.pk).update(**reported)
    gpus = [gpu for gpu in inventory.gpus if gpu.uuid not in contested]
    memories = {gpu.model: gpu.memory_mib for gpu in gpus}
    types = {model: recognise(model, memory_mib, _share(inventory)) for model, memory_mib in memories.items()}
    node.devices.exclude(uuid__in=[gpu.uuid for gpu in gpus]).update(present=False)
    Device.objects.bulk_create(
        [
            Device(node=node, gpu_type=types[gpu.model], **gpu.model_dump(include={"uuid", "index", "memory_mib"}))
            for gpu in gpus
        ],
        update_conflicts=True,
        unique_fields=["node", "uuid"],
        update_fields=["index", "gpu_type", "memory_mib", "present"],
    )
    link.announce_fleet(node.pool_id)


def _share(inventory: Inventory) -> Share:
    return Share(
        *(each // len(inventory.gpus) for each in (inventory.cpu_milli, inventory.memory_mib, inventory.disk_mib))
    )


def _devices_elsewhere(inventory: Inventory) -> QuerySet[Device]:
    return Device.objects.filter(present=True, uuid__in=[gpu.uuid for gpu in inventory.gpus]).select_related("node")
