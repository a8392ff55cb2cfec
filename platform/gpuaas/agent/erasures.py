"""Erases what the server lists, once nothing uses it, and keeps trying until that has worked."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable, Sequence

from gpuaas.agent.errors import AgentError
from gpuaas.agent.journal import Journal
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import Erased, VolumeErased

logger = logging.getLogger(__name__)

RETRY_S = 10


class Erasures:
    """Of one kind of thing, by id."""

    def __init__(self, journal: Journal) -> None:
        self.under_way: dict[str, asyncio.Event] = {}
        self._journal = journal
        self._listed: set[str] = set()

    def newly_listed(self, ids: Iterable[str]) -> set[str]:
        """The server goes on listing one until it has stored the report."""
        before, self._listed = self._listed, set(ids)
        return self._listed - before - self.under_way.keys()

    def begin(
        self, key: str, erase: Callable[[], None], done: Erased | VolumeErased, *, after: Sequence[asyncio.Event]
    ) -> Coroutine[None, None, None]:
        self.under_way[key] = asyncio.Event()

        async def work() -> None:
            for finished in after:
                await finished.wait()
            while True:
                try:
                    await in_thread(erase)
                    break
                except (AgentError, OSError) as error:
                    logger.warning("The files of %s are not erased yet: %s", key, error)
                await asyncio.sleep(RETRY_S)
                if key not in self._listed:  # another node has done it, or it is wanted again
                    return self.under_way.pop(key).set()
            self.under_way.pop(key).set()
            return self._journal.report(done)

        return work()
