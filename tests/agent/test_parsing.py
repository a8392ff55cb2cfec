import json

import pytest

from gpuaas.agent.container import cdi
from gpuaas.agent.container.checks import judge_engine
from gpuaas.agent.throughput import LAPSE_MS, ThroughputReader


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([b"gpuaas: 1234.5 tokens/s\n"], (1234.5, "tokens/s")),
        ([b"loss 3\ngpu", b"aas: 7 it", b"/s\r\n"], (7, "it/s")),
        ([b"gpuaas: 1 a\ngpuaas: 2e3 b\ngpuaas: 3 unfinished"], (2000, "b")),
        ([b"see gpuaas: 1 a\n", b"x" * 1000, b"gpuaas: 1 a\n"], None),
        ([b"gpuaas: -1 a\ngpuaas: nan a\ngpuaas: 1e999 a\ngpuaas: 1 <b>\ngpuaas: 1\n"], None),
    ],
)
def test_throughput_lines(pieces, expected):
    reader = ThroughputReader("r")
    for piece in pieces:
        reader.feed(piece, now_ms=0)
    latest = reader.latest(LAPSE_MS - 1)
    assert (latest and (latest.value, latest.unit)) == expected
    assert reader.latest(LAPSE_MS) is None


SORTED_YAML = """\
---
cdiVersion: 0.5.0
containerEdits:
  deviceNodes:
  - path: /dev/nvidiactl
devices:
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia0
    - major: 226
      path: /dev/dri/card1
    hooks:
    - hookName: createContainer
      path: /usr/bin/nvidia-cdi-hook
  name: GPU-a
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia1
  name: "1"
kind: nvidia.com/gpu
"""


def test_cdi_specs_are_read_in_yaml_and_json(tmp_path):
    (tmp_path / "nvidia.yaml").write_text(SORTED_YAML)
    (tmp_path / "other.yaml").write_text(SORTED_YAML.replace("nvidia.com", "example.com").replace("GPU-a", "GPU-c"))
    (tmp_path / "broken.json").write_text("{")
    device = {"name": "GPU-b", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia2"}]}}
    (tmp_path / "more.json").write_text(json.dumps({"kind": cdi.KIND, "devices": [device]}))

    assert cdi.device_files([tmp_path]) == {
        "GPU-a": ["/dev/nvidia0", "/dev/dri/card1"],
        "1": ["/dev/nvidia1"],
        "GPU-b": ["/dev/nvidia2"],
    }


@pytest.mark.parametrize(
    ("component", "version", "info", "level", "words"),
    [
        ("Engine", "28.3.0", {}, "ok", "Docker 28.3.0"),
        ("Engine", "24.0.7", {}, "error", "Upgrade to 25.0"),
        ("Engine", "27.1.0", {"CDISpecDirs": []}, "error", "daemon.json"),
        ("Engine", "28.3.0", {"SecurityOptions": ["name=rootless"]}, "error", "rootless"),
        ("Engine", "28.3.0", {"LiveRestoreEnabled": False}, "warning", "live-restore"),
        ("Podman Engine", "4.9.3", {}, "error", "Upgrade to 5.4"),
    ],
)
def test_engines_are_judged(component, version, info, level, words):
    healthy = {"CDISpecDirs": ["/etc/cdi"], "MemoryLimit": True, "CpuCfsQuota": True, "LiveRestoreEnabled": True}
    finding = judge_engine({"Version": version, "Components": [{"Name": component}]}, healthy | info)[-1]
    assert finding.level == level
    assert words in finding.text
