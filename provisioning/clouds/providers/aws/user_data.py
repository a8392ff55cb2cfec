"""The script that turns a new machine into a node. Whatever runs on the machine may read it."""

import shlex

from gpuaas.protocol.node import INSTALLER_PATH
from provisioning.clouds.providers.base import LaunchOrder

METADATA_URL = "http://169.254.169.254"
# Enough for a slow package mirror or a restart of the server, and little to pay for a machine that is of no use.
_GIVE_UP_AFTER_MIN = 20
_TRIES, _PAUSE_S = 30, 20

_DOCKER_SETTINGS = """\
import json, pathlib, sys
file = pathlib.Path(sys.argv[1])
settings = json.loads(file.read_text()) if file.exists() else {}
settings.setdefault("features", {})["cdi"] = True
settings["live-restore"] = True
file.parent.mkdir(parents=True, exist_ok=True)
file.write_text(json.dumps(settings, indent=2))
"""


def user_data(order: LaunchOrder, *, server: str, disk_gib: int) -> str:
    flags = [
        f"--server={server}",
        f"--token={order.join_token}",
        f"--name={order.rental_id}",
        f"--disk-gib={disk_gib}",
        f"--shutdown-after-s={order.shutdown_after_s}",
        "--shutdown-command=shutdown -P now",
        *([f"--spot-notices={METADATA_URL}"] if order.spot else []),
    ]
    return f"""\
#!/bin/bash
# Powering off ends the machine. It is ordered first, so that it comes even if a step hangs.
shutdown -P +{_GIVE_UP_AFTER_MIN}
export DEBIAN_FRONTEND=noninteractive

# An unattended upgrade of the driver would break running workloads.
systemctl disable --now apt-daily.timer apt-daily-upgrade.timer

add_packages() {{
    python3 -c 'import ensurepip' && command -v nft && command -v mkfs.ext4 && command -v mount.nfs && return
    apt-get update -q && apt-get install -qy python3-venv nftables e2fsprogs nfs-common
}}

hand_gpus_to_docker() {{
    nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml &&
        python3 -c {shlex.quote(_DOCKER_SETTINGS)} /etc/docker/daemon.json &&
        systemctl restart docker
}}

install_agent() {{
    installer=$(curl -fsSL --max-time 60 {shlex.quote(server + INSTALLER_PATH)}) &&
        printf '%s\\n' "$installer" | python3 - {shlex.join(flags)}
}}

for ((try = 0; try < {_TRIES}; try++)); do
    if add_packages && hand_gpus_to_docker && install_agent; then
        shutdown -c
        exit 0
    fi
    sleep {_PAUSE_S}
done
shutdown -P now
exit 1
"""
