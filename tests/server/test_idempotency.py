from django.db import connection

from tests.rigs.cloud import at_once

SPEC = {"offer": "h100", "gpus": 1}


def test_one_key_sent_ten_times_at_once_makes_one_workload(committing_cloud):
    committing_cloud.add_node()
    api = committing_cloud.add_tenant("acme")
    responses = at_once(*[lambda: api.request("POST", "workloads", SPEC, Idempotency_Key="k")] * 10)
    assert len({(response.status_code, response.content) for response in responses}) == 1
    assert [each["id"] for each in api.list("workloads")] == [responses[0].json()["id"]]


def test_the_same_key_with_another_body_is_refused(acme):
    acme.request("POST", "workloads", SPEC, Idempotency_Key="k")
    problem = acme.refusal("POST", "workloads", {**SPEC, "gpus": 2}, Idempotency_Key="k")
    assert (problem["status"], problem["code"]) == (422, "idempotency_key_reused")


def test_a_key_holds_for_one_caller_and_one_day(cloud, acme):
    def launch(api):
        return api.request("POST", "workloads", SPEC, Idempotency_Key="k").json()["id"]

    first = launch(acme)
    assert launch(cloud.add_member("acme", "member")) != first
    cloud.clock.advance(hours=23)
    assert launch(acme) == first
    cloud.clock.advance(hours=1)
    assert launch(acme) != first


def test_a_refusal_does_not_use_up_the_key(cloud, node):
    api = cloud.add_tenant("acme", credit_micros=0)
    assert api.request("POST", "workloads", SPEC, Idempotency_Key="k").status_code == 402
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=1)
    assert api.request("POST", "workloads", SPEC, Idempotency_Key="k").status_code == 201


def test_a_secret_is_neither_stored_nor_replayed(acme):
    first, again = (acme.request("POST", "keys", {"name": "ci"}, Idempotency_Key="k").json() for _ in range(2))
    assert again == {**first, "key": None}
    with connection.cursor() as cursor:
        cursor.execute("SELECT reply FROM common_storedreply")
        assert first["key"] not in cursor.fetchone()[0]
