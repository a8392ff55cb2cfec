"""The page behind an invitation's link. It makes an account even while sign-up is closed."""

from typing import Any

from django import forms
from django.contrib.auth import login
from django.contrib.auth.password_validation import validate_password
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from frontend.pages.declare import public
from gpuaas.common.errors import Conflict
from tenants import queries
from tenants.access import Actor
from tenants.models import User
from tenants.operations.invitations import accept_invitation

_TAKEN = "There is an account with this email. Sign in, then open the link again."


class NewAccountForm(forms.Form):
    email = forms.EmailField(max_length=254, widget=forms.EmailInput({"autocomplete": "email"}))
    password = forms.CharField(
        strip=False, validators=[validate_password], widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def __init__(self, data: Any, invited_email: str) -> None:
        super().__init__(data, initial={"email": invited_email})
        if invited_email:
            self.fields["email"] = forms.CharField(disabled=True)

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"].lower()
        if User.objects.filter(email__iexact=email).exists():
            raise forms.ValidationError(_TAKEN)
        return email


@public
@sensitive_post_parameters()
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited = queries.invitation_for_token(token)
    form = NewAccountForm(request.POST if request.method == "POST" else None, invited.email)
    if request.method == "POST" and isinstance(request.user, User):
        return _enter(accept_invitation(token, user=request.user))
    if form.is_valid():
        actor = _accept_with_new_account(token, **form.cleaned_data)
        login(request, actor.user)
        return _enter(actor)
    has_account = User.objects.filter(email__iexact=invited.email).exists()
    return render(request, "account/invitation.html", {"invitation": invited, "form": form, "has_account": has_account})


@transaction.atomic
def _accept_with_new_account(token: str, email: str, password: str) -> Actor:
    """One transaction, so that a link which turns out to be spent leaves no account behind."""
    user = User(email=email)
    user.set_password(password)
    try:
        user.save()
    except IntegrityError:
        raise Conflict(_TAKEN) from None
    return accept_invitation(token, user=user)


def _enter(actor: Actor) -> HttpResponse:
    if actor.member:
        return redirect("overview", actor.tenant.slug)
    return redirect("operator_fleet" if actor.user.is_operator else "finance_overview")
