import subprocess

import pytest

from provisioning.access.models import SshKey


@pytest.fixture
def make_key(tmp_path):
    def make(*flags):
        subprocess.run(["ssh-keygen", "-q", "-N", "", "-C", "me@laptop", *flags, "-f", tmp_path / "key"], check=True)
        return (tmp_path / "key.pub").read_text()

    return make


@pytest.mark.parametrize("flags", [("-t", "ed25519"), ("-t", "ecdsa"), ("-t", "rsa", "-b", "2048")], ids=" ".join)
def test_a_key_is_named_and_fingerprinted_as_openssh_does(acme, make_key, tmp_path, flags):
    line = make_key(*flags)
    key = acme.post("ssh-keys", public_key=f"  {line}")
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", tmp_path / "key.pub"], text=True).split()[1]
    assert (key["name"], key["fingerprint"], key["public_key"]) == ("me@laptop", fingerprint, line.rsplit(" ", 1)[0])


def test_a_private_key_is_neither_stored_nor_quoted(acme, make_key, tmp_path):
    make_key("-t", "ed25519")
    private = (tmp_path / "key").read_text()
    refusal = acme.refusal("POST", "ssh-keys", {"public_key": private})
    assert "This is a private key" in refusal["detail"]
    assert not any(line in str(refusal) for line in private.splitlines())
    assert not SshKey.objects.exists()


def test_weak_and_damaged_keys_are_refused_with_the_cause(acme, make_key):
    weak = make_key("-t", "rsa", "-b", "1024")
    for line, cause in [
        (weak, "1024 bits is too weak"),
        ("ssh-dss AAAAB3NzaC1kc3M=", "DSA keys are too weak"),
        (weak[:100], "damaged or cut short"),
        (weak.replace("ssh-rsa", "ssh-ed25519"), "damaged or cut short"),
        ("ssh-ed25519 é\0", "damaged or cut short"),
        (weak + weak, "one key, on one line"),
        (f'command="true" {weak}', "Must be the line"),
        ("", "Must be the line"),
    ]:
        assert cause in acme.refusal("POST", "ssh-keys", {"public_key": line})["detail"], line


def test_a_key_is_its_users_own_though_another_may_list_it_too(cloud, acme, make_key):
    line, colleague = make_key("-t", "ed25519"), cloud.add_member("acme", "member")
    theirs, mine = colleague.post("ssh-keys", public_key=line), acme.post("ssh-keys", public_key=line, name="Mine")
    assert "as 'Mine'" in acme.refusal("POST", "ssh-keys", {"public_key": line})["detail"]
    assert acme.list("ssh-keys") == [mine]
    assert acme.refusal("DELETE", f"ssh-keys/{theirs['id']}")["status"] == 404
    acme.delete(f"ssh-keys/{mine['id']}")
    assert (acme.list("ssh-keys"), colleague.list("ssh-keys")) == ([], [theirs])
    assert [each["action"] for each in acme.list("audit")[:3]] == ["ssh_key.remove", "ssh_key.add", "ssh_key.add"]


def test_an_api_key_that_cannot_enter_workloads_cannot_add_one_that_can(acme, make_key):
    narrow = acme.post("keys", name="narrow", scopes=["account:write"])["key"]
    body = {"public_key": make_key("-t", "ed25519")}
    assert acme.refusal("POST", "ssh-keys", body, Authorization=f"Bearer {narrow}")["code"] == "missing_scope"
