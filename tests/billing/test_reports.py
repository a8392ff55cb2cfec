from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from billing.models import Charge
from billing.queries import reports
from tenants.access import all_tenants
from tests.rigs.books import MAY, UNIT, add_customer, open_shop, pay, use
from tests.rigs.cloud import at_once
from tests.rigs.finance import keep_books


@pytest.fixture
def invoices(cloud):
    return keep_books(cloud)


def units(resource):
    """Its amounts that are not zero."""
    amounts = {name: micros for name, micros in resource.items() if name.endswith("_micros") and micros}
    return {name.removesuffix("_micros"): micros / UNIT for name, micros in amounts.items()}


def test_the_summary_is_what_adds_up_on_paper(cloud, invoices):
    summary = cloud.operator.get("finance/summary")
    assert {each["month"]: units(each) for each in summary["revenue"]} == {
        "2031-03": {"gross": 80 + 20 + 12 + 40, "credit_used": 30, "net": 122},
        "2031-04": {"gross": 9 + 7, "credit_used": 7, "credit_notes": 5, "net": 4},
    }
    assert units(summary["position"]) == {
        "receivable": (60 - 6 - 14) + (40 - 15),
        "unbilled": 9,
        "prepaid": 100 - 20 + 50,
        "credit": 25 - 7,
        "tax": 10 - 1,
        "fees": 1.75,
        "write_offs": 15,
        "chargeback": 12,
    }
    assert {each["book"]: units(each) for each in summary["trial_balance"] if units(each)} == {
        "bank": {"debit": 114},
        "stripe": {"debit": 48.25},
        "receivable": {"debit": 65},
        "unbilled": {"debit": 9},
        "chargeback": {"debit": 12},
        "grants": {"debit": 55},
        "fees": {"debit": 1.75},
        "write_offs": {"debit": 15},
        "funds": {"credit": 130},
        "credit": {"credit": 18},
        "tax": {"credit": 9},
        "revenue": {"credit": 163},
    }
    assert units(summary) == {"debit": 320, "credit": 320}
    assert {each["book"]: each["source_micros"] / UNIT for each in summary["tie_outs"]} == {
        "revenue": 163,
        "receivable": 65,
        "tax": 9,
        "credit": 18,
    }
    assert summary["balanced"]


def test_by_tenant(cloud, invoices):
    largest = cloud.operator.get("finance/summary")["largest_tenants"]
    assert [(each["slug"], units(each)) for each in largest] == [
        ("acme", {"gross": 89, "receivable": 40, "unbilled": 9, "tax": 9}),
        ("slow", {"gross": 40, "receivable": 25, "write_offs": 15}),
        ("beta", {"gross": 27, "prepaid": 130, "credit": 18, "fees": 1.75}),
        ("lab", {"gross": 12, "chargeback": 12}),
    ]
    acme = cloud.operator.get("finance/summary?tenant=acme")
    assert [each["net_micros"] / UNIT for each in acme["revenue"]] == [50, 4]
    assert (acme["largest_tenants"], acme["ageing"][0]["due_micros"], acme["balanced"]) == (
        largest[:1],
        40 * UNIT,
        True,
    )


def test_fewer_months_narrow_the_revenue_and_the_ranking_but_not_the_books(cloud, invoices):
    whole, april = cloud.operator.get("finance/summary"), cloud.operator.get("finance/summary?months=1")
    assert april["revenue"] == whole["revenue"][1:]
    assert [each["gross_micros"] / UNIT for each in april["largest_tenants"]] == [9, 7]
    assert (april["trial_balance"], april["balanced"]) == (whole["trial_balance"], True)


def test_an_invoice_ages_from_the_day_after_it_is_due(cloud, invoices):
    for days, from_days in [(0, None), (1, 1), (30, 1), (31, 31), (60, 31), (61, 61), (90, 61), (91, 91)]:
        cloud.travel_to(MAY + timedelta(days=days, hours=23))
        ages = [each for each in cloud.operator.get("finance/summary")["ageing"] if each["invoices"]]
        assert [(each["from_days"], each["invoices"], each["due_micros"]) for each in ages] == [
            (from_days, 2, 65 * UNIT)
        ], days
    revenue = cloud.operator.get("finance/summary")["revenue"]
    assert [each["month"] for each in revenue if not units(each)] == ["2031-05", "2031-06", "2031-07"]


def test_charges_that_differ_from_the_ledger_are_noticed(cloud, invoices):
    with all_tenants(), transaction.atomic():
        Charge.objects.filter(tenant__slug="lab").update(micros=F("micros") + 1)
        summary = cloud.operator.get("finance/summary")
        transaction.set_rollback(True)
    assert [each["book"] for each in summary["tie_outs"] if each["ledger_micros"] != each["source_micros"]] == [
        "revenue"
    ]
    assert not summary["balanced"]


def test_a_posting_in_mid_summary_does_not_unbalance_it(committing_cloud, monkeypatch):
    cloud, read_books = committing_cloud, reports._books
    open_shop(cloud)
    add_customer(cloud)

    def read_books_then_grant():
        books = read_books()
        at_once(lambda: cloud.operator.post("finance/tenants/acme/credits", amount_micros=UNIT))
        return books

    monkeypatch.setattr(reports, "_books", read_books_then_grant)
    summaries = [cloud.operator.get("finance/summary") for _ in range(2)]
    assert [(each["position"]["credit_micros"], each["balanced"]) for each in summaries] == [(0, True), (UNIT, True)]


def test_more_tenants_take_no_more_queries(shop):
    def queries_after_adding(slugs):
        for slug in slugs:
            use(shop, add_customer(shop, slug), 1)
            pay(shop, UNIT, slug)
        with CaptureQueriesContext(connection) as queries:
            shop.operator.get("finance/summary")
        return len(queries)

    assert queries_after_adding("a") == queries_after_adding("bcdefghijkl")
    assert len(shop.operator.get("finance/summary")["largest_tenants"]) == 10


def test_empty_books_balance(cloud):
    summary = cloud.operator.get("finance/summary")
    assert ([units(each) for each in summary["revenue"]], units(summary["position"])) == ([{}], {})
    assert summary["balanced"]


@pytest.mark.parametrize(("query", "status"), [("tenant=nobody", 404), ("months=0", 422), ("months=121", 422)])
def test_bad_filters_are_refused(cloud, query, status):
    assert cloud.operator.refusal("GET", f"finance/summary?{query}")["status"] == status
