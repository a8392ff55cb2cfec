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
        self._maybe_sliced: set[str] = set()  # at some time, so that the runtime may not know them as whole cards
        self._published: set[str] = set()  # those of them that it does know

    async def survey_again(self) -> None:
        self._surveyed = await self._survey()
        self._node.stirred.set()

    async def keep_up(self, tell: Callable[[Inventory], None]) -> None:
        while True:
            self._node.stirred.clear()
            await in_thread(self._tend_cards)
            modes = await in_thread(self._read_modes)
            await in_thread(self._publish_whole_cards, modes)
            sliced = {gpu.uuid for gpu in self._surveyed.mig_gpus}
            if any(on != (uuid in sliced) for uuid, on in modes.items()):  # by the agent's doing, or by a reset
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

    def _read_modes(self) -> dict[str, bool]:
        gpus = [*self._surveyed.gpus, *self._surveyed.mig_gpus]
        return {gpu.uuid: mode.current for gpu in gpus if (mode := self._devices.mig_mode(gpu.uuid))}

    def _publish_whole_cards(self, modes: dict[str, bool]) -> None:
        """Also those that the operator has only decided on: the last agent may have ended just after a switch."""
        self._maybe_sliced |= {*self._node.mig_modes, *(gpu.uuid for gpu in self._surveyed.mig_gpus)}
        whole = {uuid for uuid in self._maybe_sliced if modes.get(uuid) is False}
        self._published &= whole
        if whole != self._published:
            try:
                self._node.cards.publish()
                self._published = whole
            except AgentError as error:
                logger.warning("Containers may not get a card that has left MIG mode yet: %s", error)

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
