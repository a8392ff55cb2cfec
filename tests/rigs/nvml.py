"""A stub of NVIDIA's management library that the unmodified `nvidia-ml-py` loads. It needs gcc.

A process started with `env` added to its environment sees H100s. GPU N is at 40 + N percent with 1,024 MiB in use.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

MODEL = "NVIDIA H100 80GB HBM3"


class StubNvml:
    def __init__(self, folder, gpus):
        if not shutil.which("gcc"):
            pytest.skip("The stub NVML needs gcc")
        folder.mkdir(parents=True, exist_ok=True)
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True)
        self.uuids = [f"GPU-00000000-0000-0000-0000-{index:012d}" for index in range(gpus)]
        self.env = {"LD_LIBRARY_PATH": str(folder), "STUB_NVML_DIR": str(folder), "STUB_NVML_GPUS": str(gpus)}
        self._folder = folder

    def lose_gpu(self, index):
        (self._folder / f"lost-{index}").touch()
