"""Whether work whose offer can no longer run has another choice that could."""

from copy import copy

from gpuaas.common.errors import Invalid
from provisioning.profiles.menu import Choice, Menu, still_offered
from provisioning.workloads.feasibility import check_could_run
from provisioning.workloads.models import Workload


def without_other_hope(alike: list[Workload]) -> list[Workload]:
    """They differ in nothing but their choices, so each offer is judged once."""
    menus = {each.pk: Menu.of(each).choices for each in alike if each.sizing}
    if not menus:
        return alike
    choices = {choice.offer: choice for menu in menus.values() for choice in menu}.values()
    hopes = {each.offer for each in filter(still_offered(alike[0].pool), choices) if _could_run(alike[0], each)}
    return [each for each in alike if hopes.isdisjoint(choice.offer for choice in menus.get(each.pk, ()))]


def _could_run(workload: Workload, choice: Choice) -> bool:
    try:
        check_could_run(choice.apply(copy(workload)))
    except Invalid:
        return False
    return True
