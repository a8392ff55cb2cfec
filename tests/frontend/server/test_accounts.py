import re

import pytest
from django.core.cache import cache
from django.test import Client

from frontend.accounts import invitations as invitation_page
from frontend.accounts.demo import sign_in_link
from gpuaas.common.errors import NotFound
from gpuaas.common.models import OutgoingMail
from tenants.models import Options, User
from tenants.operations.invitations import first_operator_link

PASSWORD = "a long pass phrase"


@pytest.fixture(autouse=True)
def no_earlier_attempts(db):
    cache.clear()  # django-allauth counts them there


def invitation_link(admin, email):
    return admin.post("invitations", email=email, role="viewer")["link"]


def give_password(user):
    user.set_password(PASSWORD)
    user.save()


def test_signing_up_leads_to_making_a_tenant(acme, client):
    response = client.post("/sign-up", {"email": "New@Example.com", "password1": PASSWORD}, follow=True)
    assert response.request["PATH_INFO"] == "/tenants/new"
    assert User.objects.get(email="new@example.com").check_password(PASSWORD)


def test_a_taken_email_and_a_weak_password_are_refused_by_their_fields(acme, client):
    page = client.post("/sign-up", {"email": acme.user.email.upper(), "password1": "short"}).text
    assert "already registered" in page
    assert "too short" in page


def test_closed_sign_up_admits_only_the_invited(acme, client):
    Options.objects.update(signup_open=False)
    assert "closed" in client.post("/sign-up", {"email": "new@example.com", "password1": PASSWORD}).text
    assert not User.objects.filter(email="new@example.com").exists()

    link = invitation_link(acme, "new@example.com")
    assert client.post(link, {"email": "other@example.com", "password": PASSWORD}).url == "/t/acme"
    assert "new@example.com" in client.get("/t/acme").text
    assert Client().get(link).status_code == 404


def test_an_invitation_cannot_take_over_an_account_that_exists(cloud, acme, browser_of, client):
    give_password(cloud.operator.user)
    link = invitation_link(acme, "operator@example.com")
    assert "Sign in to accept" in client.post(link, {"password": "another pass phrase"}).text
    assert browser_of(acme).post(link).status_code == 403

    client.post("/sign-in", {"login": "operator@example.com", "password": PASSWORD})
    assert client.post(link).url == "/t/acme"


def test_a_link_that_is_spent_meanwhile_leaves_no_account(acme, client, monkeypatch):
    def spent(token, *, user):
        raise NotFound("This link was used a moment ago.")

    monkeypatch.setattr(invitation_page, "accept_invitation", spent)
    assert client.post(invitation_link(acme, "new@example.com"), {"password": PASSWORD}).status_code == 404
    assert not User.objects.filter(email="new@example.com").exists()


def test_the_first_operator_chooses_their_email(db, client):
    link = first_operator_link()
    assert "too short" in client.post(link, {"email": "first@example.com", "password": "short"}).text
    assert client.post(link, {"email": "First@example.com", "password": PASSWORD}).url == "/operator/fleet"
    assert User.objects.get(email="first@example.com").is_operator


def test_the_demo_link_works_again_and_again_but_only_in_a_demo(cloud, acme, settings):
    link = sign_in_link(cloud.operator.user)
    assert Client().get(link).status_code == 404
    settings.DEMO = True
    assert [Client().get(link).url for _ in range(2)] == ["/operator/fleet"] * 2
    assert Client().get(link.replace(cloud.operator.user.pk, acme.user.pk)).status_code == 404


def test_sign_in_returns_to_the_page_but_never_to_another_site(acme):
    give_password(acme.user)
    form = {"login": acme.user.email, "password": PASSWORD}
    assert Client().get("/t/acme/keys").url == "/sign-in?next=/t/acme/keys"
    assert Client().post("/sign-in", {**form, "next": "/t/acme/keys"}).url == "/t/acme/keys"
    assert Client().post("/sign-in", {**form, "next": "https://example.org/"}).url == "/"
    assert "not correct" in Client().post("/sign-in", {**form, "password": "wrong"}).text


def test_a_password_is_reset_by_mail_only_where_there_is_mail(acme, client, settings):
    give_password(acme.user)
    assert client.get("/password/reset").status_code == 404
    assert "Forgot" not in client.get("/sign-in").text

    settings.MAIL_ENABLED = True
    for email in ("stranger@example.com", acme.user.email):
        assert "Check your mail" in client.post("/password/reset", {"email": email}, follow=True).text
    [letter] = OutgoingMail.objects.all()
    link = re.search(r"http\S+", letter.body)[0]
    new = dict.fromkeys(("password1", "password2"), "another pass phrase")
    assert "is set" in client.post(client.get(link).url, new, follow=True).text
    assert User.objects.get(email=acme.user.email).check_password("another pass phrase")
    assert "no longer works" in client.get(link).text


def test_changing_a_password_signs_other_browsers_out(acme, browser_of):
    give_password(acme.user)
    here, elsewhere = browser_of(acme), browser_of(acme)
    new = dict.fromkeys(("password1", "password2"), "another pass phrase")
    assert "successfully changed" in here.post("/password/change", {"oldpassword": PASSWORD, **new}, follow=True).text
    assert elsewhere.get("/t/acme").status_code == 302


@pytest.mark.parametrize("junk", ["a\0b@example.com", "x" * 5000 + "@example.com", "\u202e@例え.テスト", ""])
def test_junk_in_any_account_form_is_refused_on_the_page(acme, settings, junk):
    link = invitation_link(acme, "new@example.com")
    settings.MAIL_ENABLED = True
    form = dict.fromkeys(("login", "email", "next"), junk) | dict.fromkeys(("password", "password1"), "\0")
    for path in ("/sign-in", "/sign-up", "/password/reset", link):
        assert Client().get(path, form).status_code == 200
        assert 'aria-invalid="true"' in Client().post(path, form).text
