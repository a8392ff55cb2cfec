from unittest.mock import Mock

import pytest
from django.db import connection
from django_scopes import ScopeError

from gpuaas.common import mail
from tenants.models import Member
from tenants.operations.invitations import first_operator_link
from tests.rigs.cloud import at_once


def token_of(link):
    return link.rpartition("/")[2]


def test_an_invitation_adds_a_second_tenant_once_and_only_for_its_addressee(cloud, acme):
    guest, stranger = cloud.add_tenant("guest"), cloud.add_tenant("stranger")
    invitation = acme.post("invitations", email=guest.user.email.upper(), role="viewer")
    body = {"token": token_of(invitation["link"])}
    assert not invitation["emailed"]

    assert stranger.refusal("POST", "memberships", body)["status"] == 403
    joined = guest.post("memberships", **body)
    assert (joined["tenant"]["slug"], joined["role"], guest.get("me")["tenant"]["slug"]) == ("acme", "viewer", "guest")
    assert guest.refusal("POST", "memberships", body)["status"] == 404
    assert acme.refusal("POST", "invitations", {"email": guest.user.email})["code"] == "already_exists"


@pytest.mark.parametrize("end", ["expired", "withdrawn", "replaced"])
def test_an_invitation_ends(cloud, acme, end):
    guest = cloud.add_tenant("guest")
    invitation = acme.post("invitations", email=guest.user.email)
    if end == "expired":
        cloud.clock.advance(days=7)
    elif end == "withdrawn":
        acme.delete(f"invitations/{invitation['id']}")
    else:
        acme.post("invitations", email=guest.user.email, role="viewer")
    assert guest.refusal("POST", "memberships", {"token": token_of(invitation["link"])})["status"] == 404


def test_with_a_mail_server_the_link_is_mailed_and_retried(cloud, acme, settings, mailoutbox, monkeypatch):
    settings.MAIL_ENABLED = True
    invitation = acme.post("invitations", email="new@example.com")
    assert (invitation["emailed"], invitation["link"]) == (True, None)
    with connection.cursor() as cursor:
        cursor.execute("SELECT body FROM common_outgoingmail")
        assert "invitations" not in cursor.fetchone()[0]

    with monkeypatch.context() as outage:
        outage.setattr(mail, "send_mail", Mock(side_effect=ConnectionRefusedError))
        mail.send_due()
    cloud.clock.advance(minutes=1)
    mail.send_due()
    cloud.clock.advance(hours=1)
    mail.send_due()
    [sent] = mailoutbox
    assert (sent.to, "/invitations/gpi_" in sent.body) == (["new@example.com"], True)


def test_a_removed_members_keys_stop_working_and_their_workloads_go_on(cloud, acme):
    member = cloud.add_member("acme", "member")
    instance = cloud.run(member)
    acme.delete(f"members/{acme.list('members')[1]['id']}")
    assert member.refusal("GET", "workloads")["code"] == "key_revoked"
    assert acme.state(instance) == "running"


def test_the_last_admin_and_the_last_operator_stay(cloud, acme):
    assert acme.refusal("PATCH", f"members/{acme.list('members')[0]['id']}", {"role": "member"})["code"] == "last_admin"
    assert acme.refusal("DELETE", "membership")["code"] == "last_admin"
    assert cloud.operator.refusal("DELETE", f"operator/operators/{cloud.operator.user.pk}")["code"] == "last_operator"


def test_two_admins_cannot_both_leave_at_once(committing_cloud):
    admins = [committing_cloud.add_tenant("acme"), committing_cloud.add_member("acme", "admin")]
    responses = at_once(*(lambda api=api: api.request("DELETE", "membership") for api in admins))
    assert sorted(response.status_code for response in responses) == [204, 409]


def test_operators_are_invited_and_removed(cloud, acme):
    assert first_operator_link() is None
    link = cloud.operator.post("operator/invitations", email=acme.user.email)["link"]
    assert "operator:write" in acme.post("memberships", token=token_of(link))["scopes"]
    assert acme.refusal("GET", "operator/nodes")["status"] == 403  # a tenant's key stays a tenant's key
    cloud.operator.delete(f"operator/operators/{acme.user.pk}")
    assert [each["email"] for each in cloud.operator.list("operator/operators")] == ["operator@example.com"]


def test_the_operator_can_close_sign_up(cloud, acme):
    assert acme.post("tenants", name="Side Project")["slug"] == "side-project"
    assert acme.post("tenants", name="Side Project")["slug"].startswith("side-project-")
    cloud.operator.patch("operator/options", signup_open=False)
    assert acme.refusal("POST", "tenants", {"name": "Another"})["code"] == "signup_closed"


def test_the_operator_sets_a_quota_and_the_tenant_sees_who_did(cloud, acme):
    cloud.operator.patch("operator/tenants/acme/quota", guarantee_gpus=2.5, limit_gpus=12, weight=3)
    quota = acme.get("quota")
    assert (quota["guarantee_gpus"], quota["limit_gpus"], quota["weight"]) == (2.5, 12, 3)
    latest = acme.list("audit")[0]
    assert (latest["actor"], latest["action"], latest["detail"]["weight"]) == (
        "operator@example.com",
        "quota.change",
        3,
    )

    problem = cloud.operator.refusal("PATCH", "operator/tenants/acme/quota", {"limit_gpus": 2})
    assert (problem["errors"][0]["field"], acme.get("quota")["limit_gpus"]) == ("limit_gpus", 12)


def test_a_query_with_no_tenant_raises(db):
    with pytest.raises(ScopeError):
        list(Member.objects.all())


def test_an_invitation_does_not_outlive_its_senders_role(cloud, acme):
    guest, leaving = cloud.add_tenant("guest"), cloud.add_member("acme", "admin")
    link = leaving.post("invitations", email=guest.user.email, role="admin")["link"]
    acme.delete(f"members/{acme.list('members')[1]['id']}")
    assert guest.refusal("POST", "memberships", {"token": token_of(link)})["status"] == 404


def test_an_address_that_could_not_sign_in_is_not_invited(acme):
    assert acme.refusal("POST", "invitations", {"email": "someone@corp"})["errors"][0]["field"] == "email"
