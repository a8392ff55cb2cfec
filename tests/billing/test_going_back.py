"""Money goes back the way that it came, and only if it came."""

import csv
from datetime import timedelta
from decimal import Decimal

import pytest

from tests.rigs.books import APRIL, MAY, UNIT, add_customer, close_march, pay, use


def states(api):
    return [each["state"] for each in api.list("invoices")]


def position(api):
    found = api.get("balance")
    return found["funds_micros"], found["owed_micros"]


def overbill(shop, api):
    """Invoices March for ten hours of a job. Returns the invoice, and a call that reports that it ran for one."""
    shop.travel_to(APRIL - timedelta(hours=10))
    job = shop.run(api, kind="job", command=["train"])

    def correct():
        shop.nodes[0].exit(job, age_ms=9 * 3_600_000)
        shop.travel_to(MAY)
        shop.close_month("2031-04")
        assert shop.operator.get("finance/summary")["balanced"]

    return close_march(shop, api), correct


def test_a_late_correction_is_a_credit_note_at_the_tax_rate_of_its_invoice(shop):
    shop.operator.post("finance/tax-rules", country="DE", rate_percent=10)
    acme = add_customer(shop, country="DE")
    march, correct = overbill(shop, acme)
    pay(shop, 11 * UNIT)
    shop.operator.post("finance/tax-rules", country="DE", rate_percent=50)
    correct()

    note, april, _ = documents = acme.list("invoices")
    assert [line["amount_micros"] for line in april["lines"]] == [-9 * UNIT, 9 * UNIT, 0]
    assert (note["corrects_number"], note["total_micros"]) == (march["number"], -9_900_000)
    assert position(acme) == (9_900_000, 0)
    assert sum(each["net_micros"] for each in shop.operator.get("finance/summary")["revenue"]) == UNIT
    focus = list(csv.DictReader(acme.text("usage?format=focus").splitlines()))
    for each in documents:
        billed = sum(Decimal(row["BilledCost"]) for row in focus if row["InvoiceId"] == each["number"])
        assert billed * UNIT == each["total_micros"]


@pytest.mark.parametrize("forgiven_by", ["write-offs", "credit-notes"])
def test_a_late_correction_of_what_was_forgiven_pays_nothing_out(shop, forgiven_by):
    acme = add_customer(shop)
    march, correct = overbill(shop, acme)
    shop.operator.post(f"finance/invoices/{march['id']}/{forgiven_by}", reason="Goodwill")
    correct()
    assert position(acme) == (0, 0)


def test_a_late_correction_of_a_chargeback_pays_nothing_out(shop):
    acme = add_customer(shop, mode="internal")
    _, correct = overbill(shop, acme)
    shop.operator.patch("finance/tenants/acme", mode="prepaid")
    correct()
    assert position(acme) == (0, 0)


def test_a_late_correction_returns_granted_credit_as_credit(shop):
    acme = add_customer(shop)
    shop.operator.post("finance/tenants/acme/credits", amount_micros=4 * UNIT)
    _, correct = overbill(shop, acme)
    pay(shop, 6 * UNIT)
    correct()
    assert (position(acme), acme.get("balance")["credit_micros"]) == ((6 * UNIT, 0), 3 * UNIT)


def test_paying_an_invoice_undoes_its_write_off_and_paying_on_account_does_not(shop):
    acme = add_customer(shop)
    use(shop, acme, 10)
    invoice = close_march(shop, acme)["id"]
    shop.operator.post(f"finance/invoices/{invoice}/write-offs", reason="Gone")
    pay(shop, UNIT)
    assert (states(acme), position(acme)) == (["written_off"], (UNIT, 0))
    pay(shop, 10 * UNIT, invoice=invoice)
    assert (states(acme), position(acme)) == (["paid"], (UNIT, 0))


def test_a_reversal_spares_an_invoice_that_another_payment_was_meant_for(shop):
    acme = add_customer(shop)
    use(shop, acme, 10)
    close_march(shop, acme)
    on_account = pay(shop, 10 * UNIT)
    use(shop, acme, 10)
    shop.travel_to(MAY + timedelta(days=20))
    shop.close_month("2031-04")
    pay(shop, 10 * UNIT, invoice=acme.list("invoices")[0]["id"])
    shop.operator.post(f"finance/payments/{on_account['id']}/reverse", reason="Recalled")
    assert states(acme) == ["paid", "overdue"]


def test_what_was_refunded_of_a_recalled_transfer_is_owed(shop):
    acme = add_customer(shop, mode="prepaid")
    path = f"finance/payments/{pay(shop, 100 * UNIT)['id']}"
    shop.operator.post(f"{path}/refunds", reason="Asked for", amount_micros=40 * UNIT)
    for _ in range(2):
        shop.operator.post(f"{path}/reverse", reason="Recalled")
    assert acme.get("balance")["balance_micros"] == -40 * UNIT


def test_what_a_lost_node_may_have_used_is_not_refunded(shop):
    acme = add_customer(shop, mode="prepaid")
    payment = pay(shop, 10 * UNIT)
    shop.run(acme)
    shop.nodes[0].silent = True
    shop.pass_time(hours=3)
    assert acme.get("balance")["balance_micros"] == 10 * UNIT
    refund = shop.operator.post(f"finance/payments/{payment['id']}/refunds", reason="Asked for")
    assert refund["amount_micros"] == 7 * UNIT
