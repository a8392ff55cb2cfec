"""Limits by type and by member, dedicated nodes, and the operator's rules for launches."""

from datetime import datetime, timedelta

import pytest

from gpuaas.scheduler.policy import Policy
from tests.rigs.cloud import PRICE

QUOTA, POOL = "operator/tenants/acme/quota", "operator/pools/default"


def test_a_gpu_type_has_its_own_guarantee_and_limit(cloud, acme):
    quota = cloud.operator.patch(QUOTA, gpu_type="h100", guarantee_gpus=2, limit_gpus=3)
    assert (quota["guarantee_gpus"], quota["limit_gpus"], quota["gpu_types"][0]["limit_gpus"]) == (2, 8, 3)
    assert "limit for h100 is 3" in acme.refusal("POST", "workloads", {"offer": "h100", "gpus": 4})["detail"]
    cloud.run(acme, gpus=2)
    waiting = acme.launch(gpus=2)
    cloud.settle()
    assert acme.workload(waiting)["reason"].endswith("2 of your limit of 3 × h100 are in use.")
    assert acme.list("offers")[0]["available"] == 1
    assert cloud.operator.patch(QUOTA, gpu_type="h100", limit_gpus=None)["gpu_types"][0]["limit_gpus"] is None
    cloud.settle()
    assert acme.state(waiting) == "running"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"gpu_type": "h100", "guarantee_gpus": 4, "limit_gpus": 3}, "guarantee_gpus"),
        ({"gpu_type": "h100", "guarantee_gpus": 9}, "guarantee_gpus"),
        ({"gpu_type": "b200", "limit_gpus": 1}, "gpu_type"),
        ({"default_run_s": 20, "max_run_s": 10}, "default_run_s"),
    ],
)
def test_a_quota_that_makes_no_sense_is_refused(cloud, acme, change, field):
    before = acme.get("quota")
    assert cloud.operator.refusal("PATCH", QUOTA, change)["errors"][0]["field"] == field
    assert acme.get("quota") == before


def test_each_member_has_a_limit_over_all_pools(cloud, acme):
    cloud.operator.post("operator/pools", id="east")
    cloud.add_node(pool="east")
    cloud.operator.patch(QUOTA, user_limit_gpus=3)
    assert acme.refusal("POST", "quotes", {"offer": "h100", "gpus": 4})["code"] == "over_limit"
    cloud.run(acme, gpus=2, pool="east")
    waiting = acme.launch(gpus=2)
    cloud.run(cloud.add_member("acme", "member"), gpus=3)
    assert acme.workload(waiting)["reason"].endswith("using 2 of the 3 that each member may.")
    cloud.operator.patch(QUOTA, user_limit_gpus=None)
    cloud.settle()
    assert acme.state(waiting) == "running"


def test_only_preemptible_work_may_be_larger_than_what_is_not_guaranteed_to_others(cloud, acme):
    waiting = acme.launch(gpus=4)
    cloud.add_tenant("other", guarantee_gpus=6)
    assert acme.refusal("POST", "workloads", {"offer": "h100", "gpus": 4})["code"] == "guaranteed_to_others"
    cloud.run(acme, gpus=4, preemptible=True)
    cloud.pass_time(minutes=11)
    assert acme.workload(waiting)["reason"].startswith("It can no longer run. This needs 4 GPUs, and all but 2 are")


def test_with_no_offer_named_it_takes_the_cheapest_that_is_open_to_it(cloud, acme):
    cloud.add_node(model="NVIDIA L4")
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=1)
    cloud.add_tenant("other", gpu_type="l4", guarantee_gpus=8)
    assert [acme.post("quotes", preemptible=choice)["offer"] for choice in (True, False)] == ["l4", "h100"]


def test_a_dedicated_node_takes_only_its_tenants_work(cloud, node, acme):
    other, path = cloud.add_tenant("other"), f"operator/nodes/{node.id}"
    waiting = other.launch(preemptible=True)
    assert cloud.operator.patch(path, dedicated_to="acme")["dedicated_to"] == "acme"
    assert cloud.operator.patch(path, name="renamed")["dedicated_to"] == "acme"
    assert [api.list("offers")[0]["available"] for api in (acme, other, cloud.operator)] == [8, 0, 8]
    assert other.refusal("POST", "quotes", {"offer": "h100"})["code"] == "no_such_node"
    cloud.run(acme, gpus=4)
    cloud.pass_time(minutes=11)
    assert other.state(waiting) == "stopped"
    assert cloud.operator.refusal("PATCH", path, {"dedicated_to": "nobody"})["errors"][0]["field"] == "dedicated_to"
    cloud.operator.patch(path, dedicated_to=None)
    cloud.run(other)


def test_nothing_waits_for_files_on_a_node_that_was_given_away(cloud, node, acme):
    instance = cloud.run(acme)
    cloud.add_node()
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    acme.post(f"workloads/{instance}/start")
    cloud.add_tenant("other")
    cloud.operator.patch(f"operator/nodes/{node.id}", dedicated_to="other")
    cloud.settle()
    cloud.pass_time(minutes=11)
    assert "dedicated to another tenant" in acme.refusal("POST", f"workloads/{instance}/start", {})["detail"]


def test_run_times_come_from_the_tenant_and_the_pool_and_the_stricter_maximum_wins(cloud, acme):
    def max_run_s(**spec):
        return acme.post("quotes", **spec)["max_run_s"]

    assert max_run_s() is None
    cloud.operator.patch(POOL, default_run_s=600, max_run_s=3600)
    assert (max_run_s(), max_run_s(max_run_s=3600)) == (600, 3600)
    cloud.operator.patch(QUOTA, default_run_s=5000, max_run_s=7200)
    assert max_run_s() == 3600
    cloud.operator.patch(QUOTA, default_run_s=None, max_run_s=300)
    assert max_run_s() == 300
    [error] = acme.refusal("POST", "workloads", {"max_run_s": 301})["errors"]
    assert error == {"field": "max_run_s", "message": "The operator allows at most 300 seconds."}


def test_an_instance_is_stopped_at_its_limit_and_a_start_gives_it_anew(cloud, acme):
    assert acme.workload(cloud.run(acme))["expected_end"] is None
    instance = cloud.run(acme, max_run_s=60)
    for _ in range(2):
        end = datetime.fromisoformat(acme.workload(instance)["expected_end"]["latest"])
        assert end == cloud.clock.now + timedelta(seconds=60)
        cloud.pass_time(seconds=60)
        cloud.settle()
        assert acme.workload(instance)["reason"] == "It reached its maximum run time of 60 seconds."
        acme.post(f"workloads/{instance}/start")
        cloud.settle()


def test_work_is_preemptible_by_the_spec_then_the_tenant_then_the_pool(cloud, acme):
    def preemptible(**spec):
        return acme.post("quotes", **spec)["preemptible"]

    assert (preemptible(), preemptible(resumable=True)) == (False, True)
    cloud.operator.patch(POOL, preemptible_by_default=True)
    assert (preemptible(), preemptible(preemptible=False)) == (True, False)
    cloud.operator.patch(QUOTA, preemptible_by_default=False)
    assert not preemptible()
    cloud.operator.patch(QUOTA, preemptible_by_default=None)
    assert preemptible()
    [error] = acme.refusal("POST", "workloads", {"resumable": True, "preemptible": False})["errors"]
    assert error["field"] == "preemptible"


def test_the_discount_is_fixed_at_launch_start_and_renewal(cloud, acme):
    instance = cloud.run(acme, preemptible=True)
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=10**10)
    cloud.operator.patch(POOL, preemptible_discount_percent=50)
    assert acme.workload(instance)["price_micros_per_hour"] == PRICE * 70 // 100
    cloud.pass_time(days=31)
    assert acme.workload(instance)["price_micros_per_hour"] == PRICE // 2
    cloud.operator.patch(POOL, preemptible_discount_percent=0)
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    assert acme.post(f"workloads/{instance}/start")["price_micros_per_hour"] == PRICE


def test_a_pool_follows_the_schedulers_defaults_until_told_otherwise(cloud):
    assert cloud.operator.patch(POOL, min_run_s=5, order="fifo")["min_run_s"] == 5
    pool = cloud.operator.patch(POOL, min_run_s=None)
    assert (pool["order"], pool["min_run_s"], pool["half_life_s"]) == ("fifo", Policy().min_run_s, Policy().half_life_s)
