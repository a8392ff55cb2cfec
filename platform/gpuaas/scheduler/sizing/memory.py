"""How much GPU memory a workload needs."""

import math
import re

from gpuaas.scheduler.sizing.profile import Profile

HEADROOM = 1.2  # over the peak that was sampled. Less saves on size, and runs out more often

_RAN_OUT = re.compile(
    "|".join(
        (
            r"CUDA out of memory|(torch|cuda|cupy\.cuda\.memory)\.OutOfMemoryError",  # PyTorch, CuPy
            r"CUDA (runtime )?(error|failure)[^\n]{0,40}out of memory",
            r"CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CU(BLAS|DNN|SPARSE)_STATUS_ALLOC_FAILED",
            r"cudaMalloc[^\n]{0,40}out of memory",
            r"OOM when allocating tensor[^\n]{0,200}GPU|Allocator \(GPU_\w+\) ran out of memory",  # TensorFlow
            r"RESOURCE_EXHAUSTED: (Out of memory|Failed to allocate request)",  # JAX
            r"No available memory for the cache blocks|larger than the available KV cache memory",  # vLLM
            r"larger than the maximum number of tokens that can be stored in KV cache",
        )
    ),
    re.IGNORECASE,
)


def says_it_ran_out(log_tail: str) -> bool:
    """Of GPU memory, and not the host's. Programs also say so and carry on, so ask only after a failure."""
    return _RAN_OUT.search(log_tail) is not None


def peak_mib(profile: Profile) -> int | None:
    peaks = [each.tally.peak_memory_mib for each in profile if each.tally.peak_memory_mib is not None]
    return math.ceil(max(peaks)) if peaks else None


def outgrown_mib(profile: Profile) -> int:
    """The largest size that it has run out of, or 0."""
    return max((each.size.memory_mib for each in profile if each.ran_out), default=0)


def needed_mib(profile: Profile) -> int | None:
    """Unknown until a run has got past its warm-up.

    A size that held it needs no headroom: JAX, TensorFlow and vLLM take most of whatever they are given.
    """
    held = [(each, peak) for each in profile if not each.ran_out and (peak := each.tally.peak_memory_mib)]
    if not any(each.tally.warm for each, _ in held):
        return None
    needs = (min(peak * HEADROOM, max(peak, each.size.memory_mib)) for each, peak in held)
    return max(math.ceil(max(needs)), outgrown_mib(profile) + 1)
