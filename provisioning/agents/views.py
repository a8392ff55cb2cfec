"""What an agent fetches before it has a socket. The agent's code is no secret, so only joining needs a token."""

from functools import cache

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from gpuaas.agent import bundle
from gpuaas.common.errors import Refusal
from gpuaas.common.parsing import parse_body
from gpuaas.common.problems import from_refusal
from gpuaas.protocol.node import Join, Joined
from provisioning.fleet.operations import joining

_wheel = cache(bundle.build_wheel)


@csrf_exempt
@require_POST
def join(request: HttpRequest) -> HttpResponse:
    try:
        node = joining.join(parse_body(Join, request.body))
    except Refusal as refusal:
        return from_refusal(refusal)
    return HttpResponse(Joined(node_id=node.pk).model_dump_json(), content_type="application/json")


@require_safe
def installer(request: HttpRequest) -> HttpResponse:
    return HttpResponse(bundle.installer_source(), content_type="text/plain; charset=utf-8")


@require_safe
def wheel(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_wheel(), content_type="application/zip")
