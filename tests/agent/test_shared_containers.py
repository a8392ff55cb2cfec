"""Slices, MPS and RDMA in real containers, with stand-ins for NVIDIA's library and programs."""

import os
import signal
import stat
from pathlib import Path

import pytest

from gpuaas.agent.devices.rdma import ROOT_VARIABLE
from gpuaas.protocol.node import Fraction, Slice
from tests.agent.agent_process import AgentProcess
from tests.agent.waits import is_gone, wait_for


@pytest.fixture
def agent(server, tmp_path, rig):
    """Not started yet."""
    rig.forward(server.port)
    env = rig.nvml.programs_env | {ROOT_VARIABLE: str(tmp_path)}
    agent = AgentProcess(server, tmp_path / "state", ["--engine", rig.engine], prefix=rig.enter, env=env)
    yield agent
    agent.close()
    rig.remove_containers()
    rig.nvml.forget_all()
    rig.write_cdi_spec(rig.gpu_uuids)


def test_a_container_gets_its_own_slice_and_no_other(server, agent, rig):
    card = rig.gpu_uuids[:1]
    agent.start()
    server.want_mig({card[0]: True})
    server.in_mig_mode(*card)
    script = "echo /dev/nvidia[0-9]* /dev/nvidia-caps/*; sleep 600"
    server.assign("a", script, gpu_uuids=card, part=Slice(profile="3g.40gb", start=4))
    server.assign("b", script, gpu_uuids=card, part=Slice(profile="2g.20gb", start=2), tenant_id="other")
    server.assign("whole", script, gpu_uuids=rig.gpu_uuids[1:2])
    server.logged("a", "/dev/nvidia0 /dev/nvidia-caps/nvidia-cap140 /dev/nvidia-caps/nvidia-cap141\n")
    server.logged("b", "/dev/nvidia0 /dev/nvidia-caps/nvidia-cap120 /dev/nvidia-caps/nvidia-cap121\n")
    server.logged("whole", "/dev/nvidia1 /dev/nvidia-caps/*\n")

    spec = rig.path("/run/cdi/nvidia.yaml").read_text()
    rig.nvml.fail("nvidia-ctk")
    refused = server.run("c", script, gpu_uuids=card, part=Slice(profile="1g.10gb", start=0))
    assert refused.detail.endswith("nvidia-ctk failed on the node: failed to generate CDI spec")
    assert (rig.nvml.slices(0), rig.path("/run/cdi/nvidia.yaml").read_text()) == ({2: 14, 4: 9}, spec)
    rig.nvml.fail("nvidia-ctk", None)
    rig.nvml.set("no-caps")
    unusable = server.run("d", ["true"], gpu_uuids=card, part=Slice(profile="1g.10gb", start=0))
    assert "/dev/nvidia-caps" in unusable.detail
    assert server.events("d", "started") == []

    rig.nvml.fail("nvidia-ctk")
    server.want_mig({card[0]: False})
    for rank in ("a", "b"):
        server.stop(rank, grace_ms=0)
    server.in_mig_mode()
    agent.end()
    rig.nvml.fail("nvidia-ctk", None)
    agent.start()
    wait_for(lambda: card[0] in rig.path("/run/cdi/nvidia.yaml").read_text())
    server.assign("after", script, gpu_uuids=card)
    server.logged("after", "/dev/nvidia0 /dev/nvidia-caps/*\n")


def daemons(rig):
    """Each one's pipe folder, by its card's index and its user."""
    found = {}
    for folder in rig.path("/run/gpuaas-mps").glob("*/GPU-*"):
        uuid, _, user = folder.name.partition(".")
        found[rig.gpu_uuids.index(uuid), int(user)] = folder / "pipe"
    return found


def pid_of(pipes, program="nvidia-cuda-mps-control"):
    return int((pipes / f"{program}.pid").read_text())


def test_a_container_reaches_only_the_mps_daemon_of_its_card(server, agent, rig):
    rig.import_image("localhost/loose:test", "USER 1000", "ENV CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=100")
    agent.start()
    assert server.inventory.sharing == ["mps", "time_slicing"]
    script = """
        echo $CUDA_MPS_PINNED_DEVICE_MEM_LIMIT $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $(cat /dev/shm/* 2>/dev/null)
        test -S "$CUDA_MPS_PIPE_DIRECTORY/control" && echo reached
        find /run -name control | cut -d/ -f5
        echo done; sleep 600
    """
    loose = {"CUDA_MPS_PIPE_DIRECTORY": "/tmp", "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=80G"}

    def start(rank, index, kind, percent, **fields):
        part = Fraction(kind=kind, memory_mib=800 * percent, compute_percent=percent)
        server.assign(rank, script, gpu_uuids=[rig.gpu_uuids[index]], part=part, **fields)
        server.logged(rank, "done")
        return server.log(rank).split()[:-1]

    first, second = rig.gpu_uuids[:2]
    assert start("small", 0, "mps", 10, env=loose) == ["0=8000M", "10", first, "reached", f"{first}.0"]
    assert start("large", 0, "mps", 25) == ["0=20000M", "25", first, "reached", f"{first}.0"]
    assert start("turns", 0, "time_slicing", 10) == []
    elsewhere = start("user", 1, "mps", 50, tenant_id="other", image="localhost/loose:test")
    assert elsewhere == ["0=40000M", "50", second, "reached", f"{second}.1000"]

    pipes = daemons(rig)
    assert pipes.keys() == {(0, 0), (1, 1000)}
    assert {path.name: path.read_text() for path in pipes[0, 0].glob("set_*")} == {
        "set_default_device_pinned_mem_limit": "20000M",
        "set_default_active_thread_percentage": "25",
        "set_device_pinned_mem_limit": "20000M",
        "set_active_thread_percentage": "25",
    }
    pid, other_pid = pid_of(pipes[0, 0]), pid_of(pipes[1, 1000])
    held = Path(f"/proc/{other_pid}/mounts").read_text()
    assert str(agent.state_dir) not in held
    assert first not in held
    (pipes[0, 0] / "link").symlink_to("control")
    assert not (pipes[0, 0] / "link").exists()
    for rank, memory_mib in {"small": 700, "turns": 300}.items():
        (name,) = [each["Id"] for each in rig.api.containers() if each["Names"][0].endswith(rank)]
        process = rig.api.inspect_container(name)["State"]["Pid"]
        rig.nvml.add_process(0, process, memory_mib=memory_mib, percent=-1, mps=rank == "small")
        assert server.part_sample(rank, lambda sample: sample.memory_used_mib).memory_used_mib == memory_mib

    leaky = {"gpu_uuids": [first], "part": server.assignments["small"].part, "shm_mib": 16, "memory_mib": 512}
    left_mib = []
    for rank in ("leak", "leak-again"):
        server.run(rank, f"cat /dev/zero > /dev/shm/{rank}", **leaky)
        left_mib.append((pipes[0, 0].with_name("shm") / rank).stat().st_size >> 20)
    assert left_mib[0] >= 16 > left_mib[1]

    agent.end()
    (pipes[0, 0] / "control").unlink()  # which must not keep the other daemon from being started again
    orphan_pid = pid_of(pipes[1, 1000], "server")
    os.kill(other_pid, signal.SIGKILL)
    wait_for(lambda: is_gone(other_pid))
    (pipes[1, 1000] / "set_active_thread_percentage").unlink()
    agent.start()
    wait_for((pipes[1, 1000] / "set_active_thread_percentage").exists)
    server.stop("large", grace_ms=0)
    server.exited("large")
    assert not is_gone(pid)
    for rank in ("small", "user"):
        server.stop(rank, grace_ms=0)
        server.exited(rank)
    assert is_gone(pid)
    assert is_gone(orphan_pid)
    assert daemons(rig) == {}

    rig.nvml.fail("nvidia-cuda-mps-control")
    refused = server.run("late", ["true"], gpu_uuids=[first], part=server.assignments["small"].part)
    assert refused.detail.startswith(f"Could not set up MPS on {first}")
    assert "already running" in refused.detail
    assert daemons(rig) == {}


def add_adapter(root, number, state, layer="InfiniBand"):
    files = {
        f"infiniband/mlx5_{number}/ports/1/state": state,
        f"infiniband/mlx5_{number}/ports/1/link_layer": layer,
        f"infiniband/mlx5_{number}/ports/1/gids/0": f"fe80:0000:0000:000{number}:0002:c903:00f9:bfa1",
        f"infiniband_verbs/uverbs{number}/ibdev": f"mlx5_{number}",
    }
    for name, text in files.items():
        (root / "sys/class" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "sys/class" / name).write_text(f"{text}\n")
    (root / "dev/infiniband").mkdir(parents=True, exist_ok=True)
    for name in (f"uverbs{number}", f"umad{number}", "rdma_cm"):
        (root / "dev/infiniband" / name).unlink(missing_ok=True)
        os.mknod(root / "dev/infiniband" / name, stat.S_IFCHR | 0o666, Path(os.devnull).stat().st_rdev)


def test_rdma_devices_go_only_to_a_rank_that_is_given_them(server, agent, tmp_path):
    add_adapter(tmp_path, 0, "1: DOWN")
    add_adapter(tmp_path, 1, "4: ACTIVE")
    add_adapter(tmp_path, 2, "4: ACTIVE", "Ethernet")
    agent.start()
    assert (server.inventory.rdma_devices, server.inventory.fabric) == (["mlx5_1", "mlx5_2"], "ib-fe80000000000001")

    script = "echo $(ls /dev/infiniband 2>/dev/null); ulimit -l; grep -E 'CapBnd|NoNewPrivs' /proc/self/status"
    # Under the usual memlock limit of 8 MiB, which not every test machine lets root raise.
    assert server.run("with", script, rdma=True, memory_mib=7).exit_code == 0
    assert server.run("without", script).exit_code == 0
    given, plain = server.log("with").splitlines(), server.log("without").splitlines()
    assert given[:2] == ["rdma_cm uverbs1 uverbs2", str(7 << 10)]
    assert plain[0] == ""
    assert plain[1] != given[1]
    assert plain[2:] == given[2:]
