"""`GET usage` as a file."""

from datetime import timedelta

from billing.exports import table
from tests.billing.exports.reading import body, rows, total, workbook
from tests.rigs.books import MARCH, UNIT, add_customer, use

CREDIT = 1_000_000_000


def test_the_csv_holds_every_record_of_the_tenant_and_no_formula(committing_cloud, monkeypatch):
    cloud = committing_cloud
    cloud.add_node()
    acme = cloud.add_tenant("acme")
    monkeypatch.setattr(table, "PAGE", 2)
    for name in ["=1+1", 'a, "b"', "Zürich"]:
        cloud.run(acme, name=name, labels={"team": "x"})
    cloud.run(cloud.add_tenant("other"))
    cloud.pass_time(seconds=36)

    found = rows(acme, "usage?format=csv")

    assert [row["workload_name"] for row in found] == ["'=1+1", 'a, "b"', "Zürich"]
    assert {(row["cost_micros"], row["cost"], row["labels"]) for row in found} == {
        ("29900", "0.029900", '{"team": "x"}')
    }


def test_every_format_sums_to_what_the_balance_and_the_workloads_say(cloud, node, acme):
    def assert_ties_out():
        spent = CREDIT - acme.get("balance")["balance_micros"]
        assert spent == sum(each["cost_micros"] for each in acme.list("workloads")) > 0
        assert total(rows(acme, "usage?format=csv"), "cost") == spent
        assert total(rows(acme, "usage?format=focus"), "BilledCost") == spent
        assert total(rows(acme, "export"), "cost") == spent
        header, *records = workbook(body(acme.request("GET", "usage?format=xlsx"))).active.values
        assert sum(each[header.index("cost_micros")] for each in records) == spent

    cloud.travel_to(MARCH)
    use(cloud, acme, 0.0123, gpus=3)
    assert_ties_out()
    job = cloud.run(acme, kind="job", command=["train"])
    cloud.pass_time(hours=5)
    cloud.clock.advance(hours=30, milliseconds=7)  # the meter is behind, by more than a midnight
    assert_ties_out()
    unposted = [row["day"] for row in rows(acme, "export") if row["posted"] == "false"]
    assert unposted == ["2031-03-01", "2031-03-02"]
    node.exit(job)
    assert_ties_out()
    assert {row["x_Posted"] for row in rows(acme, "usage?format=focus")} == {"true"}


def test_the_filters_of_the_list_hold_in_every_format(shop):
    acme, colleague = add_customer(shop), shop.add_member("acme", "member")
    use(shop, acme, 1)
    shop.travel_to(MARCH + timedelta(days=1))
    use(shop, colleague, 2)
    for query, hours in [
        (f"member={colleague.user.email}", 2),
        ("since=2031-03-02T00:00:00Z", 2),
        ("until=2031-03-02T00:00:00Z", 1),
        ("gpu_type=a100", 0),
        ("since=2031-03-05T00:00:00Z&until=2031-03-01T00:00:00Z", 0),
    ]:
        assert sum(each["cost_micros"] for each in acme.list(f"usage?{query}")) == hours * UNIT
        assert total(rows(acme, f"usage?format=csv&{query}"), "cost") == hours * UNIT
        assert total(rows(acme, f"usage?format=focus&{query}"), "BilledCost") == hours * UNIT
