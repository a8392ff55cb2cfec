import pytest

from gpuaas.agent.devices.simulated.devices import SimulatedDevices
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Fraction, Slice


@pytest.mark.parametrize(
    ("model", "memory_mib", "capability", "islands", "profiles"),
    [
        ("NVIDIA H200", 143771, (9, 0), [0, 0, 0], "1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"),
        ("NVIDIA A100-SXM4-80GB", 81920, (8, 0), [0, 0, 0], "1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
        ("NVIDIA A100-PCIE-40GB", 40960, (8, 0), [0, 0, None], "1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
        ("NVIDIA L40S", 46068, (8, 9), [None] * 3, ""),
        ("Unheard of", 1000, None, [None] * 3, ""),
    ],
)
def test_a_simulated_card_can_do_what_its_model_can(tmp_path, model, memory_mib, capability, islands, profiles):
    gpus = SimulatedDevices(Simulation(3, model, memory_mib), tmp_path).discover().gpus
    assert [gpu.island for gpu in gpus] == islands
    assert (gpus[0].compute_capability, gpus[0].can_mig) == (capability, bool(profiles))
    assert [profile.name for profile in gpus[0].mig_profiles] == profiles.split()


def test_simulated_cards_serve_slices_and_fractions(server, process_agent):
    process_agent.start()
    assert (server.inventory.simulated, server.inventory.sharing) == (True, ["mps", "time_slicing"])
    sliced, shared = (gpu.uuid for gpu in server.inventory.gpus)
    server.want_mig({sliced: True, shared: False})
    server.in_mig_mode(sliced)
    show = "echo $CUDA_VISIBLE_DEVICES $XLA_PYTHON_CLIENT_PREALLOCATE; sleep 600"
    server.assign("slice", show, gpu_uuids=[sliced], part=Slice(profile="3g.40gb", start=4))
    for kind in ("mps", "time_slicing"):
        server.assign(kind, show, gpu_uuids=[shared], part=Fraction(kind=kind, memory_mib=8000, compute_percent=10))
    server.logged("slice", "MIG-")
    server.logged("mps", f"{shared} false")
    server.started("time_slicing")

    process_agent.end()
    server.heartbeats.clear()
    process_agent.start()
    assert [gpu.uuid for gpu in server.inventory.gpus] == [shared]
    assert server.part_sample("slice", lambda sample: sample.utilization_percent > 20).memory_used_mib < 40_192
    for kind in ("mps", "time_slicing"):
        sample = server.part_sample(kind, lambda sample: sample.bandwidth_percent > 0)
        assert 0 < sample.memory_used_mib < 8000
        assert sample.utilization_percent <= 10
    overlapping = server.run("late", ["true"], gpu_uuids=[sliced], part=Slice(profile="1g.10gb", start=5))
    assert "another slice is in the way" in overlapping.detail

    server.want_mig({sliced: False})
    server.stop("slice")
    server.in_mig_mode()
