import itertools
import threading

from gpuaas.agent.devices import sampler
from gpuaas.agent.devices.simulated.devices import SimulatedDevices
from gpuaas.agent.devices.source import Readings, Use
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import GpuSample
from tests.agent.agent_process import AgentProcess
from tests.agent.waits import wait_for
from tests.rigs.nvml import MODEL, StubNvml


def test_nvml_readings_survive_a_lost_gpu(server, tmp_path, request):
    nvml = StubNvml(tmp_path / "nvml", gpus=3)
    nvml.lose_gpu(2)
    agent = AgentProcess(server, tmp_path / "state", ["--runtime", "process"], env=nvml.env)
    request.addfinalizer(agent.close)
    agent.start()

    inventory = server.hellos[0].inventory
    assert [(gpu.uuid, gpu.model, gpu.memory_mib) for gpu in inventory.gpus] == [
        (u, MODEL, 81559) for u in nvml.uuids[:2]
    ]
    assert (inventory.driver_version, inventory.simulated) == ("580.65.06", False)
    assert inventory.warnings[0].startswith("GPU 2 does not answer")

    nvml.lose_gpu(0)
    expected = [
        GpuSample(uuid=nvml.uuids[0], utilization_percent=None, memory_used_mib=None),
        GpuSample(
            uuid=nvml.uuids[1],
            utilization_percent=41,
            memory_used_mib=1024,
            temperature_celsius=55,
            bandwidth_percent=10,
        ),
    ]
    wait_for(lambda: server.heartbeats and server.heartbeats[-1].gpus == expected)

    # A node that has joined still reports, so that its ranks are billed and the operator sees why.
    agent.end()
    nvml.lose_gpu(1)
    agent.start()
    assert "no usable GPU" in server.hellos[-1].inventory.warnings[-1]


async def test_a_driver_that_hangs_does_not_hold_up_heartbeats(monkeypatch):
    answer = threading.Semaphore(1)

    class Hanging:
        def sample(self, uses):
            answer.acquire()
            return Readings([GpuSample(uuid="GPU-a", utilization_percent=5, memory_used_mib=1)], [])

    gpus = sampler.Sampler(Hanging())
    assert (await gpus.sample([])).gpus[0].utilization_percent == 5
    monkeypatch.setattr(sampler, "PATIENCE_S", 0.01)
    assert (await gpus.sample([])).gpus == [GpuSample(uuid="GPU-a", utilization_percent=None, memory_used_mib=None)]
    answer.release()


def test_a_simulated_gpu_warms_up_and_wanders(tmp_path):
    devices = SimulatedDevices(Simulation(2, "H100", 80_000), tmp_path, itertools.count().__next__)
    gpu, _ = devices.discover().gpus
    busy, free = zip(*(devices.sample([Use("r", gpu.uuid, None, set)]).gpus for _ in range(120)), strict=True)

    load = [sample.utilization_percent for sample in busy[10:]]
    assert 50 < min(load) < max(load) - 10 <= 90
    assert max(abs(after - before) for before, after in itertools.pairwise(load)) < 10
    assert busy[0].memory_used_mib < busy[5].memory_used_mib < busy[-1].memory_used_mib < 80_000
    assert busy[0].temperature_celsius < 40 < 60 < busy[-1].temperature_celsius
    assert busy[-1].power_watts > 4 * free[-1].power_watts
    assert {(sample.utilization_percent, sample.memory_used_mib) for sample in free} == {(0, 0)}
