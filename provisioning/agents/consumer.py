"""An agent's socket."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from channels.db import DatabaseSyncToAsync
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import OperationalError
from pydantic import ValidationError
from redis import RedisError

from gpuaas.common import clock, hints
from gpuaas.common.errors import Refusal
from gpuaas.protocol import node as wire
from provisioning.agents import reports, telemetry
from provisioning.agents.desired import Orders, orders_for
from provisioning.fleet.link import node_group
from provisioning.fleet.operations import inventory, liveness
from provisioning.fleet.queries import node_for_credential
from tenants.access import all_tenants
from tenants.authentication import bearer_token

logger = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

_RECHECK_S = 3  # how long a lost wake-up can delay a start or a stop
_REFUSED, _TRY_LATER = 4400, 4503


async def _work(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """On any free thread: by default all sockets share one, and a node that waits for a lock would stall the rest."""
    with all_tenants():
        return await DatabaseSyncToAsync(function, thread_sensitive=False)(*args, **kwargs)


class AgentConsumer(AsyncWebsocketConsumer):
    node_id = ""
    orders: Orders | None = None
    checked_at = 0.0

    def __init__(self) -> None:
        super().__init__()
        self.terminals: dict[str, str] = {}  # each session's channel back to its browser

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        except (RedisError, OperationalError) as error:
            logger.info("Closed a node's socket, because a store did not answer: %s", error)
            with suppress(OSError):
                await send({"type": "websocket.close", "code": _TRY_LATER})
        finally:
            await self._let_go()

    async def connect(self) -> None:
        authorization = dict(self.scope["headers"]).get(b"authorization", b"").decode("latin-1")
        node = await _work(node_for_credential, bearer_token(authorization))
        if node is None:
            await self.close()
            return
        self.node_id = node.pk
        await self.channel_layer.group_add(node_group(node.pk), self.channel_name)
        await self.accept()

    async def _let_go(self) -> None:
        if not self.node_id:
            return
        for session in list(self.terminals):
            await self._to_browser(wire.TerminalClose(session=session, detail="The node's connection was lost."))
        with hints.if_redis_is_up():
            await self.channel_layer.group_discard(node_group(self.node_id), self.channel_name)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            await self._handle(wire.agent_messages.validate_json(text_data or bytes_data or b""))
        except (ValidationError, Refusal) as error:
            cause = error.detail if isinstance(error, Refusal) else error.errors(include_input=False)
            logger.warning("Refused a message from node %s: %s", self.node_id, cause)
            await self.close(_REFUSED)

    async def _handle(self, message: wire.AgentMessage) -> None:
        if isinstance(message, wire.TerminalData | wire.TerminalClose):
            await self._to_browser(message)
            return
        received_at = clock.now()
        await _work(liveness.hear_from, self.node_id)
        stale = time.monotonic() - self.checked_at > _RECHECK_S
        if isinstance(message, wire.Hello):
            await _work(inventory.take_inventory, self.node_id, message.inventory)
            self.orders, stale = None, True
        elif isinstance(message, wire.Reports):
            await _work(reports.store_reports, self.node_id, message.reports, received_at=received_at)
            await self._say(wire.Ack(seq=message.reports[-1].seq))
            stale |= any(not isinstance(report.event, wire.Output) for report in message.reports)
        elif self.orders:
            await _work(telemetry.store_heartbeat, self.node_id, message, self.orders.ranks.values())
        if stale:
            await self.desired_changed({})

    async def desired_changed(self, event: dict[str, Any]) -> None:
        sent, self.orders = self.orders, await _work(orders_for, self.node_id)
        self.checked_at = time.monotonic()
        if self.orders is None:
            await self._say(wire.Removed())
        elif sent is None or sent.outline != self.orders.outline:
            await self._say(self.orders.desired)

    async def terminal_relay(self, event: dict[str, Any]) -> None:
        message = wire.server_messages.validate_json(event["text"])
        if isinstance(message, wire.TerminalOpen):
            self.terminals[message.session] = event["reply_to"]
            await self._to_browser(wire.TerminalData(session=message.session, data=b""))
        elif isinstance(message, wire.TerminalClose):
            self.terminals.pop(message.session, None)
        await self._say(message)

    async def _to_browser(self, message: wire.TerminalData | wire.TerminalClose) -> None:
        event: dict[str, Any]
        if isinstance(message, wire.TerminalData):
            channel, event = self.terminals.get(message.session), {"type": "terminal.data", "data": message.data}
        else:
            channel, event = (
                self.terminals.pop(message.session, None),
                {"type": "terminal.close", "detail": message.detail},
            )
        if channel:
            with hints.if_redis_is_up():
                await self.channel_layer.send(channel, event)

    async def _say(self, message: wire.Message) -> None:
        with suppress(OSError):  # the agent has just left, and will ask again
            await self.send(text_data=message.model_dump_json())
