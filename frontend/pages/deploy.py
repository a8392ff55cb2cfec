from django.http import HttpRequest

from billing.queries.budgets import cost_centres
from billing.queries.parties import customer_of
from frontend.pages.declare import Page, page
from frontend.pages.launch_templates import Choice, template_choices
from gpuaas.protocol.budgets import COST_CENTRE_LABEL
from gpuaas.protocol.catalog import Offer
from gpuaas.protocol.tenants import Scope
from provisioning.catalog.queries import published_offers
from provisioning.checkpoints.queries import DEFAULT_EVERY_S
from provisioning.fleet.queries import pools
from provisioning.scheduling.availability import describe_offers
from provisioning.secrets.queries import secrets
from provisioning.storage import queries as storage
from provisioning.storage.models import VolumeState
from provisioning.workloads.queries import workloads
from tenants.access import Actor


def offers_on_sale() -> list[Offer]:
    """The cheapest first."""
    return describe_offers(published_offers().order_by("list_price_micros_per_hour", "pk"))


def usual_offer(offers: list[Offer], wanted: str | None = None) -> Offer | None:
    """The one that is asked for, else the first that can start now, else the first that ever can."""
    return min(offers, key=lambda each: (each.id != wanted, not each.available, not each.most_per_node), default=None)


def _usual_template(choices: list[Choice], wanted: str | None, last: str | None) -> Choice | None:
    """The one that is asked for, else the one that this person last launched, else the first."""
    return min(choices, key=lambda each: (each.id != wanted, each.id != last), default=None)


@page(Scope.WORKLOADS_WRITE)
def deploy(request: HttpRequest, actor: Actor) -> Page:
    offers, choices = offers_on_sale(), template_choices()
    launches = workloads().filter(owner=actor.user).order_by("pk").values_list("template", "labels")
    last_template, last_labels = launches.last() or (None, {})
    context = {
        "offers": offers,
        "usual_offer": usual_offer(offers, request.GET.get("offer")),
        "templates": choices,
        "usual_template": _usual_template(choices, request.GET.get("template"), last_template),
        "cost_centres": cost_centres().order_by("name"),
        "usual_cost_centre": last_labels.get(COST_CENTRE_LABEL),
        "requires_cost_centre": customer_of(actor.tenant).requires_cost_centre,
        "volumes": storage.describe_volumes(storage.volumes().filter(state=VolumeState.READY).order_by("name")),
        "mounts": storage.describe_mounts(storage.mounts_for(actor.tenant)),
        "secrets": secrets().order_by("name"),
        "pools": pools(),
        "can_rent": any(each.rentable for each in offers),
        "usual_checkpoint_s": DEFAULT_EVERY_S,
        "discounts_percent": sorted({pool.preemptible_discount_percent for pool in pools()}),
    }
    return Page("deploy/page.html", context)
