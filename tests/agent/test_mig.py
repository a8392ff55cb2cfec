from gpuaas.agent.devices.cards import Cards
from gpuaas.agent.devices.modes import RETRY_S, MigModes
from gpuaas.agent.devices.simulated.devices import SimulatedDevices
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Fraction, Slice
from tests.agent.waits import wait_for
from tests.rigs.nvml import GPU_IS_LOST, INSUFFICIENT_RESOURCES, NO_PERMISSION, NOT_SUPPORTED


def turn_mig_on(nvml, index):
    nvml.set(f"mig-{index}")
    nvml.set(f"pending-{index}")


def test_the_inventory_has_the_profiles_that_only_their_places_limit(server, nvml, nvml_agent):
    turn_mig_on(nvml, 1)
    nvml_agent.start()
    (sliced,) = server.inventory.mig_gpus
    assert (sliced.uuid, sliced.can_mig, sliced.compute_capability) == (nvml.uuids[1], True, (9, 0))
    assert [gpu.index for gpu in server.inventory.gpus] == [0, 2, 3]
    assert [(each.name, each.compute_slices, each.size, each.starts) for each in sliced.mig_profiles] == [
        ("1g.10gb", 1, 1, [0, 1, 2, 3, 4, 5, 6]),
        ("1g.20gb", 1, 2, [0, 2, 4, 6]),
        ("2g.20gb", 2, 2, [0, 2, 4]),
        ("3g.40gb", 3, 4, [0, 4]),
        ("4g.40gb", 4, 4, [0]),
        ("7g.80gb", 7, 8, [0]),
    ]
    assert sliced.mig_profiles[0].memory_mib == 9984

    # This server names no card, like one from before MIG.
    fraction = Fraction(kind="time_slicing", memory_mib=1000, compute_percent=2)
    for rank, part in {"whole": None, "fraction": fraction}.items():
        assert "is in MIG mode" in server.run(rank, ["true"], gpu_uuids=[sliced.uuid], part=part).detail
    part = Slice(profile="1g.10gb", start=0)
    assert "is not in MIG mode" in server.run("slice", ["true"], gpu_uuids=nvml.uuids[:1], part=part).detail
    assert "is of one GPU" in server.run("two", ["true"], gpu_uuids=nvml.uuids[:2], part=part).detail
    assert server.events(kind="started") == []
    assert [nvml.get(f"switches-{index}") for index in range(4)] == [0] * 4


def test_a_card_changes_its_mode_once_it_is_idle(server, nvml, nvml_agent):
    busy, idle, held, _ = nvml.uuids
    nvml.set("held-2")
    nvml_agent.start()
    server.assign("r", [], gpu_uuids=[busy])
    server.started("r")
    server.open_terminal("t", "r")
    server.want_mig({busy: True, idle: True, held: True})
    server.in_mig_mode(idle)
    (warning,) = server.inventory.warnings
    assert warning.startswith(f"{held} will enter MIG mode at its next reset.")
    server.type("t", "echo $((6 * 7))\n")
    server.shown("t", "42")

    assert nvml.get("switches-0") == 0
    server.stop("r")
    server.in_mig_mode(busy, idle)
    assert [nvml.get(f"switches-{index}") for index in range(4)] == [1, 1, 1, 0]
    nvml.raise_xids(1, 79)
    wait_for(lambda: server.events(kind="gpu_error"))  # it listens again

    nvml.set("instance-0-0", 19 + 1)  # the operator's
    server.want_mig({busy: False, idle: False, held: False})
    server.in_mig_mode(busy)
    (warning,) = server.inventory.warnings
    assert warning.startswith(f'{busy} did not leave MIG mode: the driver answered "In use by another client".')
    assert (nvml.get("pending-2"), nvml.slices(0)) == (0, {0: 19})


def test_a_refusal_is_tried_again_only_after_a_while(tmp_path):
    devices, now_s, tries = SimulatedDevices(Simulation(1, "L40S", 46_068), tmp_path), 0, []
    (gpu,) = devices.discover().gpus
    modes = MigModes(devices, Cards(devices, tmp_path, publish=list), lambda: now_s)
    for now_s in (0, 1, RETRY_S - 1, RETRY_S, RETRY_S + 1):
        modes.converge({gpu.uuid: True}, is_idle=lambda uuid, at_s=now_s: tries.append(at_s) or True)
    assert tries == [0, RETRY_S]
    assert "has no MIG" in modes.warnings[0]
    modes.converge({}, is_idle=bool)
    assert modes.warnings == []


def test_a_slice_lasts_as_long_as_its_rank(server, nvml, nvml_agent):
    turn_mig_on(nvml, 0)
    nvml_agent.start()
    for rank, part in {"a": Slice(profile="3g.40gb", start=4), "b": Slice(profile="1g.10gb", start=2)}.items():
        server.assign(rank, "echo $CUDA_VISIBLE_DEVICES; sleep 600", gpu_uuids=nvml.uuids[:1], part=part)
        server.logged(rank, f"MIG-0-{part.start}\n")
    assert nvml.get("compute-0-4") == 2 + 1  # the profile with three compute slices

    nvml_agent.end()
    server.heartbeats.clear()
    nvml_agent.start()
    sample = server.part_sample("a", lambda sample: sample.utilization_percent)
    assert (sample.utilization_percent, sample.memory_used_mib, sample.bandwidth_percent) == (46, 104, 55)
    assert server.heartbeats[-1].gpus[0].utilization_percent is None
    nvml.fail("nvmlGpmMigSampleGet", NOT_SUPPORTED)
    assert server.part_sample("b", lambda sample: sample.utilization_percent is None).memory_used_mib == 102
    assert nvml.slices(0) == {2: 19, 4: 9}

    server.stop("b")
    server.exited("b")
    assert nvml.slices(0) == {4: 9}
    nvml.set("busy-0")
    server.stop("a")
    wait_for(lambda: nvml.get("busy-0") > 1)
    assert server.events("a", "exited") == []
    nvml.set("busy-0", None)
    server.exited("a")
    assert nvml.slices(0) == {}


def test_a_slice_that_cannot_be_made_ends_its_rank_and_leaves_nothing(server, nvml, nvml_agent):
    turn_mig_on(nvml, 0)
    nvml.set("instance-0-0", 14 + 1)  # the operator's 2g
    nvml_agent.start()

    def refusal(profile, start):
        rank, part = f"r{len(server.assignments)}", Slice(profile=profile, start=start)
        detail = server.run(rank, ["true"], gpu_uuids=nvml.uuids[:1], part=part).detail
        assert nvml.slices(0) == {0: 14}
        return detail.removeprefix(f"Could not make a {profile} slice at {start} on {nvml.uuids[0]}: ")

    assert refusal("2g.20gb", 0) == "another slice is there."
    assert refusal("1g.10gb", 1) == 'the driver answered "Insufficient resources".'
    assert refusal("3g.40gb", 2) == "the profile cannot start there."
    assert refusal("1g.5gb", 2) == "the card has no such profile."
    nvml.fail("nvmlGpuInstanceCreateComputeInstance", INSUFFICIENT_RESOURCES)
    assert refusal("3g.40gb", 4) == 'the driver answered "Insufficient resources".'
    nvml.fail("nvmlDeviceCreateGpuInstanceWithPlacement", NO_PERMISSION)
    assert refusal("3g.40gb", 4) == 'the driver answered "Insufficient Permissions".'
    assert server.events(kind="started") == []


def test_a_slice_of_a_lost_card_holds_up_no_exit_and_goes_when_the_card_is_back(server, nvml, nvml_agent):
    turn_mig_on(nvml, 0)
    nvml.set("instance-0-0", 19 + 1)  # the operator's
    nvml_agent.start()
    server.assign("r", ["sleep", "600"], gpu_uuids=nvml.uuids[:1], part=Slice(profile="1g.10gb", start=1))
    server.started("r")
    nvml.lose_gpu(0)
    server.stop("r")
    server.exited("r")
    assert [event.type for event in server.events()] == ["started", "gpu_error", "exited"]

    nvml_agent.end()
    assert nvml.slices(0) == {0: 19, 1: 19}
    nvml.set("lost-0", None)
    nvml_agent.start()
    wait_for(lambda: nvml.slices(0) == {0: 19})


def test_a_slice_is_not_forgotten_when_the_driver_fails_to_list_its_profile(server, nvml, nvml_agent):
    turn_mig_on(nvml, 0)
    nvml_agent.start()
    server.assign("r", ["sleep", "600"], gpu_uuids=nvml.uuids[:1], part=Slice(profile="1g.10gb", start=1))
    server.started("r")
    nvml.fail("nvmlDeviceGetGpuInstanceProfileInfoV", GPU_IS_LOST)
    server.stop("r")
    server.exited("r")
    nvml.fail("nvmlDeviceGetGpuInstanceProfileInfoV", None)
    server.run("next", ["true"], gpu_uuids=nvml.uuids[1:2])
    wait_for(lambda: nvml.slices(0) == {})
