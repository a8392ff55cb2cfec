from datetime import timedelta

from django.test import Client

from tests.rigs.cloud import Api


def test_a_key_is_shown_once_and_its_use_is_noted(acme):
    made = acme.post("keys", name="ci")
    assert made["last_used_at"] is None
    Api(made["key"]).get("balance")
    listed = acme.list("keys")[0]
    assert (listed["hint"], listed["last_used_at"] is not None) == (made["key"][:10], True)
    assert made["key"] not in str([acme.get("keys"), acme.get("audit")])


def test_a_key_ends_when_revoked_or_expired(cloud, acme):
    revoked = acme.post("keys", name="a")
    expiring = Api(acme.post("keys", name="b", expires_at=(cloud.clock.now + timedelta(hours=1)).isoformat())["key"])
    acme.delete(f"keys/{revoked['id']}")
    assert Api(revoked["key"]).refusal("GET", "me")["code"] == "key_revoked"
    assert expiring.get("me")["role"] == "admin"
    cloud.clock.advance(hours=1)
    assert expiring.refusal("GET", "me")["code"] == "key_expired"


def test_a_key_cannot_make_a_stronger_or_longer_one(cloud, acme):
    soon, later = ((cloud.clock.now + timedelta(days=days)).isoformat() for days in (1, 2))
    made = acme.post("keys", name="narrow", scopes=["keys:write"], expires_at=soon)
    narrow = Api(made["key"])
    assert narrow.refusal("GET", "workloads")["code"] == "missing_scope"
    assert (
        narrow.refusal("POST", "keys", {"name": "x", "scopes": ["workloads:write"]})["errors"][0]["field"] == "scopes"
    )
    assert narrow.refusal("POST", "keys", {"name": "x", "expires_at": later})["errors"][0]["field"] == "expires_at"
    child = narrow.post("keys", name="child")
    assert (child["scopes"], child["expires_at"]) == (["keys:write"], made["expires_at"])


def test_a_key_follows_its_holders_role(cloud, acme):
    member = cloud.add_member("acme", "member")
    acme.patch(f"members/{acme.list('members')[1]['id']}", role="viewer")
    assert "viewer role lacks workloads:write" in member.refusal("POST", "workloads", {"offer": "h100"})["detail"]


def test_only_admins_see_and_revoke_other_peoples_keys(cloud, acme):
    member = cloud.add_member("acme", "member")
    members_key, admins_key = acme.list("keys")
    assert [each["id"] for each in member.list("keys")] == [members_key["id"]]
    assert member.refusal("DELETE", f"keys/{admins_key['id']}")["status"] == 404


def test_a_cookie_needs_the_csrf_token_to_write(acme):
    browser = Client(enforce_csrf_checks=True, headers={"Gpuaas-Tenant": "acme"})
    browser.force_login(acme.user)
    assert browser.get("/api/v1/balance").status_code == 200
    assert browser.post("/api/v1/keys", {"name": "x"}, "application/json").json()["code"] == "csrf_failed"
