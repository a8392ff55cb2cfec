"""Of django-allauth's views, only those that this install can honour."""

from functools import wraps

from allauth.account import views
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import path, re_path

from frontend.accounts import demo, invitations
from frontend.pages.declare import View, public, signed_in
from gpuaas.common.errors import NotFound


def _by_mail(view: View) -> View:
    @public
    @wraps(view)
    def serve(request: HttpRequest, **ids: str) -> HttpResponseBase:
        if not settings.MAIL_ENABLED:
            raise NotFound("This server sends no mail, so it cannot reset a password. Ask its operator.")
        return view(request, **ids)

    return serve


urlpatterns = [
    path("sign-in", public(views.login), name="account_login"),
    path("sign-up", public(views.signup), name="account_signup"),
    path("sign-out", public(views.logout), name="account_logout"),
    path("password/change", signed_in(views.password_change), name="account_change_password"),
    path("password/set", signed_in(views.password_set), name="account_set_password"),
    path("password/reset", _by_mail(views.password_reset), name="account_reset_password"),
    path("password/reset/sent", _by_mail(views.password_reset_done), name="account_reset_password_done"),
    path(
        "password/reset/done", _by_mail(views.password_reset_from_key_done), name="account_reset_password_from_key_done"
    ),
    re_path(
        r"^password/reset/(?P<uidb36>[0-9a-z_]{1,32})-(?P<key>[0-9a-z-]{1,100})$",
        _by_mail(views.password_reset_from_key),
        name="account_reset_password_from_key",
    ),
    path("invitations/<id:token>", invitations.invitation, name="invitation"),
    re_path(r"^demo/(?P<token>[A-Za-z0-9_.-]{1,100})$", demo.sign_in, name="demo_sign_in"),
]
