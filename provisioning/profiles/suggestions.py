"""A cheaper size that would do for a workload, by its profile."""

from contextlib import suppress
from copy import copy

from gpuaas.common.errors import Invalid
from gpuaas.protocol import sizing as wire
from gpuaas.scheduler.sizing import memory
from gpuaas.scheduler.sizing.choice import Option
from gpuaas.scheduler.sizing.profile import Profile
from gpuaas.scheduler.sizing.savings import savings
from provisioning.catalog.queries import published_offers
from provisioning.profiles.reasons import explain_saving
from provisioning.profiles.trials import size_of
from provisioning.storage.admission import check_storage
from provisioning.workloads import feasibility, terms
from provisioning.workloads.models import Workload


def suggest(workload: Workload, profile: Profile) -> wire.Suggestion | None:
    """It compares the most that another offer could cost with the least that this one does, so the saving is real."""
    least_mib, peak_mib = memory.needed_mib(profile), memory.peak_mib(profile)
    if least_mib is None or peak_mib is None:
        return None
    drafts = {}
    for offer in published_offers().exclude(pk=workload.offer_id):
        if (size := size_of(offer, workload.precision)).memory_mib >= least_mib:
            with suppress(Invalid):
                drafts[size] = _on_offer(workload, offer.pk)
    present = Option(size_of(workload.offer, workload.precision), workload.footprint.micros_per_hour)
    others = [Option(size, draft.footprint.total_micros_per_hour) for size, draft in drafts.items()]
    for saving in savings(present, others, profile, by_the_hour=workload.kind != "job"):
        draft = drafts[saving.option.size]
        with suppress(Invalid):
            feasibility.check_could_run(draft)
            check_storage(draft)
            return wire.Suggestion(
                offer=draft.offer_id,
                total_micros_per_hour=saving.option.micros_per_hour,
                saving_percent=round(100 * saving.saved),
                reason=explain_saving(draft.offer.name, saving, peak_mib),
            )
    return None


def _on_offer(workload: Workload, offer_id: str) -> Workload:
    draft = copy(workload)
    draft.run_count = 0  # as if launched anew: its volumes and mounts hold it, but not its files
    terms.take_size(draft, offer_id, workload.gpus)
    terms.renew(draft)
    return draft
