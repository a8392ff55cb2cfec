"""Turns a spec into a workload that could run, or says why it never could. It stores nothing."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

from gpuaas.common import clock
from gpuaas.common.errors import Invalid, named
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.scheduler.prediction import signature
from provisioning.catalog.queries import published_offers
from provisioning.catalog.templating import filled_in
from provisioning.fleet.models import Pool
from provisioning.fleet.queries import pools
from provisioning.scheduling.availability import Availability
from provisioning.secrets.queries import require_secrets, secret_values
from provisioning.storage.admission import check_storage
from provisioning.uploads.queries import check_upload
from provisioning.workloads import dependencies, feasibility, funding, terms
from provisioning.workloads.models import Workload
from tenants.access import Actor
from tenants.models import Tenant

T = TypeVar("T")

# Linux allows a process 2 MiB of arguments and environment, and every byte rides in each message to the node.
_MOST_COMMAND_BYTES = 128 << 10
# Each job of an array has its own copy of those, and every cycle of its pool reads all that wait.
_MOST_ARRAY_BYTES = 16 << 20
_MOST_LAUNCHED_WITH_ARRAY = 10_000
_AS_GIVEN = {"template", "env", "nodes", "resumable", "priority", "deadline", "checkpoint_every_s", "retry"}
_AS_GIVEN |= {"volumes", "mounts", "turn_s", "traffic", "precision"}


def draft_workload(spec: WorkloadSpec, *, actor: Actor) -> Workload:
    """For an array, it is the pattern that each job is copied from."""
    spec = filled_in(spec)
    workload = Workload(
        tenant=actor.tenant,
        owner=actor.user,
        api_key=actor.key,
        kind=spec.kind or "instance",
        command=spec.command or [],
        env_names=sorted(spec.env),
        upload_id=spec.upload,
        array_size=spec.array,
        **spec.model_dump(include=_AS_GIVEN),
        **{name: list(dict.fromkeys(getattr(spec, name))) for name in ("ports", "secrets", "after")},
    )
    workload.labels = funding.labels_for(workload, spec.labels, spec.cost_centre)
    require_secrets(workload)
    _check_program(workload)
    _check_wishes(spec, workload.kind)
    if spec.array:
        _check_array(workload, spec.array)
    if spec.upload:
        check_upload(spec.upload)
    dependencies.hold(workload)
    offer_ids = [spec.offer] if spec.offer else _offers_by_merit(spec, actor.tenant)
    _take_first(offer_ids, lambda offer_id: _take_offer(workload, offer_id, spec))
    workload.image = spec.image or workload.pool.default_image
    stem = spec.template or workload.kind
    workload.name = spec.name or f"{stem}-{workload.pk[-5:]}"
    workload.signature = signature(workload.kind, workload.image, spec.name or stem, workload.command)
    return workload


def _offers_by_merit(spec: WorkloadSpec, tenant: Tenant) -> list[str]:
    """Whole GPUs. Those with room now come first, and of those the cheapest."""
    offers = list(published_offers().filter(sharing="").order_by("list_price_micros_per_hour", "pk"))
    if not offers:
        raise Invalid({"offer": "The operator has published no offer of whole GPUs yet."})
    availability = Availability(tenant)
    offers.sort(key=lambda offer: not availability.has_room(offer.shape(spec.gpus, spec.nodes)))
    return [offer.pk for offer in offers]


def _check_program(workload: Workload) -> None:
    if workload.kind == "job" and not workload.command:
        raise Invalid({"command": "A job needs a command, or a template that has one."})
    if workload.command and not workload.command[0]:
        raise Invalid({"command": "The first item is the program, and must not be empty."})
    if workload.nodes > 1 and workload.kind != "job":
        raise Invalid({"nodes": "An instance runs on one node. Only a job can have more."})
    if workload.nodes > 1 and {*workload.env, *workload.secrets} & {"NODE_RANK", "NUM_NODES"}:
        raise Invalid({"env": "NODE_RANK and NUM_NODES are set by the platform for a job on several nodes."})
    if twice := sorted(workload.env.keys() & workload.secrets):
        raise Invalid({"secrets": f"{twice[0]} is in `env` too. Leave one of the two out."})
    env, secrets = (list(chain(*each.items())) for each in (workload.env, secret_values(workload)))
    for field, texts in (("command", workload.command), ("env", env), ("secrets", secrets)):
        if _size_bytes(texts) >= _MOST_COMMAND_BYTES:
            raise Invalid({field: f"Must be less than {_MOST_COMMAND_BYTES >> 10} KiB in all."})


def _check_array(workload: Workload, size: int) -> None:
    if size * _size_bytes(chain(workload.command, *workload.env.items())) > _MOST_ARRAY_BYTES:
        message = f"Its jobs' commands and `env` may be {_MOST_ARRAY_BYTES >> 20} MiB in all. Put data in an upload."
        raise Invalid({"array": message})
    if (launched := funding.launched(workload.tenant_id).count()) + size > _MOST_LAUNCHED_WITH_ARRAY:
        message = f"{launched:,} workloads wait or run, and an array may bring that to {_MOST_LAUNCHED_WITH_ARRAY:,}."
        raise Invalid({"array": f"{message} Launch it once more have ended."}, code="over_limit")


def _size_bytes(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) + 1 for text in texts)


def _check_wishes(spec: WorkloadSpec, kind: str) -> None:
    if kind != "job" and (batch := [name for name in ("retry", "array", "turn_s") if getattr(spec, name)]):
        raise Invalid(dict.fromkeys(batch, "Only a job can have this. Set `kind` to `job`."))
    if spec.resumable and spec.preemptible is False:
        raise Invalid({"preemptible": "Resumable work is always preemptible. Leave one of the two out."})
    if spec.turn_s and not spec.resumable:
        raise Invalid({"turn_s": "Only a job that keeps its progress can take turns. Set `resumable`."})
    if spec.deadline and spec.deadline <= clock.now():
        raise Invalid({"deadline": "It has passed already."})


def _take_first(candidates: Sequence[T], take: Callable[[T], None]) -> None:
    """If every candidate is refused, the first one's refusal is the answer."""
    refusals = []
    for candidate in candidates:
        try:
            return take(candidate)
        except Invalid as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _take_offer(workload: Workload, offer_id: str, spec: WorkloadSpec) -> None:
    def take_pool(pool: Pool) -> None:
        terms.take_pool(workload, pool, spec)
        feasibility.check_could_run(workload)
        check_storage(workload)

    terms.take_size(workload, offer_id, spec.gpus)
    feasibility.check_limits(workload)
    candidates = _pools_that_could_hold(workload, spec.pool)
    if not candidates:
        raise feasibility.too_large(workload, f" of the pool {spec.pool}" if spec.pool else "")
    _take_first(candidates, take_pool)


def _pools_that_could_hold(workload: Workload, wanted: str | None) -> list[Pool]:
    """Those with enough nodes in service come first, and of those the default."""
    holders = list(feasibility.nodes_that_could_hold(workload).values_list("pool", "cordoned", "lost"))
    anyhow = [pool for pool, _, _ in holders]
    in_service = [pool for pool, cordoned, lost in holders if not (cordoned or lost)]
    renting = feasibility.pools_that_could_rent(workload, spot=True)
    candidates = [named(pools(), "pool", wanted)] if wanted else list(pools())
    return sorted(
        (pool for pool in candidates if anyhow.count(pool.pk) >= workload.nodes or pool.pk in renting),
        key=lambda pool: (in_service.count(pool.pk) < workload.nodes, pool.pk != "default"),
    )
