import pytest

from tests.rigs.stripe import post_webhook
from tests.rigs.stripe_books import USD, funds

RECHARGE = {"threshold_micros": 0, "amount_micros": USD, "monthly_cap_micros": USD, "consent": True}
WRITES = {"top-ups": {"amount_micros": 20 * USD}, "saved-card": {}, "auto-recharge": RECHARGE}


@pytest.mark.parametrize(
    ("setting", "value", "why"),
    [("STRIPE_SECRET_KEY", "", "not connected Stripe"), ("CURRENCY", "ISK", "bills in ISK")],
)
def test_card_routes_say_why_not_and_nothing_contacts_stripe(settings, stripe, payer, setting, value, why):
    setattr(settings, setting, value)
    for path, body in WRITES.items():
        problem = payer.refusal("POST", path, body)
        assert (problem["status"], problem["code"], why in problem["detail"]) == (409, "cards_unavailable", True)
    stripe.wait(hours=1)
    assert not payer.get("wallet")["accepts_cards"]
    assert not stripe.calls


def test_there_is_no_webhook_without_its_secret(db):
    assert post_webhook(b"{}", "t=1,v1=0").status_code == 404


def test_an_internal_tenant_pays_nothing(stripe, install, payer):
    install.operator.patch("finance/tenants/acme", mode="internal")
    assert "charged back" in payer.refusal("POST", "top-ups", WRITES["top-ups"])["detail"]


def test_a_bank_transfer_is_refunded_with_no_stripe(install, payer):
    payment = install.operator.post("finance/tenants/acme/payments", amount_micros=50 * USD, reference="Line 7")
    refund = install.operator.post(f"finance/payments/{payment['id']}/refunds", amount_micros=20 * USD, reason="Sent")
    assert (refund["state"], funds(payer)) == ("succeeded", 30 * USD)
    assert payer.list("refunds") == [refund]
