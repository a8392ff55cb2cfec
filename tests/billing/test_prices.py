from datetime import timedelta

from billing.operations.usage import Use, close_usage, open_usage
from tenants.access import all_tenants
from tenants.models import Tenant
from tests.rigs.books import MARCH, UNIT, add_customer, close_march, lines, use


def at(**duration):
    return (MARCH + timedelta(**duration)).isoformat()


def commit(cloud, gpus, **fields):
    terms = {"gpu_type": "h100", "gpus": gpus, "price_micros_per_hour": UNIT // 2, **fields}
    return cloud.operator.post("operator/tenants/acme/commitments", **terms)


def test_a_price_takes_effect_on_its_date_and_never_in_the_past(shop):
    acme, prices = add_customer(shop), "operator/offers/h100/prices"
    price = shop.operator.post(prices, price_micros_per_hour=2 * UNIT, effective_at=at(hours=1))
    dropped = shop.operator.post(prices, price_micros_per_hour=9 * UNIT, effective_at=at(hours=2))
    assert acme.list("offers")[0]["next_price"] == price
    shop.operator.delete(f"operator/prices/{dropped['id']}")
    assert [acme.workload(use(shop, acme, 3))["cost_micros"] for _ in range(2)] == [3 * UNIT, 6 * UNIT]
    assert shop.operator.refusal("DELETE", f"operator/prices/{price['id']}")["status"] == 409
    backdated = shop.operator.refusal("POST", prices, {"price_micros_per_hour": 1, "effective_at": at(hours=1)})
    assert "in the past" in backdated["detail"]


def test_the_best_discount_holds_and_the_preemptible_one_comes_on_top(shop):
    acme, other = add_customer(shop), add_customer(shop, "other")
    shop.operator.patch("operator/pools/default", preemptible_discount_percent=50)
    shop.operator.post("finance/tenants/acme/discounts", percent=10)
    best = shop.operator.post("finance/tenants/acme/discounts", percent=20, sku="h100")
    assert [api.list("offers")[0]["price_micros_per_hour"] for api in (acme, other)] == [800_000, UNIT]
    use(shop, acme, 1, preemptible=True)
    shop.operator.delete(f"finance/discounts/{best['id']}")
    use(shop, acme, 1)
    prices = [(each["list_price_micros_per_hour"], each["cost_micros"]) for each in acme.list("usage")]
    assert prices == [(UNIT, 900_000), (UNIT, 400_000)]


def test_a_commitment_is_the_guarantee_for_its_term_and_is_billed_unused(shop):
    acme = add_customer(shop)
    commit(shop, 12, starts_at=at(hours=1), ends_at=at(hours=11))
    assert acme.get("quota")["guarantee_gpus"] == 0
    shop.pass_time(hours=2)
    assert (acme.get("quota")["guarantee_gpus"], acme.get("quota")["limit_gpus"]) == (12, 12)
    lowered = shop.operator.refusal("PATCH", "operator/tenants/acme/quota", {"gpu_type": "h100", "guarantee_gpus": 1})
    assert "has bought 12" in lowered["detail"]
    assert lines(close_march(shop, acme)) == [("h100, commitment", 60 * UNIT)]
    assert acme.get("quota")["guarantee_gpus"] == 0


def test_use_beyond_a_commitment_is_on_demand_and_a_freed_gpu_passes_on(shop):
    acme, node = add_customer(shop), shop.nodes[0]
    commitment = commit(shop, 4, ends_at=at(days=9))
    first, second = (shop.run(acme, kind="job", command=["train"], gpus=3) for _ in range(2))
    assert acme.get("balance")["burn_micros_per_hour"] == 4 * UNIT
    shop.pass_time(hours=2)
    node.exit(first)
    shop.pass_time(hours=2)
    shop.operator.delete(f"operator/commitments/{commitment['id']}")
    shop.pass_time(hours=1)
    node.exit(second)
    assert [acme.workload(each)["cost_micros"] for each in (first, second)] == [0, (2 * 2 + 3) * UNIT]
    assert lines(close_march(shop, acme)) == [("h100, commitment", 8 * UNIT), ("h100, on demand", 7 * UNIT)]


def test_a_late_report_passes_the_commitment_on_to_a_run_that_has_ended_meanwhile(shop):
    acme, node = add_customer(shop), shop.nodes[0]
    commit(shop, 1, ends_at=at(days=9))
    first, second = shop.run(acme, kind="job", command=["train"]), use(shop, acme, 3)
    assert acme.workload(second)["cost_micros"] == 3 * UNIT
    node.exit(first, age_ms=2 * 3_600_000)
    assert acme.workload(second)["cost_micros"] == UNIT


def test_another_meter_is_invoiced_through_the_same_records(shop):
    acme = add_customer(shop)
    volume = {"meter": "storage", "sku": "ssd", "unit": "GiB", "units": 100, "gpu_type": "", "gpu_milli": 0}
    whose = {"workload_id": "", "workload_name": "data", "member": "", "api_key_id": None, "labels": {}}
    prices = {"list_price_micros_per_hour": 100, "price_micros_per_hour": 100}
    with all_tenants():
        open_usage(Use("vol_1", Tenant.objects.get().pk, **volume, **whose, **prices), at=MARCH)
        shop.pass_time(hours=100)
        close_usage("vol_1", at=shop.clock.now)
    [line] = close_march(shop, acme)["lines"]
    assert (line["amount_micros"], line["use"]["unit"], line["use"]["unit_ms"]) == (UNIT, "GiB", 10_000 * 3_600_000)
