from playwright.sync_api import expect

from tests.frontend.browser.steps import expect_toast, press, submit
from tests.rigs.browser import visit, wait_until_ready

PAGE = "/t/research/billing/payments"


def add_funds(page, amount):
    page.locator("#add-funds [name=amount_micros]").fill(amount)
    press(page, "Add funds")


def check_out(page, card, verb):
    expect(page.locator("aside")).to_contain_text("Simulated checkout")
    page.get_by_label(f"ending in {card}").check()
    press(page, verb)


def expect_outcome(page, text):
    expect(page.locator("#outcome")).to_contain_text(text)
    wait_until_ready(page)


def test_a_top_up_saves_the_card_which_then_pays_and_recharges_until_it_is_removed(page, api):
    visit(page, PAGE)
    add_funds(page, "0.10")
    expect(page.locator("#add-funds")).to_contain_text("A card payment must be from $0.50")

    page.get_by_label("Save the card for later").check()
    add_funds(page, "41.25")
    check_out(page, "0002", "Pay $41.25")
    expect(page.get_by_role("alert")).to_have_text("Your card was declined.")
    check_out(page, "4242", "Pay $41.25")
    expect_outcome(page, "Your payment of $41.25 has arrived.")
    receipt = page.locator("#history tr", has_text="$41.25").get_by_role("link").get_attribute("href")
    assert page.request.get(receipt).body().startswith(b"%PDF")

    add_funds(page, "7.75")
    expect_outcome(page, "Your payment of $7.75 has arrived.")

    press(page, "Set up")
    page.get_by_label("I allow these charges").check()
    submit(page, "Switch on", threshold_micros="90000000", amount_micros="12.5", monthly_cap_micros="100")
    expect(page.locator("#auto-recharge")).to_contain_text("$12.50 of $100.00")
    expect(page.locator("#history")).to_contain_text("Visa ending in 4242, auto-recharge")

    press(page, "Remove")
    submit(page, "Remove")
    expect(page.locator("#auto-recharge .pill")).to_have_text("off")
    assert api.get("wallet").json()["saved_card"] is None


def test_finance_refunds_a_part_of_a_payment(page, api):
    visit(page, PAGE)
    add_funds(page, "9000.33")
    check_out(page, "4242", "Pay $9,000.33")
    expect_outcome(page, "has arrived")

    visit(page, "/finance/payments")
    row = page.locator("tr", has_text="$9,000.33")
    press(row, "Refund")
    submit(page, "Refund", amount_micros="10", reason="Not needed")
    expect_toast(page, "The refund is booked.")
    expect(row).to_contain_text("$10.00 returned")
    assert api.get("refunds").json()["results"][0]["state"] == "succeeded"
