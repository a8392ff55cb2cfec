"""Walks every route, page and socket as each role, and with another tenant's ids.

Who may do what is written out here, apart from the code. A route that is not in these tables fails the first test.
"""

import asyncio

import pytest
from channels.testing import WebsocketCommunicator
from django.conf import settings
from django.db import transaction
from django.test import Client

from gpuaas.protocol.node import SOCKET_PATH
from gpuaas.server import sockets
from tests.rigs.cloud import Api
from tests.rigs.routes import api_routes, other_paths, socket_paths

ADMIN = frozenset({"admin"})
WRITERS = ADMIN | {"member"}
READERS = WRITERS | {"viewer"}
TENANT = READERS | {"billing"}
OPERATOR = frozenset({"operator"})
EVERYONE = TENANT | OPERATOR


def table(by_roles):
    return {line.strip(): roles for roles, text in by_roles.items() for line in text.split(",")}


API = table(
    {
        EVERYONE: "GET me, GET offers, GET templates, GET gpu-types, POST tenants, POST memberships",
        TENANT: """GET balance, GET usage, GET ledger, GET quota, GET members, DELETE membership,
            GET keys, POST keys, DELETE keys/{key_id}""",
        READERS: """POST quotes, GET queue, GET fairness,
            GET workloads, GET workloads/{workload_id}, GET workloads/{workload_id}/logs,
            GET workloads/{workload_id}/events, GET workloads/{workload_id}/runs,
            GET workloads/{workload_id}/metrics, GET workloads/{workload_id}/checkpoints""",
        WRITERS: """POST workloads, DELETE workloads/{workload_id}, POST workloads/{workload_id}/stop,
            POST workloads/{workload_id}/start""",
        ADMIN: """PATCH tenant, PATCH members/{member_id}, DELETE members/{member_id}, GET audit,
            GET invitations, POST invitations, DELETE invitations/{invitation_id}""",
    }
)
PAGES = table(
    {
        EVERYONE: ", account, tenants/new, password/change, password/set",
        TENANT: "t/{slug}, t/{slug}/usage, t/{slug}/usage/ledger, t/{slug}/usage/csv, t/{slug}/keys, t/{slug}/members",
        READERS: """t/{slug}/workloads, t/{slug}/workloads/{workload_id}, t/{slug}/workloads/{workload_id}/logs,
            t/{slug}/queue""",
        WRITERS: "t/{slug}/deploy",
        ADMIN: "t/{slug}/audit",
    }
)
SOCKETS = table(
    {
        TENANT: "ws/t/{slug}",
        READERS: "ws/t/{slug}/offers, ws/t/{slug}/queue, ws/t/{slug}/workloads/{workload_id}",
        WRITERS: "ws/t/{slug}/workloads/{workload_id}/terminal",
        OPERATOR: "ws/operator",
    }
)
PUBLIC = ("sign-", "password/reset", "^password/reset/", "invitations/", "^demo/", "docs/api", "healthz", "agent/v1/")
PUBLIC += ("api/v1/openapi.json", "^api/", "^agent/v1/ranks/")
BODIES = {"PATCH members/{member_id}": {"role": "admin"}}


def with_operator_routes(known, mounted):
    """Whatever is mounted under operator/ is for operators alone."""
    return {**known, **{line: OPERATOR for line in mounted if line.split(" ")[-1].startswith("operator/")}}


class World:
    def __init__(self, cloud):
        node = cloud.add_node()
        admins = {slug: cloud.add_tenant(slug) for slug in ("acme", "rival")}
        self.callers = {role: cloud.add_member("acme", role) for role in TENANT} | {"operator": cloud.operator}
        fleet = {"node_id": node.id, "pool_id": "default", "offer_id": "h100", "type_id": "h100"}
        self.ours, self.theirs = (
            {
                **fleet,
                "slug": slug,
                "template_id": "none",
                "user_id": admin.user.pk,
                "workload_id": cloud.run(self.callers["member"] if slug == "acme" else admin, name=f"{slug}-secret"),
                "key_id": admin.post("keys", name=f"{slug}-secret")["id"],
                "member_id": admin.list("members")[0]["id"],
                "invitation_id": admin.post("invitations", email=f"{slug}-secret@example.com")["id"],
            }
            for slug, admin in admins.items()
        )
        self.browsers = {role: Client() for role in [*self.callers, "nobody"]}
        for role, api in self.callers.items():
            self.browsers[role].force_login(api.user)

    def foreign(self, path):
        """The rival's ids under the rival's slug, and under our own."""
        paths = {path.format(**self.theirs), path.format(**{**self.theirs, "slug": "acme"})}
        return paths - {path.format(**self.ours)}


def call(api, line, ids):
    method, path = line.split()
    with transaction.atomic():
        response = api.request(method, path.format(**ids), BODIES.get(line))
        transaction.set_rollback(True)
    return response


def connects(browser, path, origin=settings.PUBLIC_URL):
    cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in browser.cookies.items())

    async def attempt():
        socket = WebsocketCommunicator(
            sockets.sockets, path, [(b"cookie", cookie.encode()), (b"origin", origin.encode())]
        )
        accepted, _ = await socket.connect(timeout=30)
        await socket.disconnect(timeout=30)
        return accepted

    return asyncio.run(attempt())


def test_the_tables_hold_every_route():
    assert with_operator_routes(API, api_routes()).keys() == api_routes().keys()
    private = {path for path in other_paths() if not path.startswith(PUBLIC)}
    assert with_operator_routes(PAGES, private).keys() == private
    assert SOCKETS.keys() == socket_paths()
    assert [str(route.pattern) for route in sockets.sockets.routes] == [SOCKET_PATH.lstrip("/"), ""]


def test_the_api(cloud):
    world = World(cloud)
    for line, roles in with_operator_routes(API, api_routes()).items():
        assert call(Api("gpk_wrong"), line, world.ours).status_code == 401, line
        for role, api in world.callers.items():
            response = call(api, line, world.ours)
            assert response.status_code < 500, (line, role)
            assert (response.status_code != 403) == (role in roles), (line, role, response.status_code)
            if role in roles and role != "operator":
                assert response.streaming or b"rival" not in response.content, (line, role)
                assert "{" not in line or call(api, line, world.theirs).status_code == 404, (line, role)


def test_a_cookie_reaches_no_other_tenant_through_the_api(cloud):
    browser = World(cloud).browsers["admin"]
    for line in API:
        method, path = line.split()
        response = browser.generic(
            method, f"/api/v1/{path.replace('{', '').replace('}', '')}", HTTP_GPUAAS_TENANT="rival"
        )
        assert response.status_code == 404, line


def test_the_pages(cloud):
    world = World(cloud)
    for path, roles in with_operator_routes(PAGES, other_paths()).items():
        ours = "/" + path.format(**world.ours)
        assert world.browsers["nobody"].get(ours).url.startswith("/sign-in"), path
        for role in world.callers:
            response = world.browsers[role].get(ours)
            assert response.status_code in ((200, 302) if role in roles else (403, 404)), (path, role)
            if role in roles and role != "operator":
                assert response.streaming or b"rival" not in response.content, (path, role)
                for theirs in world.foreign(path):
                    assert world.browsers[role].get(f"/{theirs}").status_code == 404, (theirs, role)


def test_the_sockets(committing_cloud):
    world = World(committing_cloud)
    for path, roles in SOCKETS.items():
        ours = path.format(**world.ours)
        assert {role for role, browser in world.browsers.items() if connects(browser, ours)} == roles, path
        allowed = world.browsers[min(roles)]
        assert not connects(allowed, ours, origin="http://127.0.0.1:9"), path
        assert not any(connects(allowed, theirs) for theirs in world.foreign(path)), path


@pytest.mark.parametrize("who", ["admin", "operator", "nobody"])
def test_only_a_nodes_credential_opens_the_agents_socket(committing_cloud, who):
    assert not connects(World(committing_cloud).browsers[who], SOCKET_PATH)
