"""The pages about renting, and the reports behind them."""

from datetime import timedelta

PAGES = [f"/operator/clouds{each}" for each in ("", "?days=90", "/accounts", "/machines", "/rentals")]


def text(client, path):
    response = client.get(path)
    assert response.status_code == 200, path
    return response.content.decode()


def test_a_tenant_sees_that_an_offer_can_be_rented_and_each_step_of_that(renting, aws, acme, browser_of):
    client = browser_of(acme)
    assert "can be rented" in text(client, "/t/acme/deploy")
    job = acme.submit(offer="l4")
    renting.cycle()
    assert 'aria-current="step">Asking the cloud' in text(client, f"/t/acme/workloads/{job}")
    renting.work()
    assert 'aria-current="step">Booting' in text(client, f"/t/acme/workloads/{job}")
    for path in ("/t/acme/workloads", "/t/acme/queue"):
        assert "Renting a node: g6.xlarge" in text(client, path)
    renting.boot()
    assert 'aria-current="step"' not in text(client, f"/t/acme/workloads/{job}")


def test_names_and_the_clouds_own_words_stay_text(renting, aws, acme, browser_of):
    renting.operator.patch("operator/clouds/aws", name="<b>AWS</b>")
    aws.fail("RunInstances", "VcpuLimitExceeded", message="<b>No</b>")
    acme.submit(offer="l4")
    renting.work()
    client = browser_of(renting.operator)
    for path in PAGES:
        page = text(client, path)
        assert ("&lt;b&gt;" in page, "<b>" in page, "Interrupt" in page) == (True, False, False), path
    assert "See 1 alert" in text(client, "/operator/fleet")


def test_cost_revenue_and_saving_are_split_at_midnight(cloud, renting, acme, browser_of):
    cloud.travel_to((cloud.clock.now + timedelta(days=1)).replace(hour=23, minute=0))
    renting.scale(mode="predictive", eagerness=0)
    acme.submit(offer="l4", preemptible=True)
    renting.boot()
    renting.step(hours=3)
    [rental] = renting.operator.list("operator/rentals")
    days = renting.operator.get("operator/cloud-report?days=3")["days"]
    spot = rental["micros_per_hour"]
    assert [(each["cost_micros"], each["revenue_micros"], each["spot_saving_micros"]) for each in days] == [
        (hours * spot, hours * 700_000, hours * (804_800 - spot)) for hours in (0, 1, 2)
    ]
    assert "$2.10 earned for" in text(browser_of(renting.operator), "/operator/clouds")


def test_demand_is_set_against_what_was_forecast_for_that_moment(renting, acme):
    acme.submit(offer="l4", gpus=4)
    renting.step(minutes=10)
    renting.boot()
    renting.step(minutes=10)
    first, second = renting.operator.get("operator/cloud-demand?span=hour")["points"]
    assert (first["demand_gpus"], first["forecast_gpus"]) == (4, None)
    assert (second["demand_gpus"], second["rented_gpus"], 0 < second["forecast_gpus"] <= 4) == (4, 4, True)
