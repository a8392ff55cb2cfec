"""The link that `gpuaas up --demo` prints."""

from django.conf import settings
from django.contrib.auth import login
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_safe

from frontend.pages.declare import public
from gpuaas.common.errors import NotFound, find
from tenants.models import User


def _signer() -> signing.Signer:
    return signing.Signer(salt=__name__, sep=".")


def sign_in_link(user: User) -> str:
    """It works any number of times, but only while the server is in demo mode."""
    return f"{settings.PUBLIC_URL}/demo/{_signer().sign(user.pk)}"


@public
@require_safe
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    if not settings.DEMO:
        raise NotFound("This server is not a demo. Sign in with your email and password.")
    try:
        user = find(User.objects.all(), pk=_signer().unsign(token))
    except signing.BadSignature:
        raise NotFound("This is not this demo's link. Use the one that `gpuaas up --demo` printed.") from None
    login(request, user)
    return redirect("operator_fleet" if user.is_operator else "home")
