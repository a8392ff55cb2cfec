from copy import copy

from django.http import HttpRequest, StreamingHttpResponse

from billing.queries.budgets import cost_centres
from frontend.pages.declare import Page, page
from frontend.pages.listing import chosen, listing
from gpuaas.protocol.budgets import COST_CENTRE_LABEL
from gpuaas.protocol.tenants import Scope
from gpuaas.protocol.workloads import FINAL, LogOptions, State, WorkloadFilter
from provisioning.catalog.queries import published_offers
from provisioning.checkpoints.queries import saved
from provisioning.clouds.queries import files_kept_s
from provisioning.scheduling.availability import describe_offers
from provisioning.workloads import queries
from provisioning.workloads.following import stream_log
from provisioning.workloads.models import Workload, Workspace
from provisioning.workloads.terms import renew
from tenants.access import Actor

_MOST_SHOWN = 100  # events and runs, the newest ones; the API pages through all of them


def _list_context(request: HttpRequest) -> dict[str, object]:
    wanted = chosen(WorkloadFilter, request)
    return {
        "workloads": listing(request, queries.workloads(wanted), queries.describe_workloads),
        "wanted": wanted,
        "is_filtered": wanted != WorkloadFilter(),
        "states": list(State),
    }


def _on_todays_terms(row: Workload) -> Workload:
    """An unsaved copy, with the price and the run-time limit that a start would give it."""
    renew(today := copy(row))
    return today


def _chosen_rank(request: HttpRequest, row: Workload) -> int:
    return min(chosen(LogOptions, request).rank, row.nodes - 1)


@page(Scope.WORKLOADS_READ)
def workloads(request: HttpRequest, actor: Actor) -> Page:
    return Page("tenant/workloads.html", _list_context(request))


@page(Scope.OPERATOR_READ)
def all_workloads(request: HttpRequest, actor: Actor) -> Page:
    return Page("operator/workloads.html", _list_context(request))


@page(Scope.WORKLOADS_READ)
def workload(request: HttpRequest, actor: Actor, workload_id: str) -> Page:
    row = queries.get_workload(workload_id)
    labels = dict(row.labels)
    code = labels.pop(COST_CENTRE_LABEL, "")
    homes = Workspace.objects.filter(workload=row, left_behind=False)
    alike = published_offers().filter(gpu_type=row.gpu_type_id)
    context = {
        "workload": queries.describe_workload(row),
        "offer_name": row.offer.name,
        "offers": describe_offers(alike) if row.state == State.STOPPED else [],
        "cost_centre": code and (cost_centres().filter(code=code).values_list("name", flat=True).first() or code),
        "cost_centres": cost_centres().order_by("name") if row.state == State.STOPPED else [],
        "cost_centre_code": code,
        "labels": labels,
        "list_price_micros_per_hour": row.list_price_micros_per_hour,
        "sizes": row.shape,
        "total_gpus": row.gpus * row.nodes,
        "ranks": range(row.nodes),
        "rank": _chosen_rank(request, row),
        "total_micros_per_hour": row.price_micros_per_hour * row.gpus * row.nodes,
        "today": _on_todays_terms(row),
        "discount_percent": row.preemptible and row.pool.preemptible_discount_percent,
        "keeps_checkpoints": row.resumable or row.checkpoint_every_s,
        "rented_home": homes.filter(node__rented_micros_per_hour__isnull=False).select_related("node").first(),
        "files_kept_s": files_kept_s(row.pool_id),
        "checkpoint": saved(row.pk).first(),
        "has_ended": row.state in FINAL,
        "controls": Scope.WORKLOADS_WRITE in actor.scopes and queries.may_control(row, actor),
        "events": queries.events(row).reverse()[:_MOST_SHOWN],
        "runs": queries.describe_runs(queries.runs(row).reverse()[:_MOST_SHOWN]),
    }
    return Page("workload/page.html", context, inline_styles=True)


@page(Scope.WORKLOADS_READ)
def download_log(request: HttpRequest, actor: Actor, workload_id: str) -> StreamingHttpResponse:
    """A link cannot send the header that names the tenant, so it cannot lead to the API itself."""
    row = queries.get_workload(workload_id)
    headers = {"Content-Disposition": f'attachment; filename="{row.pk}.log"'}
    return StreamingHttpResponse(
        stream_log(row, LogOptions(rank=_chosen_rank(request, row)), actor=actor),
        "text/plain; charset=utf-8",
        headers=headers,
    )
