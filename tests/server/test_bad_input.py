"""Every field of every route is sent what no field should take."""

import json

import pytest
from asgiref.sync import async_to_sync
from channels.testing import HttpCommunicator
from django.test import Client

from gpuaas.protocol.node import JOIN_PATH
from gpuaas.server.asgi import application
from tests.rigs.routes import api_routes
from tests.rigs.world import World

BAD_JSON = {
    "a wrong type": '[[{"a": []}]]',
    "a huge number": "9" * 30,
    "an endless number": "9" * 5000,
    "an infinite number": "1e999",
    "a negative number": "-" + "9" * 30,
    "a NUL": r'"a\u0000b"',
    "a nested NUL": r'["a\u0000b"]',
    "a NUL in a map": r'{"a": "\u0000"}',
    "a lone surrogate": r'"\ud800"',
    "a long text": json.dumps("x" * 70_000),
}
BAD_QUERY = ["%00", "9" * 400 + "%00", "-%00" * 300]


def callers(cloud, acme):
    for line, route in api_routes().items():
        path = route.path.replace("{", "").replace("}", "")
        yield line, route, path, cloud.operator if path.startswith(("operator/", "finance/")) else acme


def fields_named(problem):
    assert 400 <= problem["status"] < 500
    return {error["field"].split(".")[0] for error in problem["errors"]}


def test_a_bad_value_in_a_body_is_refused_by_name(cloud, acme):
    tried = 0
    for line, route, path, api in callers(cloud, acme):
        for field in route.body.model_fields if route.body else []:
            for kind, value in BAD_JSON.items():
                problem = api.refusal(route.method, path, f'{{"{field}": {value}}}'.encode())
                assert field in fields_named(problem), (line, field, kind)
                tried += 1
    assert tried > 500


def test_unknown_fields_and_parameters_are_refused_by_name(cloud, acme):
    for line, route, path, api in callers(cloud, acme):
        at_fault = "body" if line == "POST uploads" else "surprise"  # which takes an archive
        assert at_fault in fields_named(api.refusal(route.method, path, {"surprise": 1})), line
        assert "surprise" in fields_named(api.refusal(route.method, f"{path}?surprise=1")), line
    assert "Did you mean 'gpus'?" in acme.refusal("POST", "workloads", {"offer": "h100", "gpu": 1})["detail"]


def test_a_bad_query_parameter_is_refused_by_name(cloud):
    world = World(cloud)
    for line, route, _, api in callers(cloud, world.callers["admin"]):
        path = route.path.format(**world.ours)
        for name in [
            *(route.query.model_fields if route.query else []),
            *(["cursor", "limit"] if route.present else []),
        ]:
            for value in BAD_QUERY:
                assert name in fields_named(api.refusal(route.method, f"{path}?{name}={value}")), (line, name)


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\x00", b"[" * 100_000, b"[]", b"null", b'{"offer": "h100"} x'])
def test_a_body_that_is_no_json_object_is_refused(acme, body):
    assert acme.refusal("POST", "workloads", body)["status"] in (400, 422)
    assert Client().post(JOIN_PATH, body, "application/json").status_code in (400, 422)


def test_odd_paths_methods_and_headers_get_a_problem(acme):
    for path in ["workloads/", "workloads/%00", "workloads/" + "x" * 5000, "nothing"]:
        assert acme.refusal("GET", path)["code"] == "not_found"
    assert acme.refusal("PUT", "workloads")["code"] == "method_not_allowed"
    assert acme.refusal("GET", "me", Authorization="Bearer \0\xff")["status"] == 401
    problem = acme.refusal("POST", "workloads", {"offer": "h100"}, Idempotency_Key="k" * 256)
    assert fields_named(problem) == {"Idempotency-Key"}


def test_a_huge_body_is_refused_before_it_is_stored():
    async def send():
        return await HttpCommunicator(application, "POST", "/api/v1/workloads", b" " * (2 << 20)).get_response(30)

    response = async_to_sync(send)()
    assert (response["status"], json.loads(response["body"])["code"]) == (413, "too_large")


def test_odd_times_and_addresses_are_no_server_error(acme):
    assert acme.list("usage?since=1970-01-01T00:00:00%2B23:59") == []
    assert acme.post("keys", name="k", expires_at="2999-01-01T00:00:00-23:59")["expires_at"] == "2999-01-01T23:59:00Z"
    assert Client().get("/sign-in?next=http://[").status_code == 200
