"""Two closed months and a running one, with every kind of charge and document in them."""

from dataclasses import dataclass
from datetime import timedelta

from billing.models import Payment
from billing.operations.payments import book_fee
from tenants.access import all_tenants
from tests.rigs.books import APRIL, MARCH, MAY, UNIT, add_customer, open_shop, pay, use
from tests.rigs.cloud import Api

SELLER = {
    "name": "Example Compute GmbH",
    "address": "Beispielstraße 1\n10115 Berlin",
    "country": "DE",
    "tax_id": "DE123456789",
    "email": "billing@example.com",
    "bank_details": "Example Bank\nIBAN DE00 0000 0000 0000 0000 00\nBIC EXAMDEFF",
}


@dataclass
class Story:
    finance: Api
    acme: Api  # postpaid and taxed, with a discount, granted credit, commitments, a volume, late use, a credit note
    colleague: Api  # a member of acme
    zen: Api  # prepaid, under reverse charge
    lab: Api  # internal


def tell(cloud):
    node, finance = open_shop(cloud, price_micros=2_990_000), cloud.operator
    other_node = cloud.add_node(model="NVIDIA A100")
    finance.post("finance/tax-rules", country="DE", rate_percent=19)
    finance.post("finance/tax-rules", country="FR", rate_percent=20, reverse_charge=True, note="Article 196.")
    acme = add_customer(
        cloud, name="Acme AG", address="Musterweg 2\n80331 München", country="DE", tax_id="DE9", order_number="PO-7"
    )
    zen = add_customer(cloud, "zen", "prepaid", name="Zen SARL", address="3 rue Exemple", country="FR", tax_id="FR1")
    lab, colleague = add_customer(cloud, "lab", "internal"), cloud.add_member("acme", "member")
    acme.post("cost-centres", code="vision", name="Vision")
    finance.post("finance/tenants/acme/discounts", percent=10)
    finance.post("finance/tenants/acme/credits", amount_micros=33_333_333)
    with all_tenants():
        book_fee(Payment.objects.get(pk=pay(cloud, 20 * UNIT, "zen")["id"]), UNIT, key="fee")

    volume = acme.post("volumes", name="data", size_gib=77, cost_centre="vision")["id"]
    use(cloud, zen, 1.2345)
    use(cloud, lab, 2.001)
    use(cloud, acme, 0.777, name="=1+1", preemptible=True)
    on_a100 = cloud.run(acme, offer="a100")
    cloud.pass_time(milliseconds=1_234_567)
    other_node.exit(on_a100)
    for gpus, days, price in [(2, 3, 1_990_001), (1, 2, 2_100_000)]:
        term = {"gpus": gpus, "ends_at": (MARCH + timedelta(days=days)).isoformat()}
        finance.post("operator/tenants/acme/commitments", gpu_type="h100", price_micros_per_hour=price, **term)
    use(cloud, colleague, 30.003, gpus=4, cost_centre="vision", labels={"team": "Zürich"})
    use(cloud, acme, 1.5)
    acme.delete(f"volumes/{volume}")

    cloud.travel_to(APRIL - timedelta(hours=3))
    unheard = cloud.run(acme, kind="job", command=["train"])
    cloud.pass_time(hours=1)
    node.silent = True
    _close(cloud, "2031-03", APRIL)
    node.silent = False
    cloud.pass_time(hours=1)
    node.exit(unheard)
    march = acme.list("invoices")[0]
    finance.post(f"finance/invoices/{march['id']}/credit-notes", amount_micros=5 * UNIT, reason="An outage")
    pay(cloud, 100 * UNIT, invoice=march["id"])
    use(cloud, zen, 5.2)
    pay(cloud, 10 * UNIT, "zen")
    _close(cloud, "2031-04", MAY)

    cloud.run(acme, name="still running")
    cloud.pass_time(minutes=90, milliseconds=7)
    return Story(finance, acme, colleague, zen, lab)


def _close(cloud, month, when):
    cloud.travel_to(when)
    cloud.operator.patch("finance/seller", **SELLER)
    for slug in ("acme", "zen", "lab"):
        cloud.operator.request("POST", f"finance/tenants/{slug}/invoices", {"month": month})
    cloud.operator.post(f"finance/months/{month}/close")
