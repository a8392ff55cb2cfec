"""A stub of NVIDIA's management library that the unmodified `nvidia-ml-py` loads. It needs gcc.

A process started with `env` added to its environment sees H100s. GPU N is at 40 + N percent with 1,024 MiB in use. With
`programs_env` it also finds stand-ins for `nvidia-ctk` and `nvidia-cuda-mps-control`.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MODEL = "NVIDIA H100 80GB HBM3"
NOT_SUPPORTED, NO_PERMISSION, GPU_IS_LOST, IN_USE, INSUFFICIENT_RESOURCES = 3, 4, 15, 19, 23
_HERE = Path(__file__).parent
_PROGRAMS = {"nvidia-ctk": "nvml_ctk.py", "nvidia-cuda-mps-control": "nvml_mps.py"}


class StubNvml:
    def __init__(self, folder, gpus, *, old=False):
        """An `old` library lacks every function for MIG, NVLink, processes and health."""
        if not shutil.which("gcc"):
            pytest.skip("The stub NVML needs gcc")
        self._facts = folder / "facts"
        for each in (self._facts, folder / "bin"):
            each.mkdir(parents=True, exist_ok=True)
        sources = [_HERE / "nvml.c"] if old else sorted(_HERE.glob("nvml*.c"))
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", *sources], check=True)
        for name, script in _PROGRAMS.items():
            (folder / "bin" / name).write_text(
                f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", str(_HERE / script)])} "$@"\n'
            )
            (folder / "bin" / name).chmod(0o755)
        self.uuids = [f"GPU-00000000-0000-0000-0000-{index:012d}" for index in range(gpus)]
        self.env = {"LD_LIBRARY_PATH": str(folder), "STUB_NVML_DIR": str(self._facts), "STUB_NVML_GPUS": str(gpus)}
        self.programs_env = self.env | {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}

    def set(self, fact, value=1):
        """The C sources name the facts. None takes one back."""
        if value is None:
            (self._facts / fact).unlink()
        else:
            (self._facts / "draft").write_text(str(value))
            (self._facts / "draft").replace(self._facts / fact)

    def get(self, fact):
        path = self._facts / fact
        return int(path.read_text()) if path.exists() else 0

    def forget_all(self):
        for path in self._facts.iterdir():
            path.unlink()

    def fail(self, function, code=1):
        """Also one of the programs. None mends it."""
        self.set(f"fail-{function}", code)

    def lose_gpu(self, index):
        self.set(f"lost-{index}")

    def slices(self, index):
        """The profile id at each start."""
        return {start: id_ - 1 for start in range(8) if (id_ := self.get(f"instance-{index}-{start}"))}

    def raise_xids(self, index, *xids):
        self._append(f"events-{index}", [(8, xid) for xid in xids])

    def raise_double_bit_error(self, index):
        self._append(f"events-{index}", [(2, 0)])

    def add_process(self, index, pid, *, memory_mib, percent, mps=False):
        """A negative `percent`: the driver books it no time."""
        self._append(f"processes-{index}", [(pid, memory_mib, percent, int(mps))])

    def _append(self, fact, rows):
        with (self._facts / fact).open("a") as file:
            file.write("".join(" ".join(map(str, row)) + "\n" for row in rows))
