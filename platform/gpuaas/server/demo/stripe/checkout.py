"""Checkout Sessions: made through the API, and completed by a payer."""

from gpuaas.server.demo.stripe import money
from gpuaas.server.demo.stripe.account import Account, Object
from gpuaas.server.demo.stripe.cards import Card
from gpuaas.server.demo.stripe.errors import ApiError

_OPEN_FOR_S = 24 * 3600


def create(account: Account, params: Object) -> Object:
    if "customer" in params:
        account.get("customer", params["customer"], "customer")
    total, currency, name = None, None, "Save a card"
    if params["mode"] == "payment":
        (item,) = params["line_items"]
        price = item["price_data"]
        total, currency = price["unit_amount"] * item["quantity"], price["currency"]
        name = price["product_data"]["name"]
        money.check_amount(total, currency)
    session = account.add("cs", "checkout.session", customer=None, metadata={}, payment_intent=None, setup_intent=None)
    session.update(params, status="open", payment_status="unpaid", amount_total=total, currency=currency, name=name)
    session["url"] = f"{account.url}/checkout/{session['id']}"
    return session


def complete(account: Account, session: Object, card: Card) -> None:
    """Raises if the card is declined, which leaves the session open."""
    if session["status"] != "open":
        raise ApiError(400, f"This page is {session['status']}.")
    details = {"brand": "visa", "last4": card[-4:], "exp_month": 12, "exp_year": 2034}
    method = account.add("pm", "payment_method", customer=None, card=details, number=card.value)
    if session["mode"] == "payment":
        _pay(account, session, method)
    elif card == Card.DECLINED:
        raise ApiError(402, "Your card was declined.", "card_error")
    else:
        method["customer"] = session["customer"]
        setup = account.add("seti", "setup_intent", status="succeeded", payment_method=method["id"])
        session.update(setup_intent=setup["id"], payment_status="no_payment_required")
    session.update(status="complete", url=None)
    account.emit("checkout.session.completed", session)


def expire_old(account: Account) -> None:
    for session in account.all("checkout.session", status="open"):
        if account.now_s() >= session["created"] + _OPEN_FOR_S:
            session.update(status="expired", url=None)
            account.emit("checkout.session.expired", session)


def _pay(account: Account, session: Object, method: Object) -> None:
    wanted = session.get("payment_intent_data", {})
    if session["payment_intent"] is None:
        asked = (session["amount_total"], session["currency"], session["customer"], wanted.get("metadata"))
        session["payment_intent"] = money.new_intent(account, *asked)["id"]
    money.confirm(account, account.get("payment_intent", session["payment_intent"]), method, off_session=False)
    session["payment_status"] = "paid"
    if wanted.get("setup_future_usage"):
        method["customer"] = session["customer"]
