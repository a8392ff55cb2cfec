"""Charges, the journal and the list of documents agree with the invoices, the ledger and each other."""

from collections import Counter
from typing import get_args

import pytest

from billing.exports import files, table
from billing.models import Account
from gpuaas.protocol.exports import Dataset, Export
from tenants.access import all_tenants, only
from tenants.models import Tenant
from tests.billing.exports.reading import body, micros, parse, rows, total, totals, workbook
from tests.rigs.books import UNIT, add_customer, close_march, use


def books(journal):
    """Credits less debits."""
    sums = Counter()
    for row in journal:
        sums[row["tenant"], row["account"]] += micros(row["credit"]) - micros(row["debit"])
    return dict(sums)


def test_charges_sum_to_each_invoice_and_to_the_ledger(story):
    invoices = story.finance.list("finance/invoices?kind=invoice")
    for month in ("2031-03", "2031-04"):
        assert totals(rows(story.finance, f"finance/export?month={month}"), "cost", by="invoice") == {
            each["number"]: sum(line["use"]["exact_micros"] for line in each["lines"] if line["use"])
            for each in invoices
            if each["month"] == month
        }
    [late] = [row for row in rows(story.acme, "export?month=2031-04") if row["late_from"]]
    assert (late["day"], late["late_from"], late["unit_hours"]) == ("2031-03-31", "2031-03", "2.000000000")

    posted = [row for row in rows(story.finance, "finance/export") if row["posted"] == "true"]
    journal = [row for row in rows(story.finance, "finance/export?dataset=journal") if row["usage_id"]]
    revenue = {tenant: amount for (tenant, account), amount in books(journal).items() if account == "revenue"}
    assert totals(posted, "cost", by="tenant") == revenue


def test_filters_choose_exactly_their_rows(story):
    everything = rows(story.finance, "finance/export")
    [sample, *_] = [row for row in everything if row["cost_centre"]]
    [running, *_] = [row for row in everything if row["posted"] == "false"]
    for name, column, value in [
        ("tenant", "tenant", "zen"),
        ("member", "member", story.colleague.user.email),
        ("member", "member", running["member"]),
        ("api_key", "api_key_id", sample["api_key_id"]),
        ("gpu_type", "gpu_type", "a100"),
        ("cost_centre", "cost_centre", "vision"),
        ("workload", "workload_id", running["workload_id"]),
    ]:
        chosen = [row for row in everything if row[column] == value]
        assert 0 < len(chosen) < len(everything)
        assert rows(story.finance, f"finance/export?{name}={value}") == chosen
        whole = rows(story.finance, f"finance/export?dataset=usage&{name}={value}")
        assert total(whole, "cost") == total(chosen, "cost")
        journal = rows(story.finance, f"finance/export?dataset=journal&{name}={value}")
        booked = total([row for row in journal if row["usage_id"]], "debit")
        assert booked == total([row for row in chosen if row["posted"] == "true"], "cost")
    second = rows(story.finance, "finance/export?first_day=2031-03-02&last_day=2031-03-02")
    assert second == [row for row in everything if row["day"] == "2031-03-02"] != []
    overlapping = rows(story.acme, "export?dataset=usage&first_day=2031-03-02&last_day=2031-03-02")
    assert {row["id"] for row in overlapping} == {row["usage_id"] for row in second}


def test_the_journal_balances_entry_by_entry_and_sums_to_the_accounts(story):
    journal = rows(story.finance, "finance/export?dataset=journal")
    assert totals(journal, "debit", by="entry") == totals(journal, "credit", by="entry")
    assert all(bool(row["debit"]) != bool(row["credit"]) for row in journal)
    with all_tenants():
        assert books(journal) == {(each.tenant.slug, each.book): each.balance_micros for each in Account.objects.all()}
    assert {row["invoice"] for row in journal if row["kind"] == "credit_note"} == {"INV-000001"}

    own = rows(story.zen, "export?dataset=journal")
    assert "fees" in {row["account"] for row in journal if row["tenant"] == "zen"}
    assert own == [row for row in journal if row["tenant"] == "zen" and row["kind"] != "fee"]


def test_the_journals_totals_are_in_whole_cents_and_exact_where_money_moves(story):
    exact = books(rows(story.finance, "finance/export?dataset=journal"))
    summed = rows(story.finance, "finance/export?dataset=journal-totals")
    assert {len((row["debit"] or row["credit"]).partition(".")[2]) for row in summed} == {2}
    assert totals(summed, "debit", by="entry") == totals(summed, "credit", by="entry")
    rounded, entries = books(summed), Counter((row["tenant"], row["account"]) for row in summed)
    for (tenant, account), amount in exact.items():
        is_cash = account in ("funds", "receivable", "bank", "tax", "chargeback")
        leeway = 0 if is_cash else 5000 * (entries[tenant, account] + 2)
        assert abs(rounded.get((tenant, account), 0) - amount) <= leeway


def test_the_list_of_documents_says_what_the_api_says(story):
    listed = [*story.finance.list("finance/invoices"), *story.finance.list("finance/invoices?kind=receipt")]
    register = rows(story.finance, "finance/export?dataset=invoices")
    assert {row["number"]: (micros(row["total"]), micros(row["due"]), row["state"]) for row in register} == {
        each["number"]: (each["total_micros"], each["due_micros"], each["state"]) for each in listed
    }
    assert all(micros(row["net"]) + micros(row["tax"]) == micros(row["total"]) for row in register)
    april = rows(story.acme, "export?dataset=invoices&month=2031-04")
    assert [(row["kind"], row["tax_rate_percent"]) for row in april] == [
        ("credit_note", "19"),
        ("receipt", "0"),
        ("invoice", "19"),
    ]


def test_every_dataset_splits_by_period_and_tenant_whatever_the_page_size(story, monkeypatch):
    def lines(api, path):
        return sorted(tuple(row.values()) for row in rows(api, path))

    whole = {each: lines(story.finance, f"finance/export?dataset={each}") for each in get_args(Dataset)}
    monkeypatch.setattr(table, "PAGE", 2)
    for dataset, expected in whole.items():
        path = f"finance/export?dataset={dataset}"
        assert lines(story.finance, path) == expected != []
        assert {row.get("tenant") or row["x_Tenant"] for row in rows(story.lab, f"export?dataset={dataset}")} == {"lab"}
        assert workbook(body(story.finance.request("GET", f"{path}&format=xlsx"))).active.max_row == len(expected) + 1
        if dataset != "usage":  # a record is whole, in each period that it touches
            for periods in (
                ["month=2031-03", "month=2031-04", "month=2031-05"],
                ["last_day=2031-03-31", "first_day=2031-04-01"],
            ):
                assert sorted(line for each in periods for line in lines(story.finance, f"{path}&{each}")) == expected


def test_a_month_that_closes_during_an_export_leaves_no_invoice_half_named(shop, monkeypatch):
    acme = add_customer(shop)
    for _ in range(3):
        use(shop, acme, 1.001)
    monkeypatch.setattr(table, "PAGE", 1)
    tenant = Tenant.objects.get()
    with only(tenant):
        chunks = files.tenant_file(Export(dataset="focus"), tenant).chunks
    begun = next(chunks) + next(chunks)
    close_march(shop, acme)
    assert totals(parse(begun + b"".join(chunks)), "BilledCost", by="InvoiceId") == {"": 3_003_000}
    assert totals(rows(acme, "export?dataset=focus"), "BilledCost", by="InvoiceId") == {"INV-000001": 3 * UNIT}


def test_a_currency_with_no_decimals_has_none_where_amounts_are_payable(shop, settings):
    settings.CURRENCY = "JPY"
    acme = add_customer(shop)
    use(shop, acme, 10.4)
    close_march(shop, acme)
    assert [(row["total"], row["currency"]) for row in rows(acme, "export?dataset=invoices")] == [("10", "JPY")]
    assert {row["debit"] for row in rows(acme, "export?dataset=journal-totals")} == {"10", ""}
    assert [row["BilledCost"] for row in rows(acme, "export?dataset=focus")] == ["10.400000", "-0.400000"]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("dataset=everything", "dataset"),
        ("format=pdf", "format"),
        ("month=2031-13", "month"),
        ("month=2031-03%0d%0aSet-Cookie:x", "month"),
        ("first_day=0001-01-01", "first_day"),
        ("first_day=2031-03-02&last_day=2031-03-01", "last_day"),
        ("dataset=invoices&member=a@example.com", "member"),
        ("workload=%00", "workload"),
        ("tenant=other", "tenant"),
    ],
)
def test_a_bad_request_is_refused_before_anything_streams(acme, query, field):
    refusal = acme.refusal("GET", f"export?{query}")
    assert (refusal["status"], [each["field"] for each in refusal["errors"]]) == (422, [field])


def test_a_file_is_named_for_what_it_holds_and_is_never_cached(cloud, acme):
    response = acme.request("GET", "export?dataset=journal&format=xlsx&month=2031-03&last_day=2999-12-31")
    assert response["Content-Disposition"] == 'attachment; filename="journal-acme-2031-03-to-2999-12-31.xlsx"'
    assert (response["Cache-Control"], response["X-Content-Type-Options"]) == ("no-store", "nosniff")
    assert workbook(body(response)).active.max_row == 1
    assert cloud.operator.refusal("GET", "finance/export?tenant=nobody")["status"] == 404
    assert acme.refusal("GET", "finance/export")["status"] == 403
