import csv

from billing.exports import table


def test_the_csv_holds_every_record_of_the_tenant_and_no_formula(committing_cloud, monkeypatch):
    cloud = committing_cloud
    cloud.add_node()
    acme = cloud.add_tenant("acme")
    monkeypatch.setattr(table, "PAGE", 2)
    names = ["=1+1", 'a, "b"', "Zürich"]
    for name in names:
        cloud.run(acme, name=name, labels={"team": "x"})
    cloud.run(cloud.add_tenant("other"))
    cloud.pass_time(seconds=36)

    rows = list(csv.DictReader(acme.text("usage?format=csv").removeprefix("\ufeff").splitlines()))

    assert [row["workload_name"] for row in rows] == ["'=1+1", 'a, "b"', "Zürich"]
    assert {(row["cost_micros"], row["cost"], row["labels"]) for row in rows} == {
        ("29900", "0.029900", '{"team": "x"}')
    }
