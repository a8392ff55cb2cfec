"""Stock OpenSSH into a container, on a node that nothing can dial."""

import fcntl
import os
import signal
import socket
import struct
import termios
import threading

import httpx
import psutil

from gpuaas.server.launcher.ports import free_port, is_listening


def test_a_command_has_its_own_streams_status_and_the_workloads_surroundings(bench, me, box):
    assert bench.rig.sh("ip route show default") == ""
    script = 'ls /dev/nvidia[0-9] >/dev/null && echo "$COLOUR $PWD"; which sshd sftp-server scp; wc -c >&2; exit 7'
    result = me.run("ssh", f"{box}@gateway", script, stdin=bytes(100_000))
    assert (result.returncode, result.stdout, result.stderr) == (7, b"teal /workspace\n", b"100000\n")


def test_a_name_a_rank_and_a_shell_that_reads_its_input(me, box):
    for user in ("box", f"{box}.0"):
        assert me.succeed("ssh", "-T", f"{user}@gateway", stdin=b"echo $GPUAAS_WORKLOAD_ID") == f"{box}\n"
    assert "has no running rank 3" in me.refusal(f"{box}.3")


def test_bytes_pass_unchanged_both_ways_at_once(me, box):
    data = os.urandom(12 << 20)
    assert me.run("ssh", f"{box}@gateway", "cat", stdin=data).stdout == data


def test_a_terminal_has_its_size_and_follows_it(me, box):
    master, slave = os.openpty()

    def shown(text, seen=b""):
        while text not in seen:
            seen += os.read(master, 4096)
        return True

    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 31, 101, 0, 0))
    with me.running(f"{box}@gateway", stdin=slave, stdout=slave, stderr=slave) as ssh:
        os.close(slave)
        assert shown(b"# ")
        os.write(master, b'echo "$TERM $(stty size)"\n')
        assert shown(b"xterm 31 101")
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        ssh.send_signal(signal.SIGWINCH)
        os.write(master, b"until [ \"$(stty size)\" = '40 120' ]; do sleep 0.02; done; exit 3\n")
        assert ssh.wait(60) == 3
    os.close(master)


def test_a_reader_that_stalls_holds_the_writer_back_and_leaving_hangs_up(bench, me, box):
    def writers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["/bin/yes", box]]

    def written_bytes():
        before = writer.io_counters().write_chars
        me.sh(box, "true")
        return before if before == writer.io_counters().write_chars else None

    with me.running(f"{box}@gateway", f"/bin/yes {box}; true") as ssh:
        ssh.stdout.read(1)
        [writer] = writers()
        assert bench.stack.wait_for(written_bytes, "the writer to be held back", timeout_s=30) < 32 << 20
    bench.stack.wait_for(lambda: not writers(), "the command to be hung up on")


def test_forwards_reach_the_containers_localhost_and_nothing_else(bench, me, box):
    local, socks = free_port(), free_port()
    with me.running("-N", "-L", f"127.0.0.1:{local}:localhost:7000", "-D", f"127.0.0.1:{socks}", f"{box}@gateway"):
        bench.stack.wait_for(lambda: is_listening("127.0.0.1", socks), "ssh to listen")
        assert httpx.get(f"http://127.0.0.1:{local}/a?b", trust_env=False).json()["uri"] == "/a?b"
        with socket.create_connection(("127.0.0.1", socks)) as proxied, proxied.makefile("rb") as replies:
            proxied.sendall(struct.pack("!BBH4Bx", 4, 1, 7000, 127, 0, 0, 1))
            assert replies.read(8)[1] == 90
            proxied.sendall(b"GET /socks HTTP/1.0\r\n\r\n")
            assert b'"/socks"' in replies.read()
    # The node's own localhost has the server on this port.
    assert b"Nothing listens" in me.run("ssh", "-W", f"localhost:{bench.stack.port}", f"{box}@gateway").stderr
    assert b"own localhost" in me.run("ssh", "-W", "elsewhere.invalid:7000", f"{box}@gateway").stderr


def test_a_remote_forward_opens_inside_the_container_for_as_long_as_the_login(bench, me, box):
    def greet():
        with listener.accept()[0] as caller:
            caller.sendall(b"from the laptop")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        forward = f"7100:127.0.0.1:{listener.getsockname()[1]}"
        assert me.succeed("ssh", "-R", forward, f"{box}@gateway", "nc 127.0.0.1 7100") == "from the laptop"
    bench.stack.wait_for(lambda: ":7100" not in me.sh(box, "netstat -ltn"), "the port to close")
    assert b"forwarding failed" in me.run("ssh", "-R", "7000:127.0.0.1:1", f"{box}@gateway", "true").stderr


def test_a_login_is_in_the_audit_log(bench, me, box):
    def logins():
        return [each for each in bench.api.get("audit").json()["results"] if each["action"] == "workload.ssh"]

    me.sh(box, "true")
    entry = bench.stack.wait_for(logins, "the login to be recorded")[0]
    [key] = bench.api.get("ssh-keys").json()["results"]
    assert (entry["actor"], entry["detail"]["fingerprint"]) == ("operator@example.com", key["fingerprint"])
