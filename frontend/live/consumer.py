"""What every page's socket does: it admits by the session, and goes on checking it for as long as it is open."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

from channels.db import DatabaseSyncToAsync
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.db import OperationalError
from django.http import HttpRequest
from redis import RedisError

from gpuaas.common import hints
from gpuaas.common.errors import Refusal, Unauthenticated
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.authentication import actor_for_user
from tenants.models import User

logger = logging.getLogger(__name__)
T = TypeVar("T")
Message = dict[str, Any]

TICK_S = 1.5  # how stale a figure can be, and how long a removed member stays, against a few queries per socket
_REST_S = 0.15  # between two looks, however much news there is
JUNK, REFUSED, TRY_LATER = 4400, 4403, 4503


class PageConsumer(AsyncJsonWebsocketConsumer):
    """A subclass says what it `needs`, whom to `admit`, and what to send after each `look` at the database."""

    needs: ClassVar[Scope]

    def __init__(self) -> None:
        super().__init__()
        self.joined: list[str] = []
        self.woken = asyncio.Event()
        self.watcher: asyncio.Task[None] | None = None
        self.closed = False

    def admit(self, actor: Actor) -> list[str]:
        """Returns the groups to hear news from, or raises a refusal."""
        raise NotImplementedError

    def look(self, actor: Actor) -> list[Message]:
        """Runs on every tick and after news. A refusal closes the socket."""
        raise NotImplementedError

    @property
    def ids(self) -> dict[str, str]:
        return self.scope["url_route"]["kwargs"]

    async def as_actor(self, work: Callable[[Actor], T]) -> T:
        """On any free thread: by default all sockets share one, and a slow query would stall the rest."""
        return await DatabaseSyncToAsync(self._authorised, thread_sensitive=False)(work)

    def _authorised(self, work: Callable[[Actor], T]) -> T:
        request = HttpRequest()
        request.session = SessionStore(self.scope["session"].session_key)  # read afresh, to notice a sign-out
        user = get_user(request)
        if not isinstance(user, User):
            raise Unauthenticated("You were signed out.")
        actor = actor_for_user(user, self.ids.get("slug"))
        with actor.reach(self.needs):
            return work(actor)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        except (RedisError, OperationalError):
            await self.close(TRY_LATER)  # the page refreshes itself between its tries
        finally:
            if self.watcher:
                self.watcher.cancel()
            with hints.if_redis_is_up():
                for group in self.joined:
                    await self.channel_layer.group_discard(group, self.channel_name)

    async def connect(self) -> None:
        try:
            self.joined = await self.as_actor(self.admit)
        except Refusal:
            await self.close(REFUSED)
            return
        for group in self.joined:
            await self.channel_layer.group_add(group, self.channel_name)
        await self.accept()
        self.watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        try:
            while True:
                self.woken.clear()
                for message in await self.as_actor(self.look):
                    await self.send_json(message)
                await asyncio.sleep(_REST_S)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.woken.wait(), TICK_S)
        except Refusal as refusal:
            await self.refuse(refusal.detail)
        except Exception as error:  # without its watcher the socket must not stay open
            logger.log(logging.INFO if isinstance(error, OSError) else logging.ERROR, "A socket failed", exc_info=True)
            await self.close(TRY_LATER)

    async def refuse(self, detail: str) -> None:
        await self.close(REFUSED)

    async def news(self, event: Message) -> None:
        self.woken.set()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **more: Any) -> None:
        """A page has nothing to say: it writes through the API."""
        await self.close(JUNK)

    async def send(self, *args: Any, **frame: Any) -> None:
        if not self.closed:
            with suppress(OSError):  # the browser has just left
                await super().send(*args, **frame)

    async def close(self, code: int | bool | None = None, reason: str | None = None) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError):
                await super().close(code)

    async def websocket_disconnect(self, message: Any) -> None:
        self.closed = True
        await super().websocket_disconnect(message)
