import signal
import stat
import subprocess
import sys

import pytest

from gpuaas.agent.options import parse_options
from gpuaas.protocol.node import Removed
from tests.agent.waits import is_gone, wait_for


def test_a_node_joins_once_and_keeps_its_identity(server, process_agent):
    server.join_failures = [503, 500]
    process_agent.start("--name", "rack-1", "--cpus", "64", "--memory-gib", "512", "--disk-gib", "2000")

    assert len(server.joins) == 3
    assert len({join.credential for join in server.joins}) == 1
    inventory = server.joins[0].inventory
    assert (inventory.hostname, inventory.simulated, len(inventory.gpus)) == ("rack-1", True, 2)
    assert (inventory.cpu_milli, inventory.memory_mib, inventory.disk_mib) == (64_000, 512 << 10, 2000 << 10)
    assert stat.S_IMODE((process_agent.state_dir / "credential.json").stat().st_mode) == 0o600

    second = process_agent.run()
    assert second.returncode == 1
    assert "Another agent is using" in second.stderr

    assert process_agent.end(signal.SIGINT) == 0
    process_agent.start("--token", "ignored")
    assert len(server.joins) == 3
    assert server.hellos[-1].inventory.gpus == inventory.gpus


def test_a_refused_join_prints_the_servers_reason(process_agent):
    result = process_agent.run("--token", "stale")
    assert result.returncode == 1
    assert "This join token has expired." in result.stderr


def test_a_removed_node_leaves_nothing_behind(server, process_agent):
    process_agent.start()
    server.assign("r", "echo $$; exec sleep 600")
    server.logged("r", "\n")
    server.send('{"type": "from_a_newer_server"}')
    server.send(Removed())

    assert process_agent.process.wait(timeout=30) == 0
    assert is_gone(int(server.log("r")))
    assert not (process_agent.state_dir / "workspaces").exists()
    assert not (process_agent.state_dir / "credential.json").exists()


def test_sigusr1_stops_every_rank_and_says_why(server, process_agent):
    process_agent.start()
    server.assign("idle", [])
    server.assign("stubborn", "trap '' TERM; echo ready; sleep 600")
    server.logged("stubborn", "ready")
    server.started("idle")

    assert process_agent.end(signal.SIGUSR1) == 0
    assert {event.detail for event in server.events(kind="exited")} == {"The node was shut down."}
    assert server.exited("stubborn").exit_code == 137
    wait_for(lambda: not process_agent.shims())


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--simulate", "H100"),
        ("--simulate", "65xH100:80"),
        ("--server", "example.test"),
        ("--engine", "tcp://127.0.0.1:1"),
        ("--cpus", "nan"),
        ("--name", "a\nb"),
        ("--allow-network", "10.0.0.0/8; flush ruleset"),
    ],
)
def test_a_bad_flag_is_named(flag, value, capsys):
    with pytest.raises(SystemExit):
        parse_options(["--state-dir", "state", "--server", "http://127.0.0.1:1", flag, value])
    assert f"argument {flag}: must" in capsys.readouterr().err


def test_a_demo_node_loads_nothing_that_it_does_not_need():
    script = "import sys, gpuaas.agent.lifetime; print(*{'django', 'docker', 'pynvml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
