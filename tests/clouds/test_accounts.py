"""An AWS account, as the operator adds, checks, changes and removes it."""

import logging
import subprocess
import sys

import pytest
from django.db import connection

from provisioning.clouds import tasks
from provisioning.clouds.providers.aws import provider
from provisioning.clouds.providers.aws.reachability import is_out_of_reach
from tests.rigs.aws import ACCOUNT, KEYS, REGION, SERVER_KEY_ID


def prices(renting):
    return {each["id"]: each["micros_per_hour"] for each in renting.operator.list("operator/listings?limit=100")}


def test_with_no_account_nothing_contacts_aws(cloud, aws, acme, browser_of):
    cloud.add_node(gpus=1)
    jobs = [acme.submit() for _ in range(2)]
    cloud.settle()
    tasks.sweep()
    tasks.read_account("aws")
    tasks.reconcile("aws")
    assert b"No cloud account yet" in browser_of(cloud.operator).get("/operator/clouds").content
    assert ([acme.state(each) for each in jobs], aws.calls) == (["running", "queued"], [])


def test_nor_is_its_sdk_loaded(aws):
    load = "import django, sys; django.setup(); import gpuaas.server.urls, provisioning.clouds.tasks"
    run = subprocess.run([sys.executable, "-c", f"{load}; print('botocore' in sys.modules)"], capture_output=True)
    assert run.stdout == b"False\n", run.stderr


def test_a_worker_checks_a_new_account_and_says_what_is_missing(cloud, aws, settings):
    settings.PUBLIC_URL = "https://gpus.example.com"
    aws.denied = {"ec2:CreateTags"}
    assert (cloud.operator.post("operator/clouds", **ACCOUNT)["checking"], aws.calls) == (True, [])
    tasks.read_account("aws")
    account = cloud.operator.get("operator/clouds/aws")
    missing = [each["detail"] for each in account["findings"] if not each["ok"]]
    assert (account["checking"], ["ec2:CreateTags" in each for each in missing]) == (False, [True, True])
    aws.denied = set()
    cloud.operator.post("operator/clouds/aws/check")
    tasks.read_account("aws")
    assert all(each["ok"] for each in cloud.operator.get("operator/clouds/aws")["findings"])
    assert aws.machines == []


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"aws": {"regions": ["Virginia"]}}, "aws.regions.0", "such as us-east-1"),
        ({"aws": {"regions": [REGION], "subnets": ["vpc-1"]}}, "aws.subnets.0", "subnet's id"),
        ({"aws": {"regions": [REGION], "role_arn": "admin"}}, "aws.role_arn", "role's ARN"),
        ({"keys": {"access_key_id": "A"}}, "keys.secret_access_key", "required"),
        ({"keys": {**KEYS, "secret_access_key": "account-secret too"}}, "keys.secret_access_key", "one word"),
        ({"pool": "nowhere"}, "pool", "nowhere"),
    ],
)
def test_a_mistake_is_named(cloud, change, field, words):
    problem = cloud.operator.refusal("POST", "operator/clouds", ACCOUNT | change)
    [error] = problem["errors"]
    assert (error["field"], words in error["message"], "account-secret" in str(problem)) == (field, True, False)


def test_keys_are_in_no_reply_page_log_or_column_and_can_be_forgotten(renting, aws, acme, browser_of, caplog):
    caplog.set_level(logging.INFO)
    operator = renting.operator
    seen = [operator.request("PATCH", "operator/clouds/aws", {"keys": KEYS}).content]
    aws.fail("RunInstances", "AuthFailure", times=1)
    acme.submit(offer="l4")
    renting.work()
    seen += [operator.list(f"operator/{each}") for each in ("clouds", "audit", "rentals", "cloud-alerts")]
    seen += [browser_of(operator).get(f"/operator/clouds{each}").content for each in ("", "/accounts")]
    with connection.cursor() as cursor:
        cursor.execute("SELECT a::text, r::text FROM clouds_account a, clouds_rental r")
        seen += cursor.fetchall()
    assert [secret for secret in (KEYS["secret_access_key"], "gpj_") if secret in str([seen, caplog.text])] == []
    assert operator.patch("operator/clouds/aws", keys=None)["has_keys"] is False
    renting.read_prices()
    assert aws.calls[-1].access_key_id == SERVER_KEY_ID


def test_an_outage_of_the_price_list_keeps_the_last_prices_and_is_soon_retried(renting, aws):
    before = prices(renting)
    aws.fail("GetProducts", "AccessDeniedException")
    renting.cloud.pass_time(hours=1)
    renting.read_prices()
    assert (prices(renting), None in before.values()) == (before, False)
    aws.recover()
    aws.catalog.prices["g6.xlarge"] = 900_000
    renting.cloud.pass_time(minutes=5)
    renting.read_prices()
    assert 900_000 in prices(renting).values()


def test_a_disabled_account_rents_no_more_and_a_removed_one_is_left_alone(renting, aws, acme):
    job = acme.submit(offer="l4")
    machine = renting.boot()
    renting.operator.patch("operator/clouds/aws", enabled=False)
    second = acme.submit(offer="l4")
    renting.work(minutes=2)
    assert (acme.state(job), acme.state(second), aws.machines) == ("running", "queued", [machine])
    for each in (second, job):
        acme.delete(f"workloads/{each}")
    renting.work(3, minutes=11)
    renting.operator.delete("operator/clouds/aws")
    calls = len(aws.calls)
    renting.work(hours=2)
    renting.read_prices()
    assert (aws.live, len(aws.calls), renting.operator.list("operator/listings")) == ([], calls, [])


def test_an_account_that_never_rented_leaves_its_id_free(renting):
    assert renting.operator.refusal("POST", "operator/clouds", ACCOUNT)["code"] == "already_exists"
    renting.operator.delete("operator/clouds/aws")
    assert renting.operator.post("operator/clouds", **ACCOUNT)["listed_at"] is None


def test_a_machine_in_a_region_that_was_dropped_is_still_followed(renting, aws, acme):
    acme.submit(offer="l4")
    machine = renting.boot()
    renting.operator.patch("operator/clouds/aws", aws={"regions": ["us-west-2"]})
    aws.end(machine)
    renting.step(minutes=1)
    assert renting.states == ["ended"]


def test_a_server_on_loopback_rents_only_from_a_cloud_on_loopback():
    cloud, emulator = "https://cloud.example.com", "http://127.0.0.1:5000"
    assert all(is_out_of_reach(f"http://{host}:8000", cloud) for host in ("127.0.0.1", "localhost", "[::1]"))
    assert not any(is_out_of_reach(server, cloud) for server in ("https://gpus.example.com", "http://10.0.0.5"))
    assert not is_out_of_reach("http://localhost:8000", emulator)


def test_and_says_so_when_it_would_have_rented(renting, aws, acme, monkeypatch):
    monkeypatch.setattr(provider, "is_out_of_reach", lambda server_url, cloud_url: True)
    acme.submit(offer="l4")
    renting.work()
    assert (aws.called("RunInstances"), "could not reach this server" in renting.alerts["setup"]) == ([], True)
