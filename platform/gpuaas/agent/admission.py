"""Checks the machine, and gets it a credential."""

import logging
import sys

from gpuaas.agent.devices.source import Devices
from gpuaas.agent.errors import AgentError
from gpuaas.agent.findings import Finding
from gpuaas.agent.joining import join, saved_credential
from gpuaas.agent.machine import survey
from gpuaas.agent.options import Options
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import Inventory

logger = logging.getLogger(__name__)


class Admission:
    def __init__(self, options: Options, devices: Devices) -> None:
        self.granted: tuple[str, Inventory] | None = None  # the credential, and what the machine had then
        self._options = options
        self._devices = devices
        self._findings: list[Finding] = []

    def passed(self) -> bool:
        return bool(self._findings) and all(finding.level != "error" for finding in self._findings)

    async def survey(self) -> Inventory:
        inventory, self._findings = await in_thread(survey, self._options, self._devices)
        return inventory

    async def check(self) -> None:
        await self.survey()
        sys.stdout.writelines(f"{finding.level:8}{finding.text}\n" for finding in self._findings)

    async def seek(self) -> None:
        """A node that has joined carries on in spite of errors: its ranks still have to be watched and billed."""
        options = self._options
        inventory = await self.survey()
        for finding in self._findings:
            if finding.level != "ok":
                logger.warning("%s: %s", finding.level, finding.text)
        credential = saved_credential(options.state_dir)
        if credential is None:
            if not self.passed():
                raise AgentError("This machine cannot join until the errors above are fixed.")
            credential = await join(options.state_dir, options.server, options.token, inventory)
        self.granted = (credential, inventory)
