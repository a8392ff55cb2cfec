"""OpenSSH itself says what it makes of the file. It connects to nothing."""

import subprocess

import pytest

from gpuaas.cli import ssh_config
from gpuaas.client import Client, ClientError
from tests.client.scripted import page, reply, workload

HOST_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
GATEWAY = {"ssh_host": "gateway.example", "ssh_port": 2222, "ssh_host_key": HOST_KEY}
ME = {"user": {"id": "", "email": "me"}, "tenant": None, "role": None, "scopes": []}


def refresh(server, *names, theirs=(), gateway=GATEWAY):
    owned = [*((name, "me") for name in names), *((name, "them") for name in theirs)]
    found = [workload(id=f"wl_{number:020}", name=name, owner=owner) for number, (name, owner) in enumerate(owned)]
    server.script += [reply(gateway), page(), page(*found), reply(ME)]
    with Client() as cloud:
        return list(ssh_config.refresh(cloud).values())


def settings(home, host):
    command = ["ssh", "-F", home / ".ssh/config", "-G", host]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def test_a_name_reaches_the_gateway_and_the_users_own_settings_still_hold(server, home):
    (home / "dotfiles").write_text("Compression yes\nHost work\n  Port 7\nHost *\n  User me\n")
    (home / ".ssh/config").symlink_to(home / "dotfiles")
    ssh_config.add_include()
    assert refresh(server, "box") == refresh(server, "box") == ["box"]
    box, work = settings(home, "box"), settings(home, "work")
    assert (box["hostname"], box["port"], box["user"]) == ("gateway.example", "2222", "wl_" + "0" * 20)
    assert (home / box["userknownhostsfile"]).read_text() == f"{box['hostkeyalias']} {HOST_KEY}\n"
    assert (work["hostname"], work["port"], work["user"], work["compression"]) == ("work", "7", "me", "yes")
    assert ssh_config.is_included()
    assert (home / ".ssh/config").is_symlink()


def test_no_name_shadows_a_host_that_is_in_use(server, home, tmp_path):
    (home / ".ssh/config").write_text("Include more/*\nHost=Bastion\n  ProxyJump me@jump:22\n")
    (home / ".ssh/more").mkdir()
    (home / ".ssh/more/lab").write_text('Host "node-*"\n')
    (home / ".ssh/known_hosts").write_text(f"hashed {HOST_KEY}\n")
    subprocess.run(["ssh-keygen", "-q", "-H", "-f", home / ".ssh/known_hosts"], check=True, capture_output=True)
    with (home / ".ssh/known_hosts").open("a") as file:
        file.write(f"[seen]:2200,10.0.0.1 {HOST_KEY}\n")
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/hosts").write_text("10.0.0.2 nas # box\n")
    taken = ["localhost", "bastion", "jump", "node-1", "hashed", "seen", "nas"]
    assert refresh(server, *taken, "box") == [*(f"{name}.gpuaas" for name in taken), "box"]


def test_odd_shared_and_other_peoples_names_get_only_their_ids(server):
    odd = ["github.com", "*", "a b", "x\nProxyCommand evil", "2130706433", "wl_" + "0" * 20, "twin", "twin"]
    hosts = refresh(server, *odd, theirs=["box"])
    assert hosts == [f"wl_{number:020}" for number in range(9)]
    lines = ssh_config.hosts_path().read_text().splitlines()
    assert [line for line in lines if line.startswith("Host ")] == [f"Host {each}" for each in hosts]


@pytest.mark.parametrize("field", ["ssh_host", "ssh_host_key"])
def test_the_server_cannot_write_settings_of_its_own(server, field):
    with pytest.raises(ClientError, match="malformed"):
        refresh(server, "box", gateway={**GATEWAY, field: f"{GATEWAY[field]}\nProxyCommand evil"})
    assert not ssh_config.hosts_path().exists()
