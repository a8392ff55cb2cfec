"""Keeps the cards as the operator wants them, and the server's picture of the node true."""

import logging
from collections.abc import Awaitable, Callable

from gpuaas.agent.devices.modes import MigModes
from gpuaas.agent.devices.rdma import find_rdma
from gpuaas.agent.devices.source import Devices
from gpuaas.agent.errors import AgentError
from gpuaas.agent.node import Node
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import Inventory

logger = logging.getLogger(__name__)


class Steward:
    def __init__(
        self, node: Node, devices: Devices, inventory: Inventory, survey: Callable[[], Awaitable[Inventory]]
    ) -> None:
        self._node = node
        self._devices = devices
        self._modes = MigModes(devices, node.cards)
        self._surveyed = inventory
        self._survey = survey

    async def survey_again(self) -> None:
        self._surveyed = await self._survey()
        self._node.stirred.set()

    async def keep_up(self, tell: Callable[[Inventory], None]) -> None:
        while True:
            self._node.stirred.clear()
            await in_thread(self._tend_cards)
            if modes := await in_thread(self._new_modes):
                if False in modes:
                    await in_thread(self._publish_whole_cards)
                self._surveyed = await self._survey()
            tell(await in_thread(self._current))
            await self._node.stirred.wait()

    def _tend_cards(self) -> None:
        node = self._node
        try:
            node.cards.release_orphans(node.ranks.__contains__)
        except (AgentError, OSError) as error:
            logger.warning("A slice that no workload uses is not destroyed yet: %s", error)
        self._modes.converge(node.mig_modes, node.is_idle)

    def _new_modes(self) -> list[bool]:
        """Of the cards whose mode has changed since the survey, by the agent's doing or by a reset."""
        known = {gpu.uuid: gpu in self._surveyed.mig_gpus for gpu in [*self._surveyed.gpus, *self._surveyed.mig_gpus]}
        return [not on for uuid, on in known.items() if (mode := self._devices.mig_mode(uuid)) and mode.current != on]

    def _publish_whole_cards(self) -> None:
        try:
            self._node.cards.publish()
        except AgentError as error:
            logger.warning("A card has left MIG mode, but containers cannot have it yet: %s", error)

    def _current(self) -> Inventory:
        """With what changes too often, and costs too little to ask, for a whole survey."""
        inventory = self._surveyed
        changes: dict[str, object] = {"warnings": [*inventory.warnings, *self._modes.warnings][:32]}
        if (images := self._node.runtime.images()) is not None:
            changes["images"] = images
        if not inventory.simulated:
            rdma = find_rdma()
            changes |= {"rdma_devices": rdma.devices, "fabric": rdma.fabric}
        return inventory.model_copy(update=changes)
