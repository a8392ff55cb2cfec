"""What a workload's page says of its size: its part of a card, how that was chosen, and what would do."""

from gpuaas.scheduler.model import WHOLE
from provisioning.catalog.isolation import isolation_note
from provisioning.catalog.queries import offers
from provisioning.profiles.queries import describe_profile, describe_sizing
from provisioning.workloads.models import Workload


def size_context(row: Workload) -> dict[str, object]:
    profile, sizing = describe_profile(row), describe_sizing(row)
    names = dict(offers().values_list("pk", "name"))
    return {
        "offer_name": row.offer.name,
        "sharing": row.sharing,
        "isolation_note": isolation_note(row.offer),
        "card_gpus": row.gpu_milli / WHOLE,
        "total_gpus": row.gpus * row.nodes,
        "footprint": row.footprint,
        "choices": [(names[each.offer], each) for each in sizing.choices] if sizing else [],
        "profile": profile,
        "measures": [(names[each.offer], each) for each in profile.measures],
        "suggested_name": profile.suggestion and names[profile.suggestion.offer],
    }
