from django.test import Client

from tests.rigs.stripe_books import USD, open_invoice

PAGE = "/t/acme/billing/payments"


def browser_of(api):
    client = Client()
    client.force_login(api.user)
    return client


def test_with_no_stripe_the_page_explains_bank_transfer(install, payer):
    install.operator.patch("finance/seller", bank_details="IBAN DE02 1203 0000 0000 2020 51")
    page = browser_of(payer).get(PAGE).text
    assert "by bank transfer instead" in page
    assert "IBAN DE02 1203" in page
    assert "POST top-ups" not in page


def test_a_viewer_sees_payments_and_is_led_to_no_checkout(stripe, install, payer):
    stripe.top_up(payer, 20 * USD, save_card=True)
    attempt = payer.post("saved-card")
    viewer, path = browser_of(install.add_member("acme", "viewer")), f"{PAGE}/{attempt['id']}"
    page = viewer.get(PAGE).text
    assert "RCT-000001" in page
    assert not [route for route in ("top-ups", "saved-card", "auto-recharge") if f"POST {route}" in page]
    assert viewer.get(path).status_code == 403
    assert browser_of(payer).get(path)["Location"] == attempt["checkout_url"]


def test_an_open_invoice_offers_a_card_only_where_cards_are_taken(settings, stripe, install, payer):
    invoice = open_invoice(install, payer, hours=10)
    client, path = browser_of(payer), f"/t/acme/billing/invoices/{invoice['id']}"
    assert f"POST invoices/{invoice['id']}/card-payments" in client.get(path).text
    settings.STRIPE_SECRET_KEY = ""
    assert "Pay by card" not in client.get(path).text
