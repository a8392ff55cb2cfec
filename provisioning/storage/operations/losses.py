"""Volumes that go without their owners' say."""

from django.conf import settings

from gpuaas.common import clock, mail
from gpuaas.protocol.tenants import Role
from provisioning.fleet.models import Node
from provisioning.storage import queries
from provisioning.storage.link import announce
from provisioning.storage.models import Volume, VolumeState
from provisioning.storage.operations import metering
from tenants.queries import members


def lock_volumes_on(node: Node) -> list[Volume]:
    return list(queries.volumes().filter(node=node).select_for_update(of=("self",), no_key=True))


def lose(volumes: list[Volume], reason: str) -> None:
    """Their node is gone. They are locked, as are their customers."""
    for volume in volumes:
        if volume.state == VolumeState.DELETING:
            volume.delete()
        else:
            metering.stop_billing(volume, clock.now())
            volume.state = VolumeState.LOST
            volume.save(update_fields=["state"])
            tell_owner(volume, "is lost", f"The volume '{volume.name}' is lost, and is no longer billed. {reason}")
        announce(volume.tenant_id)


def tell_owner(volume: Volume, what: str, text: str) -> None:
    """Or the tenant's admins, if its owner has left."""
    if not settings.MAIL_ENABLED:
        return
    tenant = volume.tenant
    people = members().filter(tenant=tenant)
    for member in people.filter(user=volume.owner) or people.filter(role=Role.ADMIN):
        body = f"{text}\n\n{settings.PUBLIC_URL}/t/{tenant.slug}/volumes\n"
        mail.queue(member.user.email, f"{tenant.name}: the volume {volume.name} {what}", body)
