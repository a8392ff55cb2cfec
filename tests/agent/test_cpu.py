from gpuaas.agent.container import cgroups
from tests.agent.waits import wait_for


def test_work_in_a_shell_counts_as_the_ranks(server, agent):
    def latest():
        return next((each.cpu_milli for beat in server.heartbeats[-1:] for each in beat.activities), None)

    server.assign("r", "sleep 600")
    wait_for(lambda: latest() == 0)
    server.open_terminal("t", "r")
    server.type("t", "while :; do :; done\n")
    wait_for(lambda: (latest() or 0) > 20)


def test_a_group_of_the_second_version_is_read(tmp_path):
    (tmp_path / "7").mkdir()
    (tmp_path / "7/cgroup").write_text("0::/rank.scope\n")
    (tmp_path / "rank.scope").mkdir()
    (tmp_path / "rank.scope/cpu.stat").write_text("usage_usec 2500000\nuser_usec 2000000\n")
    assert cgroups.read_cpu_s(cgroups.cpu_counter(7, tmp_path, tmp_path)) == 2.5
