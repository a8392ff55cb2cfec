"""Runs a real framework on two nodes through `gpuaas run`, and checks an all-reduce on the CPU.

    micromamba create -y -p /opt/torch -c conda-forge python=3.12 pytorch-cpu
    python -m benchmarks.allreduce torch /opt/torch

For TensorFlow, install `tensorflow-cpu` and say `tensorflow`. It needs what `tests/rigs/podman.py` needs. The nodes are
network namespaces of one machine and their GPUs are simulated, so this shows that it works, and not how fast.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rigs.linked_nodes import real_install
from tests.rigs.stack import GPUAAS, user_environment

IMAGE = "localhost/framework:test"
TORCH = """
import socket
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
values = torch.full([1 << 22], rank + 1.0)
dist.all_reduce(values)
sums = values.unique().tolist()
print(f"torch {torch.__version__} on {socket.gethostname()}: {rank} of {size} has {sums}\\n", end="")
dist.destroy_process_group()
"""
TENSORFLOW = """
import socket
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank, size = strategy.cluster_resolver.task_id, strategy.num_replicas_in_sync
values = strategy.run(lambda: tf.distribute.get_replica_context().all_reduce("SUM", tf.fill([1 << 22], rank + 1.0)))
sums = tf.unique(values).y.numpy().tolist()
print(f"tensorflow {tf.__version__} on {socket.gethostname()}: {rank} of {size} has {sums}")
"""
# The program, its script, and the processes that take part: torchrun starts one for each of a node's two GPUs.
FRAMEWORKS = {"torch": ("torchrun", TORCH, 4), "tensorflow": ("python", TENSORFLOW, 2)}


def c_library() -> dict[str, bytes]:
    """This machine's: all that a conda environment expects of an image."""
    listing = subprocess.check_output(["ldd", "/bin/sh"], text=True)
    paths = [Path(path) for path in re.findall(r"/\S+", listing)]
    [folder] = [path.parent for path in paths if path.name == "libc.so.6"]
    paths += [
        folder / f"lib{name}" for name in ("m.so.6", "dl.so.2", "pthread.so.0", "rt.so.1", "util.so.1", "resolv.so.2")
    ]
    return {str(path).lstrip("/"): path.read_bytes() for path in paths}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("framework", choices=FRAMEWORKS)
    parser.add_argument("prefix", type=lambda text: Path(text).resolve(), help="a conda environment that has it")
    options = parser.parse_args()
    program, script, size = FRAMEWORKS[options.framework]
    with real_install(nodes=2, memory_gib=4) as install, tempfile.TemporaryDirectory() as folder:
        for rig in install.rigs:
            rig.import_image(IMAGE, f"ENV PATH={options.prefix}/bin:/bin", files=c_library())
        source = {"kind": "folder", "location": str(options.prefix)}
        mount = {"id": "conda", "source": source, "pools": ["default"], "grants": [{"tenant": "acme"}]}
        install.operator.post("operator/mounts", json=mount).raise_for_status()
        Path(folder, "train.py").write_text(script)
        key = install.api.headers["Authorization"].removeprefix("Bearer ")
        env = user_environment({"GPUAAS_URL": install.stack.url, "GPUAAS_API_KEY": key, "HOME": folder})
        flags = ["--nodes=2", "--gpus=2", f"--image={IMAGE}", f"--mount=conda:{options.prefix}", "--max-run=10m", "-y"]
        command = [*GPUAAS, "run", *flags, "--", program, "train.py"]
        result = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
    sys.stdout.write(result.stdout)
    total = float(sum(range(1, size + 1)))
    right = result.returncode == 0 and all(f": {rank} of {size} has [{total}]" in result.stdout for rank in range(size))
    sys.stdout.write(f"All {size} have the right sum.\n" if right else "It failed.\n")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
