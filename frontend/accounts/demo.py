"""The link that `gpuaas up --demo` prints."""

from django.conf import settings
from django.core import signing

from tenants.models import User

_SALT = "frontend.accounts.demo"


def sign_in_link(user: User) -> str:
    """It works any number of times, but only while the server is in demo mode."""
    return f"{settings.PUBLIC_URL}/demo/{signing.Signer(salt=_SALT, sep='.').sign(user.pk)}"
