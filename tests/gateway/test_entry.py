"""Who gets in, and for how long."""

import signal
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed

from gpuaas.agent.access.ssh_library import asyncssh
from gpuaas.protocol.tunnel import NODE_USER
from tests.rigs.openssh import OpenSsh
from tests.rigs.sites import Site


@contextmanager
def logged_in(person, box):
    with person.running(f"{box}@gateway", "cat") as ssh:
        assert echoes(ssh)
        yield ssh


def echoes(ssh):
    ssh.stdin.write(b"hello\n")
    ssh.stdin.flush()
    return ssh.stdout.readline() == b"hello\n"


def farewell(ssh):
    assert ssh.wait(60) == 255
    return ssh.stderr.read().decode()


def test_another_tenant_gets_in_nowhere_and_learns_nothing(bench, box, tmp_path):
    rival = OpenSsh.enrolled(tmp_path, bench.rival)
    refusals = {rival.refusal(user).replace(f"{user}@", "") for user in (box, "box", "wl_absent")}
    assert len(refusals) == 1
    assert "None of your keys" in refusals.pop()
    assert rival.run("scp", rival.config, f"{box}@gateway:").returncode != 0
    assert bench.rival.post(f"workloads/{box}/tickets").status_code == 404


def test_listing_anothers_key_neither_locks_them_out_nor_leads_them_by_a_name(bench, me, box):
    claimed = bench.rival.post("ssh-keys", json={"public_key": me.public_key}).json()
    assert me.sh(box, "echo in") == "in\n"
    assert "None of your keys" in me.refusal("box")
    bench.rival.delete(f"ssh-keys/{claimed['id']}").raise_for_status()


def test_removing_a_key_closes_its_connections_and_no_others(bench, me, box, tmp_path):
    laptop = OpenSsh.enrolled(tmp_path, bench.api, key_type="rsa")
    with logged_in(laptop, box) as lost, logged_in(me, box) as kept:
        bench.api.delete(f"ssh-keys/{laptop.key_id}").raise_for_status()
        assert "access to this workload has ended" in farewell(lost)
        assert echoes(kept)
    assert "None of your keys" in laptop.refusal(box)


def test_demoting_an_admin_and_removing_a_member_end_their_access(bench, box, tmp_path):
    api, member_id = bench.add_member("colleague@example.com", "admin")
    colleague, own_box = OpenSsh.enrolled(tmp_path, api, key_type="ecdsa"), bench.launch(api)
    site = Site(bench.ticket(box, api))
    site.redeem()
    with logged_in(colleague, box) as as_admin, logged_in(colleague, own_box) as as_owner, site.socket("/echo") as page:
        bench.api.patch(f"members/{member_id}", json={"role": "member"}).raise_for_status()
        assert "access to this workload has ended" in farewell(as_admin)
        with pytest.raises(ConnectionClosed):
            page.recv(60)
        assert site.request("GET", "/").status_code == 403
        assert echoes(as_owner)
        bench.api.delete(f"members/{member_id}").raise_for_status()
        assert "access to this workload has ended" in farewell(as_owner)
    assert "None of your keys" in colleague.refusal(own_box)
    bench.api.delete(f"workloads/{own_box}")


def test_the_owner_is_told_why_not(bench, me, box):
    twin = bench.launch(name="box", ports=[7000])
    site = Site(bench.ticket(twin))
    site.redeem()
    assert "2 of your workloads have that name" in me.refusal("box")
    with logged_in(me, twin) as ssh:
        bench.api.post(f"workloads/{twin}/stop")
        ssh.wait(60)
    bench.reach(twin, "stopped")
    assert "box is stopped. Start it first." in me.refusal(twin)
    assert "box is stopped" in site.request("GET", "/").text
    bench.api.delete(f"workloads/{twin}")
    bench.reach(twin, "terminated")


async def test_a_node_needs_its_credential(me):
    with pytest.raises(asyncssh.PermissionDenied):
        await asyncssh.connect(
            "127.0.0.1",
            me.port,
            username=NODE_USER,
            password="not a node's credential",
            known_hosts=None,
            config=None,
            client_keys=None,
        )


def test_connections_outlast_the_web_server_and_passes_outlast_the_gateway(bench, me, box):
    site = Site(bench.ticket(box))
    site.redeem()
    with logged_in(me, box) as ssh, site.socket("/echo") as page:
        bench.stack.kill("web")
        page.send("still here")
        assert echoes(ssh)
        assert page.recv(60) == "still here"
    bench.stack.kill("gateway", signal.SIGTERM)
    assert me.sh(box, "echo back") == "back\n"
    assert site.request("GET", "/").status_code == 200
