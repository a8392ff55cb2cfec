"""A rented machine costs money for as long as it is on, so one that no server looks after turns itself off."""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from gpuaas.agent import clock
from gpuaas.agent.files import save_json
from gpuaas.agent.programs import run_program
from gpuaas.agent.waiting import in_thread

logger = logging.getLogger(__name__)

CONTACT_FILE = "contact.json"
CHECK_INTERVAL_S = 5
TIME_TO_CONNECT_S = 15  # for an agent that was itself away, and so could not have heard the server


class Contact:
    """When the server was last heard, and what it said about files. The silence starts anew with each boot."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / CONTACT_FILE
        self._heard_ms = clock.uptime_ms()
        self._holds_files = False
        with suppress(FileNotFoundError):
            self._load(self._path.read_text())
        self._save()

    def hear(self, *, holds_files: bool) -> None:
        self._heard_ms, self._holds_files = clock.uptime_ms(), holds_files
        self._save()

    async def lost_for(self, limit_s: float, connected: Callable[[], bool]) -> None:
        """An open socket counts as word from the server: it is closed when a ping goes unanswered."""
        await asyncio.sleep(min(limit_s, TIME_TO_CONNECT_S))
        while True:
            if connected():
                self.hear(holds_files=self._holds_files)
            elif not self._holds_files and clock.uptime_ms() - self._heard_ms >= limit_s * 1000:
                return logger.warning("There has been no word from the server for %g seconds.", limit_s)
            await asyncio.sleep(min(limit_s / 10, CHECK_INTERVAL_S))

    def _load(self, text: str) -> None:
        try:
            boot_id, heard_ms, self._holds_files = json.loads(text)
        except (ValueError, TypeError):
            self._holds_files = True  # until the server says otherwise
            return
        if boot_id == clock.boot_id():
            self._heard_ms = heard_ms

    def _save(self) -> None:
        with suppress(OSError):  # a full disk must not end the agent, which still knows all this
            save_json(self._path, [clock.boot_id(), self._heard_ms, self._holds_files])


async def power_off(command: Sequence[str]) -> None:
    logger.warning("Turning this machine off.")
    await in_thread(run_program, *command)
