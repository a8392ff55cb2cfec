"""Changes the offer of a workload that left it to the platform, always to one of the choices that it was quoted."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from itertools import groupby

from gpuaas.common.errors import Refusal
from gpuaas.common.money import format_money
from gpuaas.protocol.workloads import WAITING
from gpuaas.scheduler.model import Shape
from provisioning.profiles.menu import TERMS, Choice, Menu, still_offered
from provisioning.workloads import funding
from provisioning.workloads.models import Workload
from provisioning.workloads.operations import states

Seating = Callable[[Workload, Shape], bool]


def take_other_choices(workloads: Iterable[Workload], seat: Seating) -> list[Workload]:
    """For the cycle, with its pool's workloads that it could not start. Returns those whose terms have changed.

    `seat` says whether one would start now with that shape, and if so keeps the room for it.
    """
    sized = {each.pk: each for each in workloads if each.sizing and len(each.sizing["choices"]) > 1}
    if not sized:
        return []
    wanted = dict(_first_with_room(list(sized.values()), seat))
    # The cycle holds other workloads' locks already, so it must not wait for these.
    rows = Workload.objects.filter(pk__in=wanted, state__in=WAITING, held=False).select_related("tenant", "owner")
    locked = rows.defer("env", "command").select_for_update(of=("self",), no_key=True, skip_locked=True).order_by("pk")
    unchanged = [each for each in locked if _outline(each) == _outline(sized[each.pk])]
    switched = [each for each in unchanged if _switch(each, wanted[each.pk])]
    Workload.objects.bulk_update(switched, [*TERMS, "priced_at", "reason"], batch_size=100)
    states.record(switched)
    return switched


def _first_with_room(workloads: list[Workload], seat: Seating) -> Iterator[tuple[str, Choice]]:
    """By workload id. The jobs of an array have the same choices, which are read once."""
    is_offered = still_offered(workloads[0].pool)
    for _, group in groupby(workloads, key=lambda each: (each.array_id or each.pk, _outline(each))):
        first, *twins = group
        others = [each for each in Menu.of(first).choices if each.offer != first.offer_id and is_offered(each)]
        shapes = [(each, each.shape_for(first)) for each in others]
        for workload in (first, *twins):
            if choice := next((each for each, shape in shapes if seat(workload, shape)), None):
                yield workload.pk, choice


def _outline(workload: Workload) -> object:
    return workload.offer_id, workload.queued_at, workload.sizing


def _switch(workload: Workload, choice: Choice) -> bool:
    """A choice that funds cannot carry is given up, or it would keep its room from others in every cycle."""
    menu = Menu.of(workload)
    if choice.total_micros_per_hour > workload.footprint.total_micros_per_hour:
        dearer = copy(workload)
        menu.hold(dearer, choice)
        try:
            funding.require_funds(dearer)
        except Refusal as refusal:
            rest = menu.stored(choices=[each for each in menu.choices if each != choice])
            states.note_all([workload], f"{choice.name} is no longer a choice. {refusal.detail}", sizing=rest)
            return False
    menu.hold(workload, choice)
    price = format_money(choice.total_micros_per_hour, digits=4)
    workload.reason = f"It takes {choice.name}, which has room now, for at most {price} an hour."
    return True
