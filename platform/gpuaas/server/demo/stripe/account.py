"""What one Stripe account holds."""

import copy
import secrets
import time
from collections.abc import Callable
from typing import Any

from gpuaas.server.demo.stripe.errors import ApiError

Object = dict[str, Any]


class Account:
    """All of its state is JSON. Objects name each other by id, and are in order of age."""

    def __init__(self, state: Object | None = None, now_s: Callable[[], float] = time.time) -> None:
        self.state: Object = state or {"objects": {}, "replies": {}, "undelivered": []}
        self.now_s = now_s
        self.url = ""
        self.settlement: tuple[str, float] | None = None  # a currency and a rate, if not that of each charge

    def add(self, prefix: str, kind: str, **fields: Any) -> Object:
        made = {"id": f"{prefix}_{secrets.token_hex(12)}", "object": kind, "created": int(self.now_s()), **fields}
        self.state["objects"][made["id"]] = made
        return made

    def get(self, kind: str, object_id: str, parameter: str = "id") -> Object:
        found: Object | None = self.state["objects"].get(object_id)
        if found is None or found["object"] != kind:
            status = 404 if parameter == "id" else 400
            raise ApiError(status, f"No such {kind}: '{object_id}'", code="resource_missing", param=parameter)
        return found

    def all(self, kind: str, **alike: Any) -> list[Object]:
        objects = self.state["objects"].values()
        return [each for each in objects if each["object"] == kind and all(each[k] == v for k, v in alike.items())]

    def emit(self, event_type: str, about: Object) -> None:
        event = self.add("evt", "event", type=event_type, livemode=False, data={"object": copy.deepcopy(about)})
        self.state["undelivered"].append(event["id"])

    def move(self, amount: int, currency: str, *, fee: int = 0) -> Object:
        """Changes the balance."""
        currency, rate = self.settlement or (currency, 1)
        return self.add(
            "txn", "balance_transaction", amount=round(amount * rate), fee=round(fee * rate), currency=currency
        )

    @property
    def balance(self) -> int:
        return sum(each["amount"] - each["fee"] for each in self.all("balance_transaction"))
