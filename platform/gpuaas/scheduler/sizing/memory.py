"""How much GPU memory a workload needs."""

import math
import re

from gpuaas.scheduler.sizing.profile import Profile

HEADROOM = 1.2  # over the peak that was sampled. Less saves on size, and runs out more often
_STEP = 1.05  # two kinds of "80 GB" card differ by a few hundred MiB, which is no step up
_GREEDY = 0.7  # of its size. JAX takes 75% at the start, whatever it needs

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
    """Unknown until a run has got past its warm-up. A size that has held it needs no headroom.

    JAX, TensorFlow and vLLM take most of whatever they are given, so such a peak is ignored if less has held it.
    """
    outgrown = outgrown_mib(profile)
    peaks = [(each, peak) for each in profile if not each.ran_out and (peak := each.tally.peak_memory_mib)]
    held = [each.size.memory_mib for each, _ in peaks if each.tally.warm and each.size.memory_mib > outgrown]
    if not held:
        return None
    needs = (
        min(peak * HEADROOM, max(peak, each.size.memory_mib))
        for each, peak in peaks
        if each.size.memory_mib <= min(held) or peak < _GREEDY * each.size.memory_mib
    )
    return max(math.ceil(max(needs)), step_up_mib(outgrown))


def least_mib(profile: Profile, largest_mib: int, *, auto: bool) -> int:
    """What a launch should have, where `largest_mib` is the most that it can. With no profile, `auto` gets that."""
    top_mib = math.floor(largest_mib / _STEP) + 1
    wanted_mib = step_up_mib(outgrown_mib(profile))
    if auto:
        wanted_mib = needed_mib(profile) or max(wanted_mib, top_mib)
    return wanted_mib if wanted_mib <= largest_mib else top_mib


def step_up_mib(size_mib: int) -> int:
    """The least that counts as larger."""
    return math.ceil(size_mib * _STEP)
