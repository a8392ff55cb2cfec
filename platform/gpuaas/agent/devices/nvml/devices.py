from collections.abc import Sequence

import pynvml

from gpuaas.agent.devices.nvml import mig
from gpuaas.agent.devices.nvml.calls import GONE, Handle, ask, insisting
from gpuaas.agent.devices.nvml.faults import FaultWatch
from gpuaas.agent.devices.nvml.readings import SliceMeter, sample_card, sample_fractions
from gpuaas.agent.devices.nvml.topology import islands
from gpuaas.agent.devices.source import Discovery, MigMode, Readings, Symptoms, Use
from gpuaas.agent.errors import AgentError
from gpuaas.agent.findings import Finding
from gpuaas.protocol.node import Fraction, Gpu, Slice


class NvmlDevices:
    def __init__(self) -> None:
        self._cards: dict[str, Handle] = {}  # one that stops answering stays, so that its loss is reported
        self._watches: dict[str, FaultWatch] = {}
        self._meter = SliceMeter()

    def discover(self) -> Discovery:
        try:
            pynvml.nvmlInit()
            driver_version = pynvml.nvmlSystemGetDriverVersion()
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            advice = "Install the NVIDIA driver, or reboot if it was just upgraded, until `nvidia-smi` lists the GPUs."
            return Discovery([], [], "", [Finding("error", f"The NVIDIA driver does not answer ({error}). {advice}")])
        gpus, findings, cards = [], [], {}
        for index in range(min(count, 64)):
            try:
                card = pynvml.nvmlDeviceGetHandleByIndex(index)
                gpus.append(gpu := _describe(index, card))
            except pynvml.NVMLError as error:
                advice = "Look for Xid errors in `dmesg`, then reboot."
                findings.append(Finding("warning", f"GPU {index} does not answer ({error}) and is left out. {advice}"))
                continue
            cards[gpu.uuid] = card
            self._watches.setdefault(gpu.uuid, FaultWatch(gpu.uuid)).listen(card)
        self._cards = self._cards | cards
        if gpus:
            findings.append(Finding("ok", f"Driver {driver_version} lists {len(gpus)} usable GPU(s)."))
        else:
            findings.append(Finding("error", "The NVIDIA driver lists no usable GPU. See what `nvidia-smi` says."))
        sliced = {uuid for uuid in cards if (mode := self.mig_mode(uuid)) and mode.current}
        linked = islands({uuid: card for uuid, card in cards.items() if uuid not in sliced})
        whole = [gpu.model_copy(update={"island": linked.get(gpu.uuid)}) for gpu in gpus if gpu.uuid not in sliced]
        return Discovery(whole, [gpu for gpu in gpus if gpu.uuid in sliced], driver_version, findings)

    def sample(self, uses: Sequence[Use]) -> Readings:
        readings = Readings([], [])
        self._meter.keep_only([use.rank_id for use in uses])
        for uuid, card in self._cards.items():
            readings.gpus.append(sample_card(uuid, card))
            for use in uses:
                if use.uuid == uuid and isinstance(use.part, Slice):
                    readings.parts.append(self._meter.sample(use.rank_id, card, use.part))
            if fractions := [use for use in uses if use.uuid == uuid and isinstance(use.part, Fraction)]:
                readings.parts.extend(sample_fractions(card, fractions))
        return readings

    def symptoms(self) -> Symptoms:
        found = Symptoms([], {})
        for uuid, card in self._cards.items():
            events, levels = self._watches[uuid].symptoms(card)
            found.events.extend(events)
            found.levels.update(levels)
        return found

    def mig_mode(self, uuid: str) -> MigMode | None:
        if uuid not in self._cards:
            return None
        try:
            return MigMode(*map(bool, pynvml.nvmlDeviceGetMigMode(self._cards[uuid])))
        except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
            return MigMode(current=False, pending=False)
        except pynvml.NVMLError:
            return None

    def switch_mig(self, uuid: str, on: bool) -> None:
        card, watch = self._card(uuid), self._watches[uuid]
        watch.stop_listening()  # or the agent itself would be what keeps the card in use
        try:
            with insisting():
                if status := pynvml.nvmlDeviceSetMigMode(card, int(on)):
                    raise pynvml.NVMLError(status)
        finally:
            watch.listen(card)

    def has_slice(self, uuid: str, part: Slice) -> bool:
        with insisting():
            return mig.find(self._card(uuid), part) is not None

    def make_slice(self, uuid: str, part: Slice) -> str:
        with insisting():
            return mig.make(self._card(uuid), part)

    def destroy_slice(self, uuid: str, part: Slice) -> bool:
        if (mode := self.mig_mode(uuid)) is None:
            return False
        with insisting():
            try:
                if mode.current and (instance := mig.find(self._cards[uuid], part)):
                    mig.destroy(instance)
            except GONE:
                return False
        return True

    def _card(self, uuid: str) -> Handle:
        if uuid not in self._cards:
            raise AgentError("the driver does not list the card.")
        return self._cards[uuid]


def _describe(index: int, card: Handle) -> Gpu:
    return Gpu(
        uuid=pynvml.nvmlDeviceGetUUID(card),
        index=index,
        model=pynvml.nvmlDeviceGetName(card),
        memory_mib=pynvml.nvmlDeviceGetMemoryInfo(card).total >> 20,
        compute_capability=ask(pynvml.nvmlDeviceGetCudaComputeCapability, card),
        mig_profiles=mig.profiles(card),
        can_mig=ask(pynvml.nvmlDeviceGetMigMode, card) is not None,
    )
