"""Why a size was chosen or is suggested, in the words that tenants see."""

from gpuaas.scheduler.sizing import memory
from gpuaas.scheduler.sizing.choice import FASTEST, Ranked
from gpuaas.scheduler.sizing.profile import Profile
from gpuaas.scheduler.sizing.savings import Saving


def explain_memory(profile: Profile, least_mib: int, *, auto: bool) -> str:
    if auto and memory.needed_mib(profile) is None:
        return "No earlier run has shown how much GPU memory it needs, so it gets the most that it can have."
    if outgrown_mib := memory.outgrown_mib(profile):
        lack = "" if least_mib > outgrown_mib else ", and none of its choices has more"
        return f"An earlier run ran out of {outgrown_mib:,} MiB of GPU memory{lack}."
    if auto:
        return f"Its earlier runs peaked at {memory.peak_mib(profile):,} MiB, so it gets {least_mib:,} MiB or more."
    return ""


def explain_choice(name: str, best: Ranked, prefer: str, *, by_the_hour: bool) -> str:
    if prefer != FASTEST and by_the_hour:
        return f"{name} is the cheapest by the hour."
    merit = "the fastest" if prefer == FASTEST else "the cheapest for the whole job"
    if best.is_a_try:
        return f"{name} may be {merit}: it is tried, to measure its speed."
    return f"{name} is {merit}, by {_source(measured=best.measured)}."


def explain_saving(name: str, saving: Saving, peak_mib: int) -> str:
    room = f"It has peaked at {peak_mib:,} MiB of GPU memory, and {name} has {saving.option.size.memory_mib:,}."
    return f"{room} By {_source(measured=saving.measured)}, it would have {saving.speed:.0%} of its present speed."


def _source(*, measured: bool) -> str:
    return "its earlier runs" if measured else "an estimate from the catalog's figures"
