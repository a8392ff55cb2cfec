"""Whether this machine can run tenants' containers within their limits."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from gpuaas.agent.container import cdi, firewall, overlay
from gpuaas.agent.container.disks import Disk
from gpuaas.agent.container.engine import Engine
from gpuaas.agent.errors import AgentError
from gpuaas.agent.findings import Finding
from gpuaas.agent.options import Options
from gpuaas.agent.programs import find_program
from gpuaas.protocol.node import Gpu

# Older versions lack CDI in their API, or drop the request without a word.
OLDEST_DOCKER = (25, 0)
OLDEST_PODMAN = (5, 4)


def check_containers(options: Options, gpus: list[Gpu]) -> list[Finding]:
    if os.geteuid() != 0:
        return [Finding("error", "The agent sets up firewall rules and disks, so it needs root. Run it with sudo.")]
    findings = _check_engine(Engine(options.engine))
    if gpus:
        findings.append(_check_cdi(gpus))
    return [*findings, _check_firewall(options), _check_workspaces(options.state_dir), _check_overlay()]


def _check_engine(engine: Engine) -> list[Finding]:
    try:
        with engine.api() as api:
            version, info = api.version(), api.info()
    except AgentError as error:
        advice = "Start Docker, or run `systemctl enable --now podman.socket`, or name the socket with --engine."
        return [Finding("error", f"{error} {advice}")]
    return judge_engine(version, info)


def judge_engine(version: dict[str, Any], info: dict[str, Any]) -> list[Finding]:
    podman = any("Podman" in part["Name"] for part in version.get("Components") or [])
    name, oldest = ("Podman", OLDEST_PODMAN) if podman else ("Docker", OLDEST_DOCKER)
    engine = f"{name} {version['Version']}"
    errors = []
    if tuple(map(int, re.findall(r"\d+", version["Version"])[:2])) < oldest:
        errors.append(f"{engine} cannot hand out GPUs through CDI. Upgrade to {oldest[0]}.{oldest[1]} or later.")
    elif not podman and not info.get("CDISpecDirs"):
        errors.append(
            f'{engine} has CDI turned off. Add "features": {{"cdi": true}} to /etc/docker/daemon.json and restart it.'
        )
    if any("rootless" in option for option in info.get("SecurityOptions") or []):
        errors.append(f"{engine} runs rootless, out of the firewall's reach. Name root's socket with --engine.")
    if not podman and not (info.get("MemoryLimit") and info.get("CpuCfsQuota")):
        errors.append(f"{engine} cannot limit memory and CPU. Turn on those cgroup controllers in the kernel.")
    findings = [Finding("error", text) for text in errors] or [Finding("ok", f"{engine} answers.")]
    if not podman and not info.get("LiveRestoreEnabled"):
        advice = 'Add "live-restore": true to /etc/docker/daemon.json.'
        findings.append(Finding("warning", f"Restarting or upgrading Docker will end every workload. {advice}"))
    return findings


def _check_cdi(gpus: list[Gpu]) -> Finding:
    devices = cdi.device_files()
    if missing := [str(gpu.index) for gpu in gpus if not devices.get(gpu.uuid)]:
        advice = f"Install the NVIDIA Container Toolkit and run: {cdi.GENERATE}"
        return Finding("error", f"No CDI spec lists GPU {', '.join(missing)} by UUID. {advice}")
    return Finding("ok", "The CDI spec lists every GPU by UUID.")


def _check_firewall(options: Options) -> Finding:
    try:
        firewall.apply([], [], options.allow_network, dry_run=True)
    except AgentError as error:
        return Finding("error", f"Tenants cannot be isolated. {error} Install the nftables package.")
    return Finding("ok", "nftables accepts the rules that isolate tenants.")


def _check_overlay() -> Finding:
    if missing := [name for name in overlay.PROGRAMS if not find_program(name)]:
        advice = "Install the packages iproute2 and util-linux."
        return Finding("warning", f"Jobs on several nodes will fail here without {', '.join(missing)}. {advice}")
    return Finding("ok", "The programs that connect a job's nodes are installed.")


def _check_workspaces(state_dir: Path) -> Finding:
    with tempfile.TemporaryDirectory(dir=state_dir, prefix="check-", ignore_cleanup_errors=True) as folder:
        disk = Disk(Path(folder, "disk"))
        try:
            disk.mount(16)
            disk.erase()
        except (AgentError, OSError) as error:
            advice = "Install e2fsprogs, run `modprobe loop`, and keep --state-dir on a local disk."
            return Finding("error", f"Scratch disks cannot be limited. {error} {advice}")
    return Finding("ok", "Scratch disks can be limited.")
