"""The Container Device Interface specs, which say what device files each GPU or slice stands for."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.errors import AgentError
from gpuaas.agent.programs import run_program

KIND = "nvidia.com/gpu"
SPEC_DIRS = (Path("/etc/cdi"), Path("/var/run/cdi"))  # the engines let the later one win
SPEC = SPEC_DIRS[-1] / "nvidia.yaml"
GENERATE = f"nvidia-ctk cdi generate --output={SPEC}"
GENERATE_TIMEOUT_S = 60
_CAPS = "/dev/nvidia-caps"  # a slice has a file there for its GPU instance, and one for its compute instance
_OF_ONE_DEVICE = re.compile(r"/dev/(nvidia|nvidia-caps/nvidia-cap)\d+")


def regenerate() -> None:
    """The toolkit's own service does not notice slices. An engine that reads meanwhile finds a whole spec."""
    text = run_program("nvidia-ctk", "cdi", "generate", "--format=yaml", timeout_s=GENERATE_TIMEOUT_S)
    if not _parse_yaml(text):
        raise AgentError("nvidia-ctk made a CDI spec with no devices on the node.")
    draft = SPEC.with_suffix(".gpuaas")  # by this name the engines pass over it
    try:
        SPEC.parent.mkdir(exist_ok=True)
        draft.write_text(text)
        draft.replace(SPEC)
    except OSError as error:
        raise AgentError(f"{SPEC} could not be written on the node: {error.strerror}.") from None


def device_files(spec_dirs: Sequence[Path] = SPEC_DIRS) -> dict[str, list[str]]:
    """By device name: an index, a UUID or "all"."""
    devices: dict[str, list[str]] = {}
    for folder in spec_dirs:
        for pattern, parse in (("*.json", _parse_json), ("*.yaml", _parse_yaml)):
            for spec in sorted(folder.glob(pattern)):
                with suppress(OSError, ValueError, KeyError, TypeError):  # the engines skip a broken spec too
                    devices |= parse(spec.read_text())
    return devices


def _parse_json(text: str) -> dict[str, list[str]]:
    spec = json.loads(text)
    return {
        device["name"]: [node["path"] for node in device["containerEdits"].get("deviceNodes", [])]
        for device in (spec["devices"] if spec["kind"] == KIND else [])
    }


def _parse_yaml(text: str) -> dict[str, list[str]]:
    """Understands the block style that `nvidia-ctk` writes, which spares the node a YAML library."""
    text = re.sub(r"""["']""", "", text)
    section = re.search(r"^devices:\s*\n((?:(?:[ #-].*)?\n)*)", text + "\n", re.MULTILINE)
    bullet = section and re.search(r"^ *- ", section[1], re.MULTILINE)
    if not (section and bullet and re.search(rf"^kind: *{re.escape(KIND)} *$", text, re.MULTILINE)):
        return {}
    devices = {}
    for entry in re.split(rf"^{bullet[0]}", section[1], flags=re.MULTILINE)[1:]:
        if name := re.search(rf"(?:\A|^ {{{len(bullet[0])}}})name: *(\S+)", entry, re.MULTILINE):
            devices[name[1]] = re.findall(r"^[ -]*path: *(/dev/\S+)", entry, re.MULTILINE)
    return devices


def own_and_foreign_files(gpu_uuids: list[str]) -> tuple[list[str], list[str]]:
    """Those that the container must have, and those of the other GPUs and slices, which it must not."""
    devices = device_files()
    if missing := [uuid for uuid in gpu_uuids if not uuid.startswith(("GPU-", "MIG-")) or not devices.get(uuid)]:
        raise AgentError(f"The node's CDI spec does not list {missing[0]}. Its operator has to run: {GENERATE}")
    for uuid in gpu_uuids:  # `nvidia-ctk` only warns of files that it does not find
        if uuid.startswith("MIG-") and sum(file.startswith(f"{_CAPS}/") for file in devices[uuid]) < 2:
            raise AgentError(f"The slice's files are not in {_CAPS} on the node. Its operator has to check the driver.")
    own = {file for uuid in gpu_uuids for file in devices[uuid]}
    every_gpu = {file for files in devices.values() for file in files if _OF_ONE_DEVICE.fullmatch(file)}
    return sorted(own), sorted(every_gpu - own)
