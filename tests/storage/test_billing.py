"""A volume is billed for its size, from its creation to its deletion."""

import pytest

from billing.models import Price
from provisioning.storage.defaults import add_local_type
from provisioning.storage.models import VolumeType
from tests.billing.exports.reading import rows
from tests.rigs.books import MAY, UNIT, add_customer, close_march, lines, open_shop, use
from tests.rigs.storage import GIB_HOUR, add_volume, sweep

LOCAL = "operator/volume-types/local"


@pytest.fixture
def acme(cloud):
    open_shop(cloud)
    cloud.operator.patch(LOCAL, price_micros_per_gib_hour=1000)
    return add_customer(cloud)


def stretches(api):
    return [
        (each["units"], each["price_micros_per_hour"], each["elapsed_ms"] / 3_600_000) for each in api.list("usage")
    ]


def test_a_resize_splits_its_use_and_deletion_ends_it(cloud, acme):
    volume = add_volume(acme, size_gib=100)
    cloud.pass_time(hours=10)
    acme.patch(volume, size_gib=200)
    cloud.pass_time(minutes=90)
    assert acme.get(volume)["cost_micros"] == 1_300_000 == -acme.get("balance")["balance_micros"]
    assert acme.get(volume)["total_micros_per_hour"] == 200_000 == acme.get("balance")["burn_micros_per_hour"]
    acme.delete(volume)
    use(cloud, acme, 2)
    assert stretches(acme)[1:] == [(200, 1000, 1.5), (100, 1000, 10)]

    invoice = close_march(cloud, acme)
    assert lines(invoice) == [("h100, on demand", 2 * UNIT), ("volume:local, storage", 1_300_000)]
    assert (invoice["lines"][1]["use"]["unit"], invoice["lines"][1]["use"]["unit_ms"]) == ("GiB", 1300 * 3_600_000)
    assert cloud.operator.get("finance/summary")["balanced"]


@pytest.mark.parametrize("noticed_by", ["sweep", "resize", "delete"])
def test_a_price_holds_for_thirty_days_however_late_that_is_noticed(cloud, acme, noticed_by):
    volume = add_volume(acme)
    cloud.clock.advance(days=1)
    cloud.operator.patch(LOCAL, price_micros_per_gib_hour=2000)
    cloud.clock.advance(days=30)
    acts = {"sweep": sweep, "resize": lambda: acme.patch(volume, size_gib=11), "delete": lambda: acme.delete(volume)}
    acts[noticed_by]()
    assert stretches(acme)[-2:] == [(10, 2000, 24), (10, 1000, 720)]


def test_discounts_apply_and_commitments_do_not(cloud, acme):
    cloud.operator.post("finance/tenants/acme/discounts", percent=10)
    cloud.operator.post("finance/tenants/acme/discounts", percent=90, sku="h100")
    assert acme.list("volume-types")[0]["price_micros_per_gib_hour"] == 900
    cloud.operator.post("finance/tenants/acme/discounts", percent=25, sku="volume:local")
    term = {"gpu_type": "h100", "gpus": 8, "price_micros_per_hour": 0, "ends_at": MAY.isoformat()}
    cloud.operator.post("operator/tenants/acme/commitments", **term)
    volume = add_volume(acme)
    cloud.pass_time(hours=4)
    assert acme.get(volume)["cost_micros"] == 750 * 10 * 4


def test_reports_count_its_cost_and_no_gpu_time(cloud, acme):
    acme.post("cost-centres", code="vision", name="Vision")
    volume = acme.get(add_volume(acme, size_gib=100, cost_centre="vision"))
    use(cloud, acme, 3)
    costs = acme.get("costs?group_by=workload&offer=volume:local")
    assert [(each["name"], each["total_micros"], each["gpu_ms"]) for each in costs["groups"]] == [("data", 300_000, 0)]
    assert acme.get("costs?cost_centre=vision")["total_micros"] == 300_000
    assert acme.get("waste")["allocated_gpu_ms"] == 3 * 3_600_000
    focus = rows(acme, f"usage?format=focus&workload={volume['id']}")
    named = {(row["ServiceCategory"], row["ResourceType"], row["ResourceName"], row["PricingUnit"]) for row in focus}
    assert named == {("Storage", "Volume", "data", "GiB-Hours")}
    assert sum(float(row["ConsumedQuantity"]) for row in focus) == 300


def test_without_funds_it_is_kept_and_billed_and_nothing_is_added(cloud, acme):
    poor = cloud.add_tenant("poor", credit_micros=UNIT)
    volume = add_volume(poor, size_gib=100)
    assert poor.get("balance")["runs_out_at"].startswith("2031-03-01T10:00")
    for _ in range(3):
        cloud.pass_time(hours=10)
        sweep()
    assert (poor.get(volume)["state"], poor.get("balance")["balance_micros"]) == ("ready", -2 * UNIT)
    assert sum("still cost $2.40 a day" in each["text"] for each in poor.list("notices")) == 1
    assert poor.refusal("POST", "volumes", {"name": "more", "size_gib": 1})["code"] == "no_funds"
    assert poor.refusal("PATCH", volume, {"size_gib": 101})["code"] == "no_funds"
    poor.delete(volume)


def test_it_counts_against_budgets_and_a_spent_one_refuses_more(cloud, acme):
    acme.post("budgets", name="all", amount_micros=UNIT, hard_stop=True)
    volume = add_volume(acme, size_gib=100)
    cloud.pass_time(hours=11)
    assert (acme.list("budgets")[0]["spent_micros"], acme.get(volume)["state"]) == (1_100_000, "ready")
    assert acme.refusal("POST", "volumes", {"name": "more", "size_gib": 1})["code"] == "over_budget"


def test_the_default_price_is_only_for_currencies_near_a_dollar(cloud, settings):
    acme = cloud.add_tenant("acme")
    assert acme.list("volume-types")[0]["price_micros_per_gib_hour"] == GIB_HOUR
    VolumeType.objects.all().delete(), Price.objects.all().delete()
    settings.CURRENCY = "JPY"
    add_local_type()
    assert acme.list("volume-types") == []
    assert "has no price yet" in acme.refusal("POST", "volumes", {"name": "data", "size_gib": 1})["detail"]
    cloud.operator.patch(LOCAL, price_micros_per_gib_hour=20_000)
    assert acme.get(add_volume(acme))["total_micros_per_hour"] == 200_000
