"""scp, sftp and rsync, into an image that has no scp or sftp-server."""

import os
import stat
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.rigs.workbench import UNPRIVILEGED_IMAGE


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/deep er/empty").mkdir(parents=True)
    (tmp_path / "project/weights").write_bytes(os.urandom(3 << 20))
    (tmp_path / "project/deep er/nothing é").touch()
    script = tmp_path / "project/run.sh"
    script.write_text("echo ran\n")
    script.chmod(0o750)
    os.utime(script, (1_000_000_000, 1_000_000_000))
    return tmp_path / "project"


@pytest.mark.parametrize("tool", [("scp", "-rp"), ("scp", "-Orp"), ("rsync", "-a")], ids=" ".join)
def test_a_folder_goes_there_and_back(me, box, project, tmp_path, tool):
    there = f"copy{tool[1]}"
    me.sh(box, f"mkdir {there}")
    me.succeed(*tool, project, f"{box}@gateway:{there}")
    assert me.sh(box, f"/workspace/{there}/project/run.sh") == "ran\n"
    (tmp_path / "back").mkdir()
    me.succeed(*tool, f"{box}@gateway:{there}/pro*", tmp_path / "back")
    assert subprocess.run(["diff", "-r", project, tmp_path / "back/project"]).returncode == 0
    script = (tmp_path / "back/project/run.sh").stat()
    assert (stat.S_IMODE(script.st_mode), script.st_mtime) == (0o750, 1_000_000_000)
    missing = me.run(*tool, f"{box}@gateway:absent", tmp_path)
    assert missing.returncode != 0
    assert b"No such file" in missing.stderr


def test_sftp_manages_files(me, box, project):
    commands = f"""
        pwd
        mkdir kept
        put {project}/run.sh kept/a
        rename kept/a kept/b
        ln -s b kept/link
        chmod 600 kept/b
        mkdir kept/gone
        rmdir kept/gone
        put {project}/run.sh kept/c
        rm kept/c
        ls -l kept
    """
    shown = me.succeed("sftp", "-b", "-", f"{box}@gateway", stdin=commands.encode())
    assert "directory: /workspace" in shown
    listed = {line.split()[-1]: line.split()[0] for line in shown.splitlines() if line[:3] in ("-rw", "lrw", "drw")}
    assert listed == {"b": "-rw-------", "link": "lrwxrwxrwx"}
    assert me.sh(box, "cat kept/link") == "echo ran\n"


@pytest.mark.parametrize("flags", ["-q", "-qO"])
def test_links_and_paths_stay_inside_the_container(me, box, tmp_path, flags):
    on_the_node = tmp_path / "on-the-node"
    on_the_node.write_text("the node's")
    me.sh(box, f"ln -sf {on_the_node} absolute; ln -sf ../../../../../../../..{on_the_node} relative; mkfifo f{flags}")
    for path in ("absolute", "relative", on_the_node, f"/proc/self/root{on_the_node}", "/proc/self/fd/0", f"f{flags}"):
        assert me.run("scp", flags, f"{box}@gateway:{path}", tmp_path / "got").returncode != 0, path
    assert me.run("scp", flags, me.config, f"{box}@gateway:absolute").returncode != 0
    assert on_the_node.read_text() == "the node's"
    assert not (tmp_path / "got").exists()


def test_files_are_served_with_the_rights_and_limits_of_the_containers_user(bench, me):
    box = bench.launch(image=UNPRIVILEGED_IMAGE)
    me.succeed("scp", me.config, f"{box}@gateway:mine")
    assert me.sh(box, "stat -c %u:%g mine") == "1000:1000\n"
    for flags in ("-q", "-qO"):
        assert b"Permission denied" in me.run("scp", flags, me.config, f"{box}@gateway:/etc/mine").stderr

    with me.running("-s", f"{box}@gateway", "sftp") as sftp:
        sftp.stdin.write(b"\0\0\0\5\1\0\0\0\3")
        sftp.stdin.flush()
        assert sftp.stdout.read(5)[4] == 2
        [server] = [
            each
            for each in psutil.process_iter(["cmdline", "uids"])
            if "gpuaas.agent.access.files" in (each.info["cmdline"] or []) and each.info["uids"] == (1000, 1000, 1000)
        ]
        proc = Path(f"/proc/{server.pid}")
        assert {"CapPrm:\t0000000000000000", "NoNewPrivs:\t1"} <= set((proc / "status").read_text().splitlines())
        assert sorted(each.name for each in (proc / "fd").iterdir()) == ["0", "1", "2"]
        assert "libpod" in (proc / "cgroup").read_text()
        assert "gpuaas.agent" not in me.sh(box, "ps")
    bench.api.delete(f"workloads/{box}")
