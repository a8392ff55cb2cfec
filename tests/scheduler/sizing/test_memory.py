import pytest

from gpuaas.scheduler.sizing.memory import least_mib, needed_mib, says_it_ran_out
from gpuaas.scheduler.sizing.profile import Trial
from gpuaas.scheduler.sizing.tally import Tally
from tests.rigs.trials import FAST, HALF, SLICE, trial


@pytest.mark.parametrize(
    "line",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
        "RuntimeError: CUDA error: out of memory",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "OOM when allocating tensor with shape[64,512] and type float on /job:localhost/device:GPU:0 by allocator",
        "Allocator (GPU_0_bfc) ran out of memory trying to allocate 1.00GiB",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes.",
        "cuMemAlloc failed: CUDA_ERROR_OUT_OF_MEMORY",
        "cudaMalloc failed: out of memory",
        "ValueError: No available memory for the cache blocks. Try increasing `gpu_memory_utilization`",
    ],
)
def test_frameworks_words_for_it_are_known(line):
    assert says_it_ran_out(f"step 7\n{line}\nexiting\n")


@pytest.mark.parametrize(
    "line",
    [
        "MemoryError",
        "java.lang.OutOfMemoryError: Java heap space",
        "DefaultCPUAllocator: can't allocate memory",
        "OOM when allocating tensor with shape[9] and type float on /job:localhost/device:CPU:0 by allocator cpu",
        "RESOURCE_EXHAUSTED: Quota exceeded",
        "CUDA error: device-side assert triggered",
    ],
)
def test_other_failures_are_not_taken_for_it(line):
    assert not says_it_ran_out(line)


def test_the_need_is_the_highest_peak_with_headroom():
    assert needed_mib([trial(FAST, memory_mib=5000), trial(FAST, memory_mib=10_000)]) == 12_000


def test_a_run_that_ended_in_its_warm_up_shows_no_need():
    assert needed_mib([Trial(FAST, Tally(0, peak_memory_mib=300))]) is None


def test_a_framework_that_takes_what_it_is_given_does_not_climb():
    assert needed_mib([trial(SLICE, memory_mib=9000)]) == SLICE.memory_mib
    assert needed_mib([trial(FAST, memory_mib=72_000), trial(SLICE, memory_mib=9000)]) == SLICE.memory_mib
    assert needed_mib([trial(FAST, memory_mib=30_000), trial(SLICE, memory_mib=9000)]) == 36_000, "it has grown"


def test_a_size_that_it_ran_out_of_is_not_given_again_while_there_is_a_larger():
    profile = [trial(HALF, memory_mib=6000), trial(SLICE, memory_mib=6000, ran_out=True)]
    assert all(10_000 < least_mib(profile, 80_000, auto=auto) < 11_000 for auto in (True, False))
    assert 9000 < least_mib(profile, 10_000, auto=True) <= 10_000


def test_with_no_profile_auto_takes_the_largest_cards():
    assert 48_000 < least_mib([], 81_920, auto=True) <= 81_559
    assert least_mib([], 81_920, auto=False) == 0
