import csv
from datetime import timedelta
from decimal import Decimal

from tests.billing.exports.reading import body, micros, rows, total, totals
from tests.rigs.books import APRIL, MARCH, MAY, UNIT, add_customer, close_march, use
from tests.rigs.focus import validate

FOCUS = "finance/export?dataset=focus"
# One fails whenever an InvoiceId is set, and the other whenever one is null.
CONTRADICTORY = {"InvoiceId-C-004-C", "InvoiceId-C-005-C"}
# Its condition is the wrong way round: it wants a status on each row that has no commitment.
INVERTED = "CommitmentDiscountStatus-C-004-C"
# Without PUBLIC_PRICE_LIST, for which the validator also wants the columns of a second currency.
OUR_FEATURES = [
    f"{each}_SUPPORTED"
    for each in (
        *("ACCOUNT_NAMING", "BILLING_BASED_ON_PROVISIONED_RESOURCES", "COMMITMENT_DISCOUNT", "NEGOTIATED_PRICING"),
        *("MULTIPLE_BILLING_ACCOUNT_TYPES", "MULTIPLE_PRICING_CATEGORIES", "TAGGING"),
        *("RESOURCE_TYPE_ASSIGNMENT", "UNIT_PRICING", "USAGE_MEASUREMENT"),
    )
]


def commit(cloud, gpus, until):
    term = {"gpus": gpus, "price_micros_per_hour": UNIT // 2, "ends_at": until.isoformat()}
    return cloud.operator.post("operator/tenants/acme/commitments", gpu_type="h100", **term)["id"]


def test_the_official_validator_passes_it_and_would_notice_a_fault(story):
    data = body(story.finance.request("GET", FOCUS))
    assert validate(data).failed == CONTRADICTORY
    report = validate(data, OUR_FEATURES)
    assert report.failed == {*CONTRADICTORY, INVERTED}
    assert len(report.passed) > 240

    spoiled = validate(data.replace(b",USD,", b",DOLLAR,"))
    assert "BillingCurrency" in {rule.partition("-")[0] for rule in spoiled.failed}
    # The validator is content if any one row has an allowed category.
    categories = {row["ChargeCategory"] for row in csv.DictReader(data.decode().splitlines())}
    assert b",Storage,File Storage," in data
    assert categories == {"Usage", "Purchase", "Credit", "Adjustment", "Tax"}


def test_the_validator_passes_a_tenant_that_has_no_invoice_yet(shop):
    acme = add_customer(shop)
    use(shop, acme, 1)
    assert validate(body(acme.request("GET", "usage?format=focus"))).failed == {"InvoiceId-C-005-C"}


def test_billed_cost_sums_to_each_documents_total(story):
    found = rows(story.finance, FOCUS)
    uninvoiced = story.acme.get("balance")["uninvoiced_micros"]
    expected = {each["number"]: each["total_micros"] for each in story.finance.list("finance/invoices")}
    assert totals(found, "BilledCost", by="InvoiceId") == {**expected, "": uninvoiced}
    assert totals(found, "EffectiveCost", by="InvoiceId") == {**expected, "": uninvoiced}
    assert {row["ChargeCategory"] for row in found} == {"Usage", "Purchase", "Credit", "Adjustment", "Tax"}
    assert total([row for row in found if row["ChargeDescription"] == "Granted credit applied"], "BilledCost") == (
        -33_333_333
    )
    assert [
        (row["InvoiceId"], row["ChargeCategory"], row["ChargePeriodStart"][:10], row["BillingPeriodStart"][:10])
        for row in found
        if row["ChargeClass"] == "Correction"
    ] == [
        ("INV-000003", "Usage", "2031-03-31", "2031-04-01"),
        ("CN-000001", "Credit", "2031-04-01", "2031-04-01"),
        ("CN-000001", "Tax", "2031-04-01", "2031-04-01"),
    ]
    for row in found:
        if row["PricingQuantity"]:
            assert Decimal(row["ListCost"]) == Decimal(row["ListUnitPrice"]) * Decimal(row["PricingQuantity"])
        assert bool(row["CommitmentDiscountStatus"]) == (
            bool(row["CommitmentDiscountId"]) and row["ChargeCategory"] == "Usage"
        )


def test_a_commitments_fee_is_a_purchase_that_is_spread_over_what_it_covered(shop):
    acme = add_customer(shop)
    commitment = commit(shop, 2, until=MARCH + timedelta(hours=10))
    job = use(shop, acme, 4, gpus=3)
    shop.pass_time(hours=8)

    def summary(query=""):
        columns = ("ChargeCategory", "CommitmentDiscountStatus", "CommitmentDiscountId", "ResourceId")
        amounts = ("PricingQuantity", "BilledCost", "EffectiveCost")
        found = rows(acme, f"export?dataset=focus{query}")
        return [(*(row[name] for name in columns), *(Decimal(row[name]) for name in amounts)) for row in found]

    of_job = [("Usage", "", "", job, 4, 4, 4), ("Usage", "Used", commitment, job, 8, 0, 4)]
    assert summary() == [
        *of_job,
        ("Purchase", "", commitment, commitment, 20, 10, 0),
        ("Usage", "Unused", commitment, commitment, 12, 0, 6),
    ]
    assert summary("&gpu_type=h100") == summary()
    assert summary(f"&member={acme.user.email}") == of_job


def test_covered_use_that_is_reported_late_does_not_count_the_fee_twice(shop):
    acme, node = add_customer(shop), shop.nodes[0]
    shop.travel_to(APRIL - timedelta(hours=3))
    commitment = commit(shop, 1, until=APRIL + timedelta(hours=1))
    job = shop.run(acme, kind="job", command=["train"])
    shop.pass_time(hours=1)
    node.silent = True
    close_march(shop, acme)
    march = rows(acme, "export?dataset=focus&month=2031-03")
    node.silent = False
    shop.pass_time(hours=1)
    node.exit(job)
    shop.travel_to(MAY)
    shop.close_month("2031-04")

    found = rows(acme, "export?dataset=focus")
    [late] = [row for row in found if row["ChargeClass"]]
    assert (late["CommitmentDiscountId"], Decimal(late["ConsumedQuantity"])) == (commitment, 2)
    assert micros(late["EffectiveCost"]) == 0
    assert total(found, "EffectiveCost") == total(found, "BilledCost") == 2 * UNIT
    assert rows(acme, "export?dataset=focus&month=2031-03") == march


def test_an_end_that_is_reported_after_the_close_is_a_negative_correction(shop):
    acme = add_customer(shop)
    shop.travel_to(APRIL - timedelta(hours=3))
    job = shop.run(acme, kind="job", command=["train"])
    close_march(shop, acme)
    shop.nodes[0].exit(job, age_ms=3_600_000)

    [row] = rows(acme, "export?dataset=focus&month=2031-04")
    assert (row["ChargeClass"], row["BilledCost"], row["PricingQuantity"]) == (
        "Correction",
        "-1.000000",
        "-1.000000000",
    )
