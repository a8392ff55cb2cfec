"""Turns a spec into a workload that could run, or says why it never could. It stores nothing."""

from dataclasses import asdict

from django.db.models import Count, Q, QuerySet

from gpuaas.common import clock
from gpuaas.common.errors import Invalid, named
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.scheduler.placement import copies_that_fit
from provisioning.catalog.models import Offer, OfferState, Template
from provisioning.catalog.queries import published_offers, templates
from provisioning.fleet.models import Node, Pool
from provisioning.fleet.queries import nodes, pools
from provisioning.scheduling.snapshots import free_room, nodes_in_service
from provisioning.workloads.models import Workload, Workspace
from tenants.access import Actor, all_tenants

_DEFAULT_GRACE_S = 30
# Linux allows a process 2 MiB of arguments and environment, and every byte rides in each message to the node.
_MOST_COMMAND_BYTES = 128 << 10


def draft_workload(spec: WorkloadSpec, *, actor: Actor) -> Workload:
    template = named(templates(), "template", spec.template) if spec.template else Template(kind="instance")
    env = {**template.env, **spec.env}
    workload = Workload(
        tenant=actor.tenant,
        owner=actor.user,
        api_key=actor.key,
        kind=spec.kind or template.kind,
        template=spec.template,
        command=template.command if spec.command is None else spec.command,
        env=env,
        env_names=sorted(env),
        labels=spec.labels,
        nodes=spec.nodes,
    )
    _check_program(workload)
    take_terms(workload, spec.offer or _cheapest_offer(spec.gpus), spec.gpus)
    workload.pool = pool = _choose_pool(workload, spec.pool)
    if spec.grace_s is not None and spec.grace_s > pool.max_grace_s:
        raise Invalid({"grace_s": f"The operator allows at most {pool.max_grace_s} seconds."})
    workload.grace_s = min(_DEFAULT_GRACE_S, pool.max_grace_s) if spec.grace_s is None else spec.grace_s
    workload.image = spec.image or template.image or pool.default_image
    workload.name = spec.name or f"{spec.template or workload.kind}-{workload.pk[-5:]}"
    return workload


def take_terms(workload: Workload, offer_id: str, gpus: int) -> None:
    """Gives the workload the offer's size and price of today."""
    if Offer.objects.filter(pk=offer_id, state=OfferState.WITHDRAWN).exists():
        raise Invalid({"offer": f"The operator has withdrawn the offer '{offer_id}'. Choose another."})
    offer = named(published_offers(), "offer", offer_id)
    shape = asdict(offer.shape(gpus))
    workload.offer, workload.gpu_type_id = offer, shape.pop("gpu_type")
    for name, size in shape.items():
        setattr(workload, name, size)
    workload.price_micros_per_hour, workload.priced_at = price_of(offer), clock.now()
    _check_limit(workload)


def check_could_run(workload: Workload) -> None:
    """For a workload that already has its pool."""
    _check_limit(workload)
    holders = set(_nodes_that_could_hold(workload).filter(pool=workload.pool_id).values_list("pk", flat=True))
    if len(holders) < workload.nodes:
        raise _too_large(workload, "No node of its pool")


def check_fits_its_nodes(workload: Workload) -> None:
    homes = Workspace.objects.filter(workload=workload).values("node")
    if _nodes_that_could_hold(workload).filter(pk__in=homes).count() < homes.count():
        raise _too_large(workload, "No node that has its files")


def _cheapest_offer(gpus: int) -> str:
    with all_tenants():
        room = free_room(nodes_in_service())
    offers = list(published_offers().order_by("price_micros_per_hour", "pk"))
    if not offers:
        raise Invalid({"offer": "The operator has published no offer yet."})
    return min(offers, key=lambda offer: not any(copies_that_fit(node, offer.shape(gpus)) for node in room)).pk


def _check_limit(workload: Workload) -> None:
    if workload.total_gpu_milli > workload.tenant.limit_milli:
        asked, limit = workload.total_gpu_milli / 1000, workload.tenant.limit_milli / 1000
        message = f"This needs {asked:g} GPUs, and your limit is {limit:g}. Ask for fewer, or for a higher limit."
        raise Invalid({"gpus": message}, code="over_limit")


def price_of(offer: Offer) -> int:
    assert offer.price_micros_per_hour is not None, "only a proposed offer has no price"
    return offer.price_micros_per_hour


def _nodes_that_could_hold(workload: Workload) -> QuerySet[Node]:
    """If they were empty and in service."""
    of_its_type = Count("devices", filter=Q(devices__present=True, devices__gpu_type=workload.gpu_type_id))
    sizes = {f"{name}__gte": getattr(workload, name) for name in ("cpu_milli", "memory_mib", "disk_mib")}
    return nodes().alias(gpus=of_its_type).filter(gpus__gte=workload.gpus, **sizes)


def _too_large(workload: Workload, where: str) -> Invalid:
    size = (
        f"{workload.gpus} × {workload.offer.name} with {workload.cpu_milli / 1000:g} CPUs, "
        f"{workload.memory_mib / 1024:g} GiB of memory and {workload.disk_mib / 1024:g} GiB of disk"
    )
    return Invalid({"gpus": f"{where} can hold {size}. Ask for fewer GPUs, or another offer."}, code="no_such_node")


def _check_program(workload: Workload) -> None:
    if workload.kind == "job" and not workload.command:
        raise Invalid({"command": "A job needs a command, or a template that has one."})
    if workload.command and not workload.command[0]:
        raise Invalid({"command": "The first item is the program, and must not be empty."})
    if workload.nodes > 1:
        raise Invalid({"nodes": "A workload runs on one node."})
    for field, texts in (("command", workload.command), ("env", [*workload.env, *workload.env.values()])):
        if sum(len(text.encode()) + 1 for text in texts) >= _MOST_COMMAND_BYTES:
            raise Invalid({field: f"Must be less than {_MOST_COMMAND_BYTES >> 10} KiB in all."})


def _choose_pool(workload: Workload, wanted: str | None) -> Pool:
    candidates = [named(pools(), "pool", wanted)] if wanted else sorted(pools(), key=lambda pool: pool.pk != "default")
    holders = list(_nodes_that_could_hold(workload).values_list("pool", "cordoned", "lost"))
    for in_service_only in (True, False):
        usable = [pool for pool, cordoned, lost in holders if not (in_service_only and (cordoned or lost))]
        if pool := next((each for each in candidates if usable.count(each.pk) >= workload.nodes), None):
            return pool
    raise _too_large(workload, f"No node of the pool {wanted}" if wanted else "No node")
