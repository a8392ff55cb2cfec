"""The machine's own OpenSSH and rsync, with a key, a home and settings that are the test's."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from gpuaas.protocol.node import GatewayAddress

_PATIENCE_S = 120


class OpenSsh:
    """A person with a new key. Any host name leads to the gateway."""

    def __init__(self, home, gateway, key_type="ed25519"):
        if missing := [name for name in ("ssh", "scp", "sftp", "ssh-keygen", "rsync") if not shutil.which(name)]:
            pytest.skip(f"{', '.join(missing)} is missing. On Debian: apt-get install openssh-client rsync")
        self.home = home
        self.config = home / "config"
        home.mkdir(exist_ok=True)
        subprocess.run(["ssh-keygen", "-q", "-t", key_type, "-N", "", "-f", home / "key"], check=True)
        self.public_key = (home / "key.pub").read_text()
        self.port = gateway.port
        (home / "known_hosts").write_text(f"gateway {gateway.host_key}\n")
        self.config.write_text(f"""
            HostName {gateway.host}
            Port {self.port}
            HostKeyAlias gateway
            UserKnownHostsFile {home}/known_hosts
            StrictHostKeyChecking yes
            IdentityFile {home}/key
            IdentitiesOnly yes
            ExitOnForwardFailure yes
        """)
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm"}

    @classmethod
    def enrolled(cls, home, api, **options):
        """With the key in the profile of the API key's holder."""
        gateway = api.get("gateway").json()
        address = GatewayAddress(**{name.removeprefix("ssh_"): value for name, value in gateway.items()})
        person = cls(home, address, **options)
        person.key_id = api.post("ssh-keys", json={"public_key": person.public_key}).raise_for_status().json()["id"]
        return person

    def run(self, program, *arguments, stdin=b""):
        return subprocess.run(
            self._argv(program, arguments),
            input=stdin,
            env=self._env,
            cwd=self.home,
            capture_output=True,
            timeout=_PATIENCE_S,
            start_new_session=True,
        )

    def succeed(self, program, *arguments, stdin=b""):
        result = self.run(program, *arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode()

    def sh(self, user, script):
        return self.succeed("ssh", f"{user}@gateway", script)

    def refusal(self, user):
        result = self.run("ssh", f"{user}@gateway", "echo in")
        assert (result.returncode, result.stdout) == (255, b"")
        return result.stderr.decode()

    @contextmanager
    def running(self, *arguments, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        argv = self._argv("ssh", arguments)
        with subprocess.Popen(argv, env=self._env, cwd=self.home, start_new_session=True, **streams) as process:
            try:
                yield process
            finally:
                process.kill()

    def _argv(self, program, arguments):
        settings = ["-e", f"ssh -F {self.config}"] if program == "rsync" else ["-F", self.config]
        return [program, *settings, *arguments]
