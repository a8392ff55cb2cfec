import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.frontend.browser.steps import expect_state, expect_toast, press, submit
from tests.rigs.browser import visit, wait_until_ready

MARKUP = "<script>alert(1)</script>"
_numbers = count(1)


@pytest.fixture
def slug(page, operator_api):
    """Of a new tenant of the visitor's, with no funds, whose workloads are stopped afterwards."""
    name = f"ledger-{next(_numbers)}"
    visit(page, "/tenants/new")
    page.get_by_label("Name").fill(name)
    press(page, "Create tenant")
    expect(page.locator("#alerts")).to_contain_text("has no funds")
    operator_api.patch(f"operator/tenants/{name}/quota", json={"limit_gpus": 1}).raise_for_status()
    yield name
    for each in operator_api.get("operator/workloads", params={"active": True, "limit": 500}).json()["results"]:
        if each["tenant"] == name:
            operator_api.post(f"operator/workloads/{each['id']}/stop", json={"reason": "The test is over."})


def follow(page, name):
    with page.expect_navigation():
        page.locator("main").get_by_role("link", name=name).first.press("Enter")
    wait_until_ready(page)


def test_the_billing_page_follows_new_terms_and_saves_details(page, slug, operator_api):
    visit(page, f"/t/{slug}/billing")
    press(page, "Edit")
    page.get_by_label("Legal name").fill(MARKUP)
    operator_api.patch(f"finance/tenants/{slug}", json={"mode": "postpaid", "credit_limit_micros": 250_000_000})
    expect(page.locator("#balance")).to_have_text("Available$250.00")
    expect(page.locator("#alerts")).to_be_hidden()

    submit(page, "Save", country="d1", order_number="PO-7")
    expect(page.locator("dialog[open]")).to_contain_text("Must be two letters")
    submit(page, "Save", country="de")
    expect(page.locator("#details dd")).to_have_text([MARKUP, "–", "DE", "–", "–", "PO-7"])
    press(page, "Edit")
    submit(page, "Save", order_number="")
    expect(page.locator("#details dd")).to_have_text([MARKUP, "–", "DE", "–", "–", "–"])


def test_a_launch_is_booked_to_a_cost_centre_whose_budget_then_stops_it(page, slug, operator_api):
    operator_api.patch(f"finance/tenants/{slug}", json={"mode": "internal"}).raise_for_status()
    visit(page, f"/t/{slug}/billing/budgets")
    press(page, "Add a cost centre")
    submit(page, "Add cost centre", name=MARKUP, code="vision")
    press(page, "Require one")
    expect(page.locator("#cost-centres")).to_contain_text("Every launch must name one.")
    press(page, "New budget")
    page.locator("dialog[open] [name=cost_centre]").select_option("vision")
    page.get_by_label("Hard stop").check()
    submit(page, "Create budget", name="Vision", amount_micros="50", alert_percents="25%, 75")
    expect(page.locator(".budget")).to_contain_text(re.compile(r"\$0.00 of \$50.00.*Alerts at 25%, 75%", re.DOTALL))

    visit(page, f"/t/{slug}/deploy")
    expect(page.locator(".order")).to_contain_text("Choose a cost centre")
    page.get_by_label("Cost centre").select_option("vision")
    expect(page.locator("[data-slot=total]")).to_contain_text("$")
    press(page, "Launch")
    expect_state(page, "running")
    expect(page.locator("#details")).to_contain_text(f"Cost centre{MARKUP}")

    visit(page, f"/t/{slug}/billing/budgets")
    press(page, "Edit Vision")
    submit(page, "Save", amount_micros="0.000001")
    expect(page.locator("#alerts")).to_contain_text("The budget “Vision” is spent.")
    visit(page, f"/t/{slug}/workloads")
    expect(page.locator("#workloads .pill")).to_have_text("stopped")
    follow(page, "See budgets")
    press(page, "Delete Vision")
    submit(page, "Delete")
    expect_toast(page, "The budget is deleted.")
    expect(page.locator("#alerts")).to_be_hidden()


def test_an_invoice_opens_down_to_a_workload_from_the_keyboard(page, api):
    invoice = next(each for each in api.get("invoices").json()["results"] if each["kind"] == "invoice")
    entry = api.get(f"invoices/{invoice['id']}/lines/1").json()["results"][0]
    visit(page, "/t/research/billing")
    follow(page, "Invoices")
    follow(page, invoice["number"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download PDF").press("Enter")
    assert download.value.path().read_bytes().startswith(b"%PDF")
    follow(page, invoice["lines"][0]["description"])
    expect(page.locator(f"#{entry['usage_id']}")).to_contain_text(f"{entry['elapsed_ms'] / 1000:,.3f}")
    follow(page, entry["workload_name"])
    assert page.url.endswith(entry["workload_id"])


def test_the_explorer_regroups_and_narrows_and_the_waste_report_takes_dates(page):
    visit(page, "/t/research/costs?period=90d")
    page.get_by_label("Group by").select_option("cost_centre")
    expect(page.locator("#groups th").first).to_have_text("Cost centre")
    page.locator(".plot li:has(rect)").first.hover()
    expect(page.locator(".tip:visible")).to_contain_text("$")
    dearest = page.locator("#groups a").first.inner_text()
    follow(page, dearest)
    expect(page.locator("#groups th").first).to_have_text("Workload")
    expect(page.locator(".filters [name=cost_centre] :checked")).to_have_text(dearest)

    follow(page, "Waste")
    expect(page.locator("#members")).to_contain_text("Simulated")
    expect(page.get_by_label("First day")).to_be_hidden()
    page.get_by_label("Period").select_option("custom")
    page.get_by_label("Last day").fill("2020-01-31")
    expect(page.locator("#waste")).to_contain_text("must not begin after it ends")
    page.get_by_label("First day").fill("2020-01-01")
    expect(page.locator("#waste")).to_contain_text("Nothing ran from Jan 1, 2020 to Jan 31, 2020")
