from django.http import HttpRequest

from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from frontend.pages.volumes import volume_rows
from gpuaas.common.errors import find
from gpuaas.protocol.tenants import Scope
from provisioning.fleet.queries import nodes
from provisioning.storage import queries
from tenants.access import Actor
from tenants.models import Tenant


def _owned_nodes() -> dict[str, str]:
    """Their names by id. A rented node cannot have a mount of its own."""
    return dict(nodes().filter(rented_micros_per_hour=None).order_by("name").values_list("pk", "name"))


@page(Scope.OPERATOR_READ)
def storage(request: HttpRequest, actor: Actor) -> Page:
    names = _owned_nodes()
    mounts = queries.describe_operator_mounts(queries.mounts())
    context = {
        "types": queries.describe_operator_volume_types(queries.all_volume_types()),
        "mounts": [(each, names.get(each.node or "", each.node)) for each in mounts],
        "nodes": names,
        "volumes": listing(request, queries.volumes(), volume_rows),
    }
    return Page("operator/storage/page.html", context)


@page(Scope.OPERATOR_READ)
def mount(request: HttpRequest, actor: Actor, mount_id: str) -> Page:
    [described] = queries.describe_operator_mounts([find(queries.mounts(), pk=mount_id)])
    read_only = {each.tenant: each.read_only for each in described.grants}
    grants = [(each, read_only.get(each.slug)) for each in Tenant.objects.order_by("name")]
    return Page("operator/storage/mount.html", {"mount": described, "grants": grants, "nodes": _owned_nodes()})
