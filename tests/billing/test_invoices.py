from datetime import timedelta

import pytest
from django.core import mail
from django.db import IntegrityError, transaction

from billing.models import Document
from billing.queries import drafts
from billing.tasks import close_months, remind
from gpuaas.common.tasks import send_mail
from tenants.access import all_tenants
from tests.rigs.books import APRIL, MAY, UNIT, add_customer, close_march, lines, open_shop, pay, use
from tests.rigs.cloud import at_once


def test_an_invoice_is_its_draft_and_its_lines_open_down_to_milliseconds(shop):
    shop.operator.post("finance/tax-rules", country="de", rate_percent=19)
    shop.operator.patch("finance/seller", name="Example Compute Ltd", address="1 Example Road", bank_details="IBAN X")
    acme = add_customer(shop, country="DE")
    acme.patch("billing-profile", name="Acme GmbH", order_number="PO-7")
    shop.operator.post("finance/tenants/acme/credits", amount_micros=UNIT)
    jobs = [use(shop, acme, 1.004, gpus=2), use(shop, acme, 3)]
    [draft] = shop.operator.list("finance/months/2031-03/drafts")

    invoice = close_march(shop, acme)
    assert draft.items() <= invoice.items()
    assert lines(invoice) == [("h100, on demand", 5_010_000), ("Granted credit applied", -UNIT), ("VAT 19%", 760_000)]
    assert (invoice["total_micros"], invoice["due_micros"], invoice["rounding_micros"]) == (4_770_000, 4_770_000, 2000)
    assert (invoice["number"], invoice["state"], invoice["due_on"]) == ("INV-000001", "open", "2031-05-01")
    assert (invoice["buyer"]["name"], invoice["order_number"], invoice["bank_details"]) == (
        "Acme GmbH",
        "PO-7",
        "IBAN X",
    )
    entries = acme.list(f"invoices/{invoice['id']}/lines/1")
    assert [(each["workload_id"], each["elapsed_ms"], each["exact_micros"]) for each in entries] == [
        (jobs[0], 3_614_400, 2_008_000),
        (jobs[1], 10_800_000, 3 * UNIT),
    ]
    assert acme.refusal("GET", f"invoices/{invoice['id']}/lines/2")["status"] == 404
    assert acme.get("balance")["balance_micros"] == -4_770_000


def test_a_run_across_a_months_end_is_split_at_midnight(shop):
    acme = add_customer(shop)
    shop.travel_to(APRIL - timedelta(hours=2))
    job = shop.run(acme, kind="job", command=["train"])
    shop.travel_to(APRIL + timedelta(seconds=36))
    assert close_march(shop, acme)["total_micros"] == 2 * UNIT
    shop.pass_time(seconds=3 * 3600 - 36)
    shop.nodes[0].exit(job)
    shop.travel_to(MAY)
    shop.close_month("2031-04")
    assert [each["total_micros"] for each in acme.list("invoices")] == [3 * UNIT, 2 * UNIT]


def test_use_that_is_reported_after_the_close_is_late_on_the_next_invoice(shop):
    acme, node = add_customer(shop), shop.nodes[0]
    shop.travel_to(APRIL - timedelta(hours=3))
    job = shop.run(acme, kind="job", command=["train"])
    shop.pass_time(hours=1)
    node.silent = True
    march = close_march(shop, acme)
    node.silent = False
    shop.pass_time(hours=1)
    node.exit(job)
    shop.travel_to(MAY)
    shop.close_month("2031-04")
    april, march_again = acme.list("invoices")
    assert (march_again["lines"], march["total_micros"]) == (march["lines"], UNIT)
    assert lines(april) == [("h100, on demand", UNIT), ("h100, on demand (late, for March 2031)", 2 * UNIT)]
    assert [each["elapsed_ms"] for each in acme.list(f"invoices/{april['id']}/lines/2")] == [7_200_000]


def test_a_month_closes_only_when_it_has_ended_and_the_seller_is_known(shop):
    acme = add_customer(shop)
    use(shop, acme, 1)
    assert shop.operator.refusal("POST", "finance/months/2031-03/close")["code"] == "month_not_ended"
    shop.travel_to(MAY)
    assert shop.operator.refusal("POST", "finance/months/2031-03/close")["code"] == "no_seller"
    assert "a month" in shop.operator.refusal("POST", "finance/months/2031-13/close")["detail"]
    shop.close_month("2031-04")
    shop.close_month("2031-03")
    assert [each["month"] for each in acme.list("invoices")] == ["2031-03"]
    assert shop.operator.refusal("POST", "finance/tenants/acme/invoices", {"month": "2031-04"})["status"] == 409


def test_a_tenant_that_cannot_be_invoiced_holds_up_no_other(shop, monkeypatch):
    first, second = add_customer(shop, "first"), add_customer(shop, "second")
    use(shop, first, 1)
    use(shop, second, 1)
    shop.travel_to(APRIL)
    draft_invoice = drafts.draft_invoice
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "draft_invoice", lambda c, m: 1 / 0 if c.tenant.slug == "first" else draft_invoice(c, m))
        with pytest.raises(ExceptionGroup):
            shop.close_month("2031-03")
    assert (len(first.list("invoices")), len(second.list("invoices"))) == (0, 1)
    assert close_march(shop, first)["number"] == "INV-000002"


def test_closers_at_once_number_without_gaps_and_invoice_nobody_twice(committing_cloud):
    cloud = committing_cloud
    open_shop(cloud)
    slugs = [f"t{number}" for number in range(5)]
    for slug in slugs:
        use(cloud, add_customer(cloud, slug), 1)
    cloud.travel_to(APRIL)
    cloud.operator.patch("finance/seller", name="Example Compute Ltd", address="1 Example Road")
    cloud.operator.post("finance/months/2031-03/close")

    def one(slug):
        return lambda: cloud.operator.post(f"finance/tenants/{slug}/invoices", month="2031-03")

    at_once(close_months, close_months, *map(one, reversed(slugs)))
    issued = cloud.operator.list("finance/invoices")
    assert sorted(each["number"] for each in issued) == [f"INV-00000{number}" for number in range(1, 6)]
    assert sorted(each["tenant"] for each in issued) == slugs


@pytest.mark.parametrize("change", [lambda rows: rows.update(total_micros=1), lambda rows: rows._raw_delete("default")])
def test_an_issued_invoice_never_changes(shop, change):
    acme = add_customer(shop)
    use(shop, acme, 1)
    invoice = close_march(shop, acme)
    acme.patch("billing-profile", name="Renamed")
    with all_tenants(), pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        change(Document.objects.all())
    assert acme.get(f"invoices/{invoice['id']}") == invoice


@pytest.mark.parametrize(
    ("terms", "tax_micros", "note"),
    [
        ({"country": "FR"}, 2 * UNIT, ""),
        ({"country": "FR", "tax_id": "FR123"}, 0, "Reverse charge: the customer accounts for the VAT. Article 196"),
        ({"country": "US", "tax_id": "12-3"}, 890_000, ""),
        ({"country": "JP"}, 0, ""),
        ({"country": "FR", "mode": "internal"}, 0, ""),
    ],
)
def test_tax_follows_the_country_and_the_tax_id(shop, terms, tax_micros, note):
    shop.operator.post("finance/tax-rules", country="FR", rate_percent=20, reverse_charge=True, note="Article 196")
    shop.operator.post("finance/tax-rules", country="US", name="Sales tax", rate_percent=8.875)
    acme = add_customer(shop, **terms)
    use(shop, acme, 10)
    invoice = close_march(shop, acme)
    assert (invoice["tax_micros"], invoice["note"]) == (tax_micros, note)


def test_only_finance_moves_a_tenant_that_has_use_to_another_country(shop):
    acme = add_customer(shop, country="FR")
    acme.patch("billing-profile", country="DE")
    use(shop, acme, 1)
    for country in (None, "US"):
        assert "Ask the operator" in acme.refusal("PATCH", "billing-profile", {"country": country})["detail"]
    acme.patch("billing-profile", country="DE", name="Acme GmbH")
    assert shop.operator.patch("finance/tenants/acme", country="US")["profile"]["country"] == "US"


def test_a_prepaid_tenant_is_taxed_once_and_the_close_does_not_move_its_balance(shop):
    shop.operator.post("finance/tax-rules", country="DE", rate_percent=19)
    acme = add_customer(shop, mode="prepaid", country="DE")
    pay(shop, 100 * UNIT)
    use(shop, acme, 10)
    assert acme.get("balance")["balance_micros"] == 88_100_000
    invoice, [receipt] = close_march(shop, acme), acme.list("receipts")
    assert (receipt["number"], receipt["total_micros"], receipt["tax_micros"]) == ("RCT-000001", 100 * UNIT, 0)
    assert (invoice["state"], invoice["prepaid_micros"]) == ("paid", 11_900_000)
    assert acme.get("balance")["balance_micros"] == 88_100_000


def test_an_internal_tenant_needs_no_funds_and_is_charged_back(shop):
    acme = add_customer(shop, mode="internal")
    use(shop, acme, 3)
    assert acme.get("balance")["spendable_micros"] is None
    statement = close_march(shop, acme)
    assert [statement[name] for name in ("number", "state", "due_micros")] == ["CB-000001", "charged_back", 0]
    assert acme.get("balance")["balance_micros"] == 0


def test_a_currency_without_decimals_is_invoiced_in_whole_units(shop, settings):
    settings.CURRENCY = "JPY"
    shop.operator.post("finance/tax-rules", country="JP", name="Consumption tax", rate_percent=10)
    shop.operator.patch("operator/offers/h100", price_micros_per_hour=449_300_000)
    acme = add_customer(shop, country="JP")
    use(shop, acme, 1.5)
    invoice = close_march(shop, acme)
    assert lines(invoice) == [("h100, on demand", 674 * UNIT), ("Consumption tax 10%", 67 * UNIT)]
    problem = shop.operator.refusal(
        "POST", "finance/tenants/acme/payments", {"amount_micros": 10_000, "reference": "r"}
    )
    assert "¥1" in problem["detail"]


def test_credit_notes_return_exactly_the_invoice_and_no_more(shop):
    shop.operator.post("finance/tax-rules", country="DE", rate_percent=19)
    acme = add_customer(shop, country="DE")
    use(shop, acme, 0.09)
    path = f"finance/invoices/{close_march(shop, acme)['id']}"
    pay(shop, 50_000)
    shop.operator.post(f"{path}/write-offs", reason="Too small to chase")
    shop.operator.post("finance/tax-rules", country="DE", rate_percent=50)
    too_much = shop.operator.refusal("POST", f"{path}/credit-notes", {"amount_micros": 100_000, "reason": "Outage"})
    assert "Only $0.09" in too_much["detail"]
    notes = [shop.operator.post(f"{path}/credit-notes", amount_micros=30_000, reason="Outage") for _ in range(3)]
    assert [(each["number"], each["total_micros"]) for each in notes] == [
        ("CN-000001", -40_000),
        ("CN-000002", -30_000),
        ("CN-000003", -40_000),
    ]
    assert (shop.operator.get(path)["state"], acme.get("balance")["funds_micros"]) == ("credited", 50_000)
    assert shop.operator.refusal("POST", f"{path}/credit-notes", {"reason": "Again"})["status"] == 409


def test_part_payments_a_reversal_and_a_write_off(shop):
    acme = add_customer(shop)
    use(shop, acme, 10)
    invoice_id = close_march(shop, acme)["id"]

    def standing():
        invoice = acme.get(f"invoices/{invoice_id}")
        return invoice["state"], invoice["due_micros"] // UNIT, acme.get("balance")["funds_micros"] // UNIT

    pay(shop, 4 * UNIT, invoice=invoice_id)
    assert standing() == ("open", 6, 0)
    mistake = pay(shop, 60 * UNIT)
    assert standing() == ("paid", 0, 54)
    again = {"amount_micros": UNIT, "reference": mistake["reference"]}
    assert shop.operator.refusal("POST", "finance/tenants/acme/payments", again)["code"] == "already_exists"
    for _ in range(2):
        shop.operator.post(f"finance/payments/{mistake['id']}/reverse", reason="Another tenant's")
    assert standing() == ("open", 6, 0)
    shop.operator.post(f"finance/invoices/{invoice_id}/write-offs", reason="Insolvent")
    assert standing() == ("written_off", 0, 0)


def test_an_overdue_invoice_is_reminded_and_then_blocks_launches_but_stops_nothing(shop, settings):
    settings.MAIL_ENABLED = True
    acme = add_customer(shop, email="accounts@acme.example.com")
    acme.patch("email-topics", topics=[])
    use(shop, acme, 10)
    close_march(shop, acme)
    shop.travel_to(MAY + timedelta(days=1))
    remind()
    remind()
    send_mail()
    assert sorted(each.to[0] for each in mail.outbox) == ["accounts@acme.example.com", acme.user.email]
    assert "will be blocked after 2031-05-15" in mail.outbox[0].body
    running = shop.run(acme)
    shop.pass_time(days=14)
    remind()
    assert "are blocked" in acme.list("notices")[0]["text"]
    assert (acme.refusal("POST", "workloads", {})["code"], acme.state(running)) == ("invoice_overdue", "running")
    pay(shop, 10 * UNIT)
    assert acme.state(acme.launch()) == "queued"
