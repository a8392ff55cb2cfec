"""The routes of Stripe's API that gpuaas uses."""

import copy
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from gpuaas.server.demo.stripe import checkout, money, parameters
from gpuaas.server.demo.stripe.account import Account, Object
from gpuaas.server.demo.stripe.errors import ApiError

Reply = tuple[int, Object]
_KEY_KEPT_S = 24 * 3600


def answer(account: Account, line: str, form: str, idempotency_key: str | None) -> Reply:
    """`line` is a method and a path. A key replays its first result, unless that refused the request as invalid."""
    request, replies = f"{line}?{form}", account.state["replies"]
    first = replies.get(idempotency_key)
    if first and account.now_s() - first["at_s"] < _KEY_KEPT_S:
        if first["request"] != request:
            return 400, ApiError(400, "This key was used with other parameters.", "idempotency_error").body
        return first["status"], first["body"]
    try:
        status, body = 200, _route(account, line, form)
    except ApiError as error:
        status, body = error.status, copy.deepcopy(error.body)
    if idempotency_key and status in (200, 402):
        replies[idempotency_key] = {"request": request, "at_s": account.now_s(), "status": status, "body": body}
    return status, body


def _route(account: Account, line: str, form: str) -> Object:
    checkout.expire_old(account)
    for pattern, (declared_as, act) in _ROUTES.items():
        if match := re.fullmatch(pattern.replace("{id}", r"(\w+)"), line):
            params = parameters.parse(form, declared_as)
            result = copy.deepcopy(act(account, params, *match.groups()))
            for path in params.get("expand", []):
                _expand(account, result, path.split("."))
            return result
    raise ApiError(404, f"Unrecognized request URL ({line})")


def _expand(account: Account, within: Any, path: list[str]) -> None:
    step, *rest = path
    if isinstance(within.get(step), str):
        within[step] = copy.deepcopy(account.state["objects"][within[step]])
    if rest and (found := within.get(step)):
        for each in found if isinstance(found, list) else [found]:
            _expand(account, each, rest)


def _retrieve(kind: str, account: Account, params: Object, object_id: str) -> Object:
    return account.get(kind, object_id)


def _list(kind: str, account: Account, params: Object) -> Object:
    """Newest first."""
    owners = {name: params[name] for name in ("customer", "payment_intent") if name in params}
    for name, owner in owners.items():
        account.get(name, owner, name)
    since, types = params.get("created", {}).get("gte", 0), params.get("types")
    found = [each for each in account.all(kind, **owners)[::-1] if each["created"] >= since]
    found = [each for each in found if types is None or each["type"] in types]
    if "starting_after" in params:
        found = found[[each["id"] for each in found].index(params["starting_after"]) + 1 :]
    limit = params.get("limit", 10)
    return {"object": "list", "url": f"/v1/{kind}s", "data": found[:limit], "has_more": len(found) > limit}


def _create_customer(account: Account, params: Object) -> Object:
    return account.add("cus", "customer", **params)


def _charge(account: Account, params: Object) -> Object:
    money.check_amount(params["amount"], params["currency"])
    customer = account.get("customer", params["customer"], "customer")["id"]
    method = account.get("payment_method", params["payment_method"], "payment_method")
    if method["customer"] != customer:
        raise ApiError(400, "The PaymentMethod is not attached to this Customer.", param="payment_method")
    intent = money.new_intent(account, params["amount"], params["currency"], customer, params.get("metadata"))
    if params.get("confirm"):
        money.confirm(account, intent, method, off_session=bool(params.get("off_session")))
    return intent


def _detach(account: Account, params: Object, method_id: str) -> Object:
    method = account.get("payment_method", method_id)
    if method["customer"] is None:
        raise ApiError(400, "The payment method is not attached to a customer.")
    method["customer"] = None
    account.emit("payment_method.detached", method)
    return method


def _refund(account: Account, params: Object) -> Object:
    intent = account.get("payment_intent", params["payment_intent"], "payment_intent")
    return money.refund(account, intent, params.get("amount"), params.get("metadata"))


_ROUTES: dict[str, tuple[str, Callable[..., Object]]] = {
    "POST /v1/customers": ("CustomerCreateParams", _create_customer),
    "POST /v1/checkout/sessions": ("checkout.SessionCreateParams", checkout.create),
    "GET /v1/checkout/sessions/{id}": ("checkout.SessionRetrieveParams", partial(_retrieve, "checkout.session")),
    "POST /v1/payment_intents": ("PaymentIntentCreateParams", _charge),
    "GET /v1/payment_intents": ("PaymentIntentListParams", partial(_list, "payment_intent")),
    "GET /v1/payment_intents/{id}": ("PaymentIntentRetrieveParams", partial(_retrieve, "payment_intent")),
    "GET /v1/payment_methods/{id}": ("PaymentMethodRetrieveParams", partial(_retrieve, "payment_method")),
    "POST /v1/payment_methods/{id}/detach": ("PaymentMethodDetachParams", _detach),
    "POST /v1/refunds": ("RefundCreateParams", _refund),
    "GET /v1/refunds": ("RefundListParams", partial(_list, "refund")),
    "GET /v1/disputes": ("DisputeListParams", partial(_list, "dispute")),
    "GET /v1/events": ("EventListParams", partial(_list, "event")),
}
