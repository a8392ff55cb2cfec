"""A link cannot send the header that names the tenant, so the pages' downloads have addresses of their own."""

from django.http import HttpRequest, HttpResponseBase
from django.urls import path

from billing.exports import files
from billing.printing import store
from billing.queries.documents import documents
from frontend.pages.declare import page
from gpuaas.common.errors import find
from gpuaas.common.parsing import parse_query
from gpuaas.protocol.exports import Export, FinanceExport
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


@page(Scope.BILLING_READ)
def export(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    return files.tenant_file(parse_query(Export, _filled_in(request)), actor.tenant).download()


@page(Scope.FINANCE_READ)
def finance_export(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    return files.finance_file(parse_query(FinanceExport, _filled_in(request))).download()


def _pdf(request: HttpRequest, actor: Actor, document_id: str) -> HttpResponseBase:
    return store.download(find(documents(), pk=document_id))


def _filled_in(request: HttpRequest) -> dict[str, str]:
    """A form sends its empty fields too."""
    return {name: text for name, value in request.GET.items() if (text := str(value).strip())}


urlpatterns = [
    path("t/<id:slug>/export", export, name="export"),
    path("t/<id:slug>/documents/<id:document_id>/pdf", page(Scope.BILLING_READ)(_pdf), name="document_pdf"),
    path("finance/export", finance_export, name="finance_export"),
    path("finance/documents/<id:document_id>/pdf", page(Scope.FINANCE_READ)(_pdf), name="finance_document_pdf"),
]
