"""Puts cards into MIG mode, and out of it, as the operator wants."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpuaas.agent.devices.cards import Cards
from gpuaas.agent.devices.source import Devices
from gpuaas.agent.errors import AgentError

RETRY_S = 300  # whatever held the card may have let go, but each try can hold up a start on it for seconds


class _Setback(NamedTuple):
    wanted: bool
    warning: str
    at_s: float


class MigModes:
    def __init__(self, devices: Devices, cards: Cards, now_s: Callable[[], float] = time.monotonic) -> None:
        self._devices = devices
        self._cards = cards
        self._now_s = now_s
        self._setbacks: dict[str, _Setback] = {}

    @property
    def warnings(self) -> list[str]:
        return [setback.warning for setback in self._setbacks.values()]

    def converge(self, wanted: Mapping[str, bool], is_idle: Callable[[str], bool]) -> None:
        """It blocks."""
        self._setbacks = {uuid: each for uuid, each in self._setbacks.items() if wanted.get(uuid) == each.wanted}
        for uuid, on in wanted.items():
            setback = self._setbacks.get(uuid)
            if self._devices.mig_mode(uuid) in (None, (on, on)):
                self._setbacks.pop(uuid, None)
            elif setback is None or self._now_s() - setback.at_s >= RETRY_S:
                self._switch(uuid, on, is_idle)

    def _switch(self, uuid: str, on: bool, is_idle: Callable[[str], bool]) -> None:
        try:
            if not self._cards.switch_mig(uuid, on, is_idle):
                return
            cause = "the driver did not say why."
        except AgentError as error:
            cause = str(error)
        mode, verb = self._devices.mig_mode(uuid), "enter" if on else "leave"
        if mode is None or mode.current == on:
            self._setbacks.pop(uuid, None)
            return
        if mode.pending == on:
            advice = f"Stop the agent and all else that has it open, and run `nvidia-smi -r -i {uuid}`. Or reboot."
            warning = f"{uuid} will {verb} MIG mode at its next reset. {advice}"
        else:
            warning = f"{uuid} did not {verb} MIG mode: {cause} The agent tries again every {RETRY_S // 60} minutes."
        self._setbacks[uuid] = _Setback(on, warning, self._now_s())
