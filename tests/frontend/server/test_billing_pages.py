import html
import re
from datetime import timedelta

import pytest

from gpuaas.common import hints
from tenants.access import all_tenants
from tenants.models import Tenant
from tests.rigs.books import APRIL, MARCH, UNIT, add_customer, close_march, open_shop, pay, use

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def _shop(cloud):
    open_shop(cloud)


@pytest.fixture
def read(browser_of):
    """A page's text as a reader sees it, on one line. With `part`, only from that id to the id `until`."""

    def read(api, path, part="content", until="confirm"):
        response = browser_of(api).get(f"/t/{api.slug}{path}")
        assert response.status_code == 200
        markup = re.search(f'id="{part}"[^>]*>(.*?)<[^<]* id="{until}"', response.text, re.DOTALL)[1]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())

    return read


def top_bar(read, api):
    return read(api, "/keys", "balance", "content").removesuffix(" Deploy")


def banner(read, api):
    return read(api, "/keys", "alerts", "keys").partition("API keys")[0].strip()


def test_a_prepaid_balance_is_broken_down_with_its_runway_and_forecast(cloud, read):
    acme = add_customer(cloud, mode="prepaid")
    pay(cloud, 100 * UNIT)
    expiry = (MARCH + timedelta(days=9)).isoformat()
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=20 * UNIT, memo="Trial", expires_at=expiry)
    cloud.run(acme, gpus=2)
    cloud.clock.advance(hours=3)
    page = read(acme, "/billing")
    assert "Balance $114.00 Prepaid Burn $2.00 /h Funds run out in 2 d 9 h Month so far $6.00" in page
    assert "Month's forecast $1,488.00" in page
    assert "Cash paid ahead $100.00 Granted credit It is spent first, and never refunded $14.00" in page
    assert "Trial Granted Mar 1, 2031 Mar 10, 2031 in 9 d $14.00 of $20.00" in page
    assert (top_bar(read, acme), banner(read, acme)) == ("Balance $114.00", "")


def test_a_postpaid_tenant_is_warned_by_its_limit_and_not_by_its_balance(cloud, read):
    acme = add_customer(cloud, credit_limit_micros=30 * UNIT)
    cloud.run(acme)
    cloud.pass_time(hours=2)
    assert (top_bar(read, acme), banner(read, acme)) == ("Available $28.00", "")
    assert "Available $28.00 Postpaid, with a limit of $30.00" in read(acme, "")
    cloud.pass_time(hours=8)
    assert banner(read, acme).startswith("The credit limit is reached in 20 h 0 min")
    assert "$20.00 of your credit limit is left" in read(acme, "/billing", "notices")
    cloud.pass_time(hours=20)
    assert banner(read, acme).startswith("This tenant has reached its credit limit of $30.00")


def test_an_internal_tenant_never_runs_out(cloud, read):
    acme = add_customer(cloud, mode="internal")
    cloud.run(acme)
    cloud.pass_time(hours=5)
    assert (top_bar(read, acme), banner(read, acme)) == ("To charge back $5.00", "")
    for path in ("", "/usage", "/billing"):
        assert "To charge back $5.00 Internal, with no limit" in read(acme, path)


def test_only_those_who_can_pay_are_asked_to(cloud, read):
    acme = add_customer(cloud, mode="prepaid")
    assert "Add funds" in banner(read, acme)
    assert "Tell an admin" in banner(read, cloud.add_member("acme", "member"))


def test_a_spent_budget_is_a_banner_only_if_it_is_a_hard_one(cloud, read):
    acme = add_customer(cloud)
    budget = acme.post("budgets", name="Team", amount_micros=4 * UNIT)["id"]
    cloud.run(acme)
    cloud.pass_time(hours=1)
    assert "running out" in (page := read(acme, "/billing/budgets", "budgets"))
    assert "$1.00 of $4.00 25% Alerts at 50%, 80%, 100% $3.00 left · lasts 3 h 0 min" in page
    cloud.pass_time(hours=4)
    assert "$1.00 over" in read(acme, "/billing/budgets")
    assert banner(read, acme) == ""
    acme.patch(f"budgets/{budget}", hard_stop=True)
    assert banner(read, acme).startswith("The budget “Team” is spent.")


def test_an_overdue_invoice_is_a_banner_until_it_is_paid(cloud, read):
    acme = add_customer(cloud)
    use(cloud, acme, 7)
    number = close_march(cloud, acme)["number"]
    cloud.travel_to(APRIL + timedelta(days=30))
    assert banner(read, acme) == ""
    cloud.pass_time(days=1)
    warning = f"Invoice {number} is overdue, with $7.00 to pay. New launches will be blocked after May 15, 2031."
    assert warning in banner(read, acme)
    cloud.pass_time(days=14)
    assert "New launches are blocked." in banner(read, acme)
    assert acme.refusal("POST", "workloads", {"offer": "h100"})["code"] == "invoice_overdue"
    pay(cloud, 7 * UNIT)
    assert banner(read, acme) == ""


def test_an_invoice_opens_down_to_seconds_and_shows_its_credit_notes(cloud, read, browser_of):
    cloud.operator.post("finance/tax-rules", country="DE", rate_percent=19)
    acme = add_customer(cloud, country="DE", order_number="PO-7")
    use(cloud, acme, 5, gpus=2, name="training")
    invoice = close_march(cloud, acme)
    note = cloud.operator.post(f"finance/invoices/{invoice['id']}/credit-notes", amount_micros=UNIT, reason="Outage")
    path = f"/billing/invoices/{invoice['id']}"
    page = read(acme, path)
    assert f"Invoice {invoice['number']} open $10.71 is due on May 1, 2031." in page
    assert "Order number PO-7" in page
    assert "Before tax $10.00 VAT 19% $1.90 Total $11.90 Settled since -$1.19 Amount due $10.71" in page
    assert f"{note['number']} Credit note for {invoice['number']}" in page
    assert f"It corrects {invoice['number']}" in read(acme, f"/billing/invoices/{note['id']}")
    assert "2 18,000.000 5 h 0 min $10.000000" in read(acme, f"{path}/lines/1", "entries")
    assert note["number"] not in read(acme, "/billing/invoices?unpaid=true")

    for line in ("0", "2", "01", "x"):
        assert browser_of(acme).get(f"/t/acme{path}/lines/{line}").status_code == 404
    stranger = browser_of(add_customer(cloud, "other"))
    assert {stranger.get(f"/t/other{each}").status_code for each in (path, f"{path}/lines/1")} == {404}


def test_the_ledgers_signs_sum_to_the_balance(cloud, read):
    cloud.operator.post("finance/tax-rules", country="DE", rate_percent=19)
    acme = add_customer(cloud, country="DE")
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=UNIT)
    use(cloud, acme, 3.001)
    invoice = close_march(cloud, acme)["id"]
    payment = pay(cloud, UNIT)["id"]
    cloud.operator.post(f"finance/payments/{payment}/reverse", reason="Recalled")
    cloud.operator.post(f"finance/invoices/{invoice}/credit-notes", amount_micros=UNIT, reason="Outage")
    cloud.operator.post(f"finance/invoices/{invoice}/write-offs", amount_micros=UNIT, reason="Goodwill")
    page = read(acme, "/usage/ledger", "entries")
    titles = [
        *("Credit granted", "Usage paid by granted credit", "Invoice rounded down", "Invoice issued", "Tax invoiced"),
        *("Payment by bank transfer", "Invoice paid from funds", "Bank transfer reversed", "Credit note"),
        *("Invoice's payment returned to funds", "Tax on a credit note", "Written off"),
    ]
    assert [title for title in titles if title not in page] == []
    signed = [float(amount) * (1 if sign == "+" else -1) for sign, amount in re.findall(r"([+−])\$([\d.]+)", page)]
    assert round(sum(signed) * UNIT) == acme.get("balance")["balance_micros"] == -190_000


def test_a_launch_is_offered_its_discount_the_coming_price_and_the_last_cost_centre(cloud, read, browser_of):
    acme = add_customer(cloud)
    cloud.operator.post("finance/tenants/acme/discounts", percent=25)
    cloud.operator.post("operator/offers/h100/prices", price_micros_per_hour=2 * UNIT, effective_at=APRIL.isoformat())
    acme.post("cost-centres", code="vision", name="Computer vision")
    workload = cloud.run(acme, cost_centre="vision")
    offer = read(acme, "/deploy", "offer-h100")
    assert "$0.75 /h 7 free Your discount is included. List price $1.00 The list price becomes $2.00 on Apr 1" in offer
    assert '<option value="vision" selected>' in browser_of(acme).get("/t/acme/deploy").text
    assert "All offers From Mar 1, 2031 25% off" in read(acme, "/billing")
    acme.post(f"workloads/{workload}/stop")
    cloud.settle()
    page = read(acme, f"/workloads/{workload}")
    assert "Cost centre Computer vision Price before discounts $1.00" in page
    assert "· $0.75 an hour each" in page


@pytest.mark.parametrize(
    ("role", "routes"),
    [
        ("admin", {"PATCH billing-profile", "POST budgets", "POST cost-centres"}),
        ("billing", {"PATCH billing-profile"}),
        ("member", set()),
    ],
)
def test_a_role_is_offered_only_the_writes_that_it_may_make(cloud, browser_of, role, routes):
    add_customer(cloud)
    browser = browser_of(cloud.add_member("acme", role))
    pages = browser.get("/t/acme/billing").text + browser.get("/t/acme/billing/budgets").text
    assert set(re.findall('data-api="([^"]*)"', pages)) == routes


def test_the_explorer_narrows_to_a_row_and_explains_a_period_that_it_cannot_show(cloud, read, browser_of):
    acme = add_customer(cloud)
    assert "Nothing was spent" in read(acme, "/costs")
    use(cloud, acme, 1, name="small")
    use(cloud, member := cloud.add_member("acme", "member"), 3, name="large")
    assert f"{member.user.email} 75.0% 3.00 $3.00" in read(acme, "/costs", "groups")
    link = re.search(r'<a class="plain clip" href="(\?[^"]*)"', browser_of(acme).get("/t/acme/costs").text)[1]
    assert "large 100.0% 3.00 $3.00 Total 3.00 $3.00" in read(acme, f"/costs{html.unescape(link)}", "groups")
    assert "Apr 1, 2030 to Mar 1, 2031, by UTC month $4.00" in read(acme, "/costs?period=12m")
    for page in ("/costs", "/costs/waste"):
        assert "must not begin after it ends" in read(acme, f"{page}?period=custom&starts_on=2032-01-01")
        assert "Choose a first and a last day" in read(acme, f"{page}?period=custom&starts_on=0002-01-01")


def test_a_refresh_of_the_waste_page_reuses_its_report_and_a_visit_does_not(cloud, read, browser_of):
    acme = add_customer(cloud)
    cloud.run(acme)
    cloud.pass_time(hours=2)
    assert "Allocated 2.00 GPU-h 2.00 of them unmeasured Busy – No readings yet" in read(acme, "/costs/waste")
    for key in hints.redis().scan_iter("waste:*"):
        hints.redis().persist(key)
    cloud.pass_time(hours=1)
    assert "2.00 of them" in browser_of(acme).get("/t/acme/costs/waste", headers={"HX-Request": "true"}).text
    assert "3.00 of them" in read(acme, "/costs/waste")


def test_names_stay_text(cloud, browser_of):
    acme = add_customer(cloud, name=MARKUP, address=f"{MARKUP}\n{MARKUP}", tax_id=MARKUP, order_number=MARKUP)
    with all_tenants():
        Tenant.objects.update(name=MARKUP)
    acme.post("cost-centres", code="vision", name=MARKUP)
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=9 * UNIT, memo=MARKUP)
    workload = use(cloud, acme, 2, name=MARKUP, cost_centre="vision")
    invoice = f"/billing/invoices/{close_march(cloud, acme)['id']}"
    dates = {"starts_on": "2031-03-01", "ends_on": "2031-04-30"}
    acme.post("budgets", name=MARKUP, amount_micros=UNIT, hard_stop=True, **dates)
    for path in (
        *("/billing", "/billing/budgets", invoice, f"{invoice}/lines/1", "/usage/ledger", "/deploy"),
        *(f"/workloads/{workload}", "/costs?period=90d&group_by=cost_centre", f"/costs?period=90d&workload={workload}"),
    ):
        page = browser_of(acme).get(f"/t/acme{path}").text
        assert html.escape(MARKUP) in page, path
        assert "<script>" not in page, path
