"""Stands in for `nvidia-ctk cdi generate`, with the stub NVML's cards and slices. Each is the null device."""

import fcntl
import os
import sys
from pathlib import Path


def cdi_spec(files_by_name):
    """In the layout that the real program writes."""
    lines = ["---", "cdiVersion: 0.5.0", "kind: nvidia.com/gpu", "devices:"]
    for name, files in files_by_name.items():
        lines += [f"    - name: {name}", "      containerEdits:", "        deviceNodes:"]
        for file in files:
            lines += [f"            - path: {file}", "              hostPath: /dev/null"]
    lines += ["containerEdits:", "    deviceNodes:", "        - path: /dev/nvidiactl", "          hostPath: /dev/null"]
    return "\n".join(lines) + "\n"


def devices(folder):
    """As the real program does, it leaves out without failing those of a slice's files that /dev lacks."""
    import pynvml

    pynvml.nvmlInit()
    for index in range(pynvml.nvmlDeviceGetCount()):
        card = pynvml.nvmlDeviceGetHandleByIndex(index)
        if not pynvml.nvmlDeviceGetMigMode(card)[0]:
            yield pynvml.nvmlDeviceGetUUID(card), [f"/dev/nvidia{index}"]
            continue
        for start in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
            try:
                uuid = pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, start))
            except pynvml.NVMLError_NotFound:
                continue
            caps = [f"/dev/nvidia-caps/nvidia-cap{10 * (10 * (index + 1) + start) + each}" for each in (0, 1)]
            yield uuid, [f"/dev/nvidia{index}", *([] if (folder / "no-caps").exists() else caps)]


if __name__ == "__main__":
    assert sys.argv[1:] == ["cdi", "generate", "--format=yaml"]
    folder = Path(os.environ["STUB_NVML_DIR"])
    if (folder / "fail-nvidia-ctk").exists():
        sys.exit("failed to generate CDI spec")
    with (folder / "nvidia-ctk.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # two at once are a fault of the caller's
        sys.stdout.write(cdi_spec(dict(devices(folder))))
