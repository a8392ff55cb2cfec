"""A real install whose one node runs Podman in a network namespace that nothing can dial into.

Its image has busybox and rsync, and no sshd, sftp-server or scp. JupyterLab is mounted from `.venv/jupyter`:

    .venv/bin/python -m gpuaas.server.launcher.conda .venv/jupyter python=3.12 pip
    .venv/jupyter/bin/python -m pip install jupyterlab==4.4.10
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rigs.first_operator import first_operator_keys, founder_key, invited_key
from tests.rigs.podman import IMAGE as BUSYBOX
from tests.rigs.podman import podman_rig
from tests.rigs.stack import Stack

WITH_TOOLS = {"image": "localhost/workbench:test", "mounts": {"jupyter": "/opt/jupyter"}}  # for a spec
UNPRIVILEGED_IMAGE = "localhost/unprivileged:test"
_JUPYTER = (Path(__file__).parents[2] / ".venv/jupyter").resolve()
_PYTHON_LIBRARIES = ("dl.so.2", "gcc_s.so.1", "m.so.6", "pthread.so.0", "rt.so.1", "stdc++.so.6", "util.so.1")


@contextmanager
def workbench(state_dir):
    if not (_JUPYTER / "bin/jupyter-lab").exists() or not shutil.which("rsync"):
        pytest.skip("JupyterLab or rsync is not installed (see tests/rigs/workbench.py)")
    stack = Stack(demo=False)
    try:
        stack.start(wait=False)
        with podman_rig(gpus=8) as rig:
            _import_images(rig)
            stack.wait_for(lambda: "Press Ctrl-C" in stack.output, "the stack to be ready")
            operator, api = first_operator_keys(stack)
            rig.forward(stack.port)
            rig.forward(api.get("gateway").json()["ssh_port"])
            token = operator.post("operator/join-tokens").json()["token"]
            flags = [f"--state-dir={state_dir}", f"--server={stack.url}", f"--token={token}", f"--engine={rig.engine}"]
            argv = [*rig.enter, sys.executable, "-m", "gpuaas.agent", *flags, "--cpus=16", "--memory-gib=8"]
            with subprocess.Popen([*argv, "--disk-gib=8"], env=os.environ | rig.agent_env) as agent:
                try:
                    yield Workbench(stack, rig, operator, api)
                finally:
                    agent.terminate()
    finally:
        stack.close()


class Workbench:
    """`api` is the admin of the tenant Acme, and `rival` that of another."""

    def __init__(self, stack, rig, operator, api):
        self.stack, self.rig, self.operator, self.api = stack, rig, operator, api
        [offer] = stack.wait_for(lambda: operator.get("operator/offers").json()["results"], "an offer to be proposed")
        operator.patch(f"operator/offers/{offer['id']}", json={"price_micros_per_hour": 1000, "published": True})
        operator.post("finance/tenants/acme/credits", json={"amount_micros": 10_000_000})
        mount = {"id": "jupyter", "source": {"kind": "folder", "location": str(_JUPYTER)}, "pools": ["default"]}
        operator.post("operator/mounts", json={**mount, "grants": [{"tenant": "acme"}]}).raise_for_status()
        self.rival = founder_key(stack, "rival")

    def launch(self, api=None, **spec):
        api = api or self.api
        spec = {"kind": "instance", "image": BUSYBOX, "grace_s": 0, **spec}
        workload_id = api.post("workloads", json=spec).raise_for_status().json()["id"]
        self.reach(workload_id, "running")
        return workload_id

    def reach(self, workload_id, state):
        def is_there():
            workload = self.api.get(f"workloads/{workload_id}").json()
            assert workload["state"] != "failed", workload["reason"]
            return workload["state"] == state

        self.stack.wait_for(is_there, f"it to be {state}")

    def add_member(self, email, role):
        """Their client, and their id as a member."""
        client = invited_key(self.stack, self.api, email, role)
        members = self.api.get("members").json()["results"]
        return client, next(member["id"] for member in members if member["user"]["email"] == email)

    def ticket(self, workload_id, api=None, **draft):
        return (api or self.api).post(f"workloads/{workload_id}/tickets", json=draft).raise_for_status().json()["url"]


def _import_images(rig):
    rsync = shutil.which("rsync")
    libraries = [*map(Path, re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", rsync], text=True)))]
    libc = next(path for path in libraries if path.name.startswith("libc.so"))
    libraries += [libc.with_name(f"lib{name}") for name in _PYTHON_LIBRARIES]
    files = {str(path).lstrip("/"): path.read_bytes() for path in libraries}
    files["bin/rsync"] = Path(rsync).read_bytes()
    files["bin/python"] = b'#!/bin/sh\nexec /opt/jupyter/bin/python "$@"\n'
    files["bin/jupyter-lab"] = b'#!/bin/sh\nexec python -m jupyterlab "$@"\n'
    rig.import_image(WITH_TOOLS["image"], files=files)
    rig.import_image(UNPRIVILEGED_IMAGE, "USER 1000:1000")
