"""What well-known GPUs can do at their peak. It is the guess at a workload's speed until that has been measured."""

from typing import Any, get_args

from gpuaas.protocol.spec import Precision

PRECISIONS: tuple[str, ...] = get_args(Precision)

# From NVIDIA's datasheet of each model. Where that gives a figure only with sparsity, this is half of it.
_A100 = {"fp32": 19.5, "tf32": 156, "fp16": 312, "bf16": 312}
_HOPPER_SXM = {"fp32": 67, "tf32": 494.5, "fp16": 989.5, "bf16": 989.5, "fp8": 1979}
_V100_SXM = {"fp32": 15.7, "fp16": 125}
_V100_PCIE = {"fp32": 14, "fp16": 112}
# By the name that NVML reports: TFLOPS, and the memory's GB/s.
_PUBLISHED: dict[str, tuple[dict[str, Any], int]] = {
    "NVIDIA H200": (_HOPPER_SXM, 4800),
    "NVIDIA H100 80GB HBM3": (_HOPPER_SXM, 3350),
    "NVIDIA H100 PCIe": ({"fp32": 51, "tf32": 378, "fp16": 756.5, "bf16": 756.5, "fp8": 1513}, 2000),
    "NVIDIA L40S": ({"fp32": 91.6, "tf32": 183, "fp16": 362, "bf16": 362, "fp8": 733}, 864),
    "NVIDIA L4": ({"fp32": 30.3, "tf32": 60, "fp16": 121, "bf16": 121, "fp8": 242.5}, 300),
    "NVIDIA A100-SXM4-80GB": (_A100, 2039),
    "NVIDIA A100 80GB PCIe": (_A100, 1935),
    "NVIDIA A100-SXM4-40GB": (_A100, 1555),
    "NVIDIA A100-PCIE-40GB": (_A100, 1555),
    "NVIDIA A40": ({"fp32": 37.4, "tf32": 74.8, "fp16": 149.7, "bf16": 149.7}, 696),
    "NVIDIA A10": ({"fp32": 31.2, "tf32": 62.5, "fp16": 125, "bf16": 125}, 600),
    "Tesla T4": ({"fp32": 8.1, "fp16": 65}, 320),
    "Tesla V100-SXM2-32GB": (_V100_SXM, 900),
    "Tesla V100-SXM2-16GB": (_V100_SXM, 900),
    "Tesla V100-PCIE-32GB": (_V100_PCIE, 900),
    "Tesla V100-PCIE-16GB": (_V100_PCIE, 900),
    "Tesla P100-PCIE-16GB": ({"fp32": 9.3, "fp16": 18.7}, 732),
}
_SINCE_CAPABILITY = {"fp32": (0, 0), "tf32": (8, 0), "fp16": (5, 3), "bf16": (8, 0), "fp8": (8, 9)}


def published_figures(model: str) -> dict[str, Any]:
    """As fields of a GPU type. There are none for a model that is not well known."""
    if model not in _PUBLISHED:
        return {}
    tflops, bandwidth = _PUBLISHED[model]
    return {"precisions": list(tflops), "tflops": dict(tflops), "bandwidth_gb_per_s": bandwidth}


def precisions_of(compute_capability: tuple[int, int]) -> list[str]:
    return [each for each in PRECISIONS if compute_capability >= _SINCE_CAPABILITY[each]]
