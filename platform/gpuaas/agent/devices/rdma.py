"""The node's RDMA devices, as sysfs describes them."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT_VARIABLE = "GPUAAS_RDMA_ROOT"  # the folder that holds `sys` and `dev`, if it is not /


class Rdma(NamedTuple):
    devices: list[str]  # those with a port that is up
    fabric: str
    files: list[Path]  # what a program needs to use them, and not those that manage the subnet


def find_rdma() -> Rdma:
    root = Path(os.environ.get(ROOT_VARIABLE, "/"))
    classes = root / "sys/class"
    ports = [port for port in sorted(classes.glob("infiniband/*/ports/*")) if _read(port / "state").endswith(" ACTIVE")]
    devices = sorted({port.parents[1].name for port in ports})[:64]
    names = [each.name for each in sorted(classes.glob("infiniband_verbs/*")) if _read(each / "ibdev") in devices]
    files = [root / "dev/infiniband" / name for name in [*names, "rdma_cm"] if names]
    subnets = {_subnet(port) for port in ports if _read(port / "link_layer") == "InfiniBand"}
    return Rdma(devices, " ".join(sorted(subnets - {""})), [file for file in files if file.exists()])


def _subnet(port: Path) -> str:
    """Not the subnet manager's address: that changes at a failover, and is 1 on most fabrics."""
    prefix = _read(port / "gids/0").split(":")[:4]
    return f"ib-{''.join(prefix)}" if len(prefix) == 4 else ""


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text().strip()
    return ""
