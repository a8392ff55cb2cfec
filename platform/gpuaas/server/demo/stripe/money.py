"""How money moves: charges, refunds and disputes."""

from typing import Any

from gpuaas.server.demo.stripe.account import Account, Object
from gpuaas.server.demo.stripe.cards import Card
from gpuaas.server.demo.stripe.errors import ApiError

DISPUTE_FEE = 1500
_FAILURES = {
    "card_declined": ("generic_decline", "Your card was declined."),
    "authentication_required": ("authentication_required", "This transaction requires authentication."),
}


def check_amount(amount: int, currency: str) -> None:
    if amount < (30 if currency == "gbp" else 50):
        raise ApiError(400, "The amount is below the currency's minimum.", code="amount_too_small")
    if amount > 99_999_999:
        raise ApiError(400, "The amount has more than eight digits.", code="amount_too_large")


def new_intent(account: Account, amount: int, currency: str, customer: str | None, metadata: Any) -> Object:
    asked = {"amount": amount, "currency": currency, "customer": customer, "metadata": metadata or {}}
    unpaid = {"status": "requires_payment_method", "amount_received": 0, "latest_charge": None, "payment_method": None}
    return account.add("pi", "payment_intent", **asked, **unpaid, last_payment_error=None)


def confirm(account: Account, intent: Object, method: Object, *, off_session: bool) -> None:
    """Raises if the card is declined."""
    if code := _why_declined(method["number"], off_session):
        decline_code, message = _FAILURES[code]
        intent["last_payment_error"] = {"code": code, "decline_code": decline_code, "message": message}
        account.emit("payment_intent.payment_failed", intent)
        raise ApiError(402, message, "card_error", code=code, decline_code=decline_code, payment_intent=intent)
    amount = intent["amount"]
    settled = account.move(amount, intent["currency"], fee=(amount * 29 + 500) // 1000 + 30)
    charge = account.add("ch", "charge", payment_intent=intent["id"], amount=amount, balance_transaction=settled["id"])
    paid = {"status": "succeeded", "amount_received": amount, "last_payment_error": None}
    intent.update(paid, latest_charge=charge["id"], payment_method=method["id"])
    account.emit("payment_intent.succeeded", intent)
    if method["number"] == Card.DISPUTED:
        dispute(account, intent)


def refund(account: Account, intent: Object, amount: int | None = None, metadata: Any = None) -> Object:
    """Stripe keeps its fee."""
    if any(each["status"] != "won" for each in account.all("dispute", payment_intent=intent["id"])):
        raise ApiError(400, "The charge has been charged back, and cannot be refunded.", code="charge_disputed")
    earlier = account.all("refund", payment_intent=intent["id"])
    left = intent["amount_received"] - sum(each["amount"] for each in earlier if each["status"] != "failed")
    if not 0 < (amount := amount or left) <= left:
        raise ApiError(400, "The refund is greater than what is left of the charge.", param="amount")
    made = account.add(
        "re",
        "refund",
        payment_intent=intent["id"],
        amount=amount,
        currency=intent["currency"],
        metadata=metadata or {},
        status="succeeded",
        balance_transaction=account.move(-amount, intent["currency"])["id"],
    )
    account.emit("refund.created", made)
    if account.get("payment_method", intent["payment_method"])["number"] == Card.REFUND_FAILS:
        fail_refund(account, made)
    return made


def fail_refund(account: Account, failed: Object) -> None:
    returned = account.move(failed["amount"], failed["currency"])
    failed.update(status="failed", failure_reason="expired_or_canceled_card")
    failed["failure_balance_transaction"] = returned["id"]
    account.emit("refund.failed", failed)


def dispute(account: Account, intent: Object, amount: int | None = None) -> Object:
    amount = amount or intent["amount"]
    made = account.add(
        "du",
        "dispute",
        payment_intent=intent["id"],
        amount=amount,
        currency=intent["currency"],
        status="needs_response",
        reason="fraudulent",
        balance_transactions=[account.move(-amount, intent["currency"], fee=DISPUTE_FEE)],
    )
    account.emit("charge.dispute.created", made)
    account.emit("charge.dispute.funds_withdrawn", made)
    return made


def close_dispute(account: Account, closed: Object, *, won: bool, fee_returned: int = 0) -> None:
    closed["status"] = "won" if won else "lost"
    account.emit("charge.dispute.closed", closed)
    if won:
        closed["balance_transactions"].append(account.move(closed["amount"], closed["currency"], fee=-fee_returned))
        account.emit("charge.dispute.funds_reinstated", closed)


def _why_declined(number: str, off_session: bool) -> str | None:
    if number == Card.DECLINED or (off_session and number == Card.DECLINED_LATER):
        return "card_declined"
    return "authentication_required" if off_session and number == Card.AUTHENTICATES else None
