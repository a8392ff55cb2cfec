"""Gives a workload that left its offer to the platform its choices, and the terms of one. It stores nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from django.db.models import F, Sum

from gpuaas.common.errors import Invalid, named
from gpuaas.protocol.sizing import AUTO, Sizing, gpu_memory_mib
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.scheduler.sizing import memory
from gpuaas.scheduler.sizing.choice import CHEAPEST, Option, likely_micros_per_hour, rank
from gpuaas.scheduler.sizing.speeds import Edges
from provisioning.catalog.models import Offer
from provisioning.catalog.queries import gpu_types, published_offers
from provisioning.profiles.menu import Choice, Menu
from provisioning.profiles.reasons import explain_choice, explain_memory
from provisioning.profiles.trials import edges_for, profile_of, size_of
from provisioning.scheduling.availability import Availability
from provisioning.workloads import terms
from provisioning.workloads.models import Booking, Workload

# Gives a copy of the workload an offer's terms, in the pool if one is named.
# It raises `Invalid` if the workload could not run so, or would cost more than its ceiling.
Take = Callable[[Workload, str, str | None], None]


class Wishes(NamedTuple):
    prefer: str
    gpu_types: list[str]
    gpu_memory: str | None
    max_price_micros_per_hour: int | None

    @classmethod
    def of(cls, asked: WorkloadSpec | Sizing) -> "Wishes":
        return cls(asked.prefer or CHEAPEST, asked.gpu_types, asked.gpu_memory, asked.max_price_micros_per_hour)

    @property
    def asked_mib(self) -> int:
        return gpu_memory_mib(self.gpu_memory) if self.gpu_memory and self.gpu_memory != AUTO else 0


def choose(workload: Workload, wishes: Wishes, take: Take, *, rather: str | None = None) -> Workload:
    """Returns a copy. It holds the offer `rather` if that is among its choices, or else the first that has room."""
    drafts = _drafts(workload, _offers(workload, wishes), take)
    availability = Availability(workload.tenant)
    edges = edges_for(workload) if len({each.gpu_type_id for each in drafts.values()}) > 1 else {}

    def settle(drafts: dict[str, Workload]) -> Workload:
        menu = _menu(drafts, wishes, edges)
        ranked = [drafts[each.offer] for each in menu.choices]
        held = min(ranked, key=lambda each: (each.offer_id != rather, not availability.has_room(each.shape)))
        held.sizing = menu.stored()
        return held

    held = settle(drafts)
    strays = [offer_id for offer_id, draft in drafts.items() if draft.pool_id != held.pool_id]
    for offer_id in strays:  # a workload belongs to one pool, whichever choice it takes
        del drafts[offer_id]
        with suppress(Invalid):
            drafts[offer_id] = _draft(workload, offer_id, take, held.pool_id)
    return settle(drafts) if strays else held


def _offers(workload: Workload, wishes: Wishes) -> list[Offer]:
    """Cheapest first. Only a workload that says what memory it needs can be given a part of a GPU."""
    rows = published_offers().order_by("list_price_micros_per_hour", "pk")
    if wishes.gpu_types:
        rows = rows.filter(gpu_type__in=[named(gpu_types(), "gpu_types", each) for each in wishes.gpu_types])
    whole_only = not wishes.gpu_memory or workload.gpus * workload.nodes > 1
    offers = [each for each in rows if not (whole_only and each.sharing)]
    if not offers:
        what = f"offer{' of whole GPUs' * whole_only}{' of these types' * bool(wishes.gpu_types)}"
        raise Invalid({"gpu_types" if wishes.gpu_types else "offer": f"The operator has published no {what}."})
    sizes = {each: size_of(each, None).memory_mib for each in offers}
    if (largest := max(sizes.values())) < wishes.asked_mib:
        message = f"It is {wishes.asked_mib:,} MiB, and the largest of these offers has {largest:,} MiB for each GPU."
        raise Invalid({"gpu_memory": message}, code="no_such_node")
    return [each for each in offers if sizes[each] >= wishes.asked_mib]


def _drafts(workload: Workload, offers: Sequence[Offer], take: Take) -> dict[str, Workload]:
    drafts, refusals = {}, []
    for offer in offers:
        try:
            drafts[offer.pk] = _draft(workload, offer.pk, take)
        except Invalid as refusal:
            refusals.append(refusal)
    if not drafts:
        raise terms.most_telling(refusals)
    return drafts


def _draft(workload: Workload, offer_id: str, take: Take, pool_id: str | None = None) -> Workload:
    draft = copy(workload)
    take(draft, offer_id, pool_id)
    return draft


def _menu(drafts: dict[str, Workload], wishes: Wishes, edges: Edges) -> Menu:
    first = next(iter(drafts.values()))
    profile, is_auto, by_the_hour = profile_of(first), wishes.gpu_memory == AUTO, first.kind != "job"
    options = [Option(size_of(each.offer, each.precision), _likely_micros(each)) for each in drafts.values()]
    largest_mib = max(each.size.memory_mib for each in options)
    least_mib = max(wishes.asked_mib, memory.least_mib(profile, largest_mib, auto=is_auto))
    adequate = [each for each in options if each.size.memory_mib >= least_mib]
    ranked = rank(adequate, profile, wishes.prefer, by_the_hour=by_the_hour, edges=edges)
    choices = [Choice.of(drafts[each.option.size.offer], each) for each in ranked]
    why = explain_choice(choices[0].name, ranked[0], wishes.prefer, by_the_hour=by_the_hour)
    return Menu(
        **wishes._asdict(),
        least_gpu_memory_mib=least_mib,
        choices=choices,
        reason=f"{explain_memory(profile, least_mib, auto=is_auto)} {why}".strip(),
        priced_at=first.priced_at,
    )


def _likely_micros(draft: Workload) -> int:
    units, copies = draft.gpus * draft.nodes, draft.array_size or 1
    joins = draft.closes_card and copies == 1 and _fits_a_closed_card(draft)
    return likely_micros_per_hour(draft.part, units, draft.price_micros_per_hour, copies=copies, joins=joins)


def _fits_a_closed_card(draft: Workload) -> bool:
    beside = Booking.objects.filter(
        closed_for=draft.part.closed_for,
        sharing=draft.sharing,
        device__gpu_type=draft.gpu_type_id,
        device__node__pool=draft.pool_id,
    )
    cards = beside.values("device", "device__memory_mib").annotate(free_mib=F("device__memory_mib") - Sum("memory_mib"))
    return cards.filter(free_mib__gte=draft.part.memory_mib).exists()
