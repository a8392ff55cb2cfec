import itertools
import threading

import pytest

from gpuaas.agent.devices import sampler
from gpuaas.agent.devices.simulated.devices import SimulatedDevices
from gpuaas.agent.devices.source import Readings, Use
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Fraction, GpuSample, PartSample, Slice
from tests.agent.agent_process import AgentProcess
from tests.agent.waits import wait_for
from tests.rigs.nvml import MODEL, NOT_SUPPORTED, StubNvml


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


@pytest.mark.parametrize(
    ("links", "islands"),
    [(0, [None] * 4), (1, [0, 0, 1, 1]), (2, [0] * 4), (3, [None, 0, 0, 0])],
    ids=["nothing answers", "bridges", "a switch", "peer status"],
)
def test_islands_come_from_whichever_call_answers(server, nvml, nvml_agent, links, islands):
    nvml.set("links", links)
    assert nvml_agent.run("--join-only").returncode == 0
    assert [gpu.island for gpu in server.joins[0].inventory.gpus] == islands


def test_a_driver_without_the_newer_functions_serves_whole_cards_and_fractions(server, tmp_path, nvml_agent):
    old = StubNvml(tmp_path / "nvml", gpus=4, old=True)
    nvml_agent.start()
    gpu = server.inventory.gpus[0]
    assert (gpu.compute_capability, gpu.island, gpu.can_mig, gpu.mig_profiles) == (None, None, False, [])

    server.want_mig({old.uuids[0]: True, old.uuids[1]: False})
    (warning,) = wait_for(lambda: server.inventory.warnings)
    assert 'did not enter MIG mode: the driver answered "Function Not Found".' in warning
    sliced = server.run("slice", ["true"], gpu_uuids=old.uuids[:1], part=Slice(profile="1g.10gb", start=0))
    assert "is not in MIG mode" in sliced.detail
    assert server.run("whole", ["true"], gpu_uuids=old.uuids[:2]).exit_code == 0
    server.assign("part", [], gpu_uuids=old.uuids[:1], part=_fraction("time_slicing"))
    assert server.part_sample("part") == PartSample(rank_id="part", utilization_percent=None, memory_used_mib=None)
    assert server.events(kind="gpu_error") == []


def test_a_fraction_is_charged_with_its_own_processes(server, nvml, nvml_agent):
    nvml_agent.start()
    pids = {}
    for rank, kind in {"a": "time_slicing", "b": "time_slicing", "client": "mps"}.items():
        server.assign(rank, "sleep 600 & echo $$ $!; wait", gpu_uuids=nvml.uuids[:1], part=_fraction(kind))
        server.logged(rank, "\n")
        pids[rank] = server.log(rank).split()
    assert _figures(server.part_sample("client")) == (0, 0, 0)

    nvml.add_process(0, pids["a"][0], memory_mib=1000, percent=10)
    nvml.add_process(0, pids["a"][1], memory_mib=500, percent=20)
    nvml.add_process(0, 1, memory_mib=30, percent=60)  # as the MPS server is
    nvml.add_process(0, pids["client"][1], memory_mib=700, percent=-1, mps=True)
    assert _figures(server.part_sample("client", lambda sample: sample.memory_used_mib)) == (None, 700, None)
    assert _figures(server.part_sample("a", lambda sample: sample.utilization_percent == 30)) == (30, 1500, 15)
    assert _figures(server.part_sample("b")) == (0, 0, 0)

    nvml.fail("nvmlDeviceGetProcessUtilization", NOT_SUPPORTED)
    nvml.fail("nvmlDeviceGetMPSComputeRunningProcesses_v3", NOT_SUPPORTED)
    server.part_sample("client", lambda sample: _figures(sample) == (None, None, None))
    server.part_sample("a", lambda sample: _figures(sample) == (None, 1500, None))


def _fraction(kind):
    return Fraction(kind=kind, memory_mib=8000, compute_percent=10)


def _figures(sample):
    return sample.utilization_percent, sample.memory_used_mib, sample.bandwidth_percent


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
