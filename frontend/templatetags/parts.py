"""How slices and fractions are named for people."""

from django import template

from frontend.templatetags.figures import size
from gpuaas.protocol import workloads as wire
from gpuaas.protocol.catalog import Offer
from gpuaas.protocol.queue import WaitingWorkload
from provisioning.workloads.models import Workload

register = template.Library()

_KINDS = {"mig": "MIG slice", "mps": "MPS fraction", "time_slicing": "time-sliced fraction", "shared": "fraction"}


@register.filter
def kind_of_part(sharing_or_isolation: str) -> str:
    return _KINDS.get(sharing_or_isolation, "whole GPU")


@register.filter
def share(of_a_card: float) -> str:
    return f"{100 * of_a_card:.4g}%"


@register.filter
def unit(isolation: str) -> str:
    return {"mig": "slice", "shared": "fraction"}.get(isolation, "GPU")


@register.filter
def offer_kind(offer: Offer) -> str:
    return kind_of_part(offer.sharing or offer.isolation)


@register.filter
def part(workload: Workload | wire.Workload | WaitingWorkload) -> str:
    """Empty for whole GPUs."""
    return f"{size(workload.gpu_memory_mib)} {kind_of_part(workload.isolation)}" if workload.gpu_memory_mib else ""
