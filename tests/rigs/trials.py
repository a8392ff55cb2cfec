"""Made-up sizes, and trials on them."""

from gpuaas.scheduler.sizing.profile import Size, Trial
from gpuaas.scheduler.sizing.tally import WARM_UP_MS, Sample, Tally

SLOW = Size("slow", "slow", 24_000, 10, 500)
FAST = Size("fast", "fast", 80_000, 40, 2000)
SLICE = FAST._replace(offer="slice", memory_mib=10_000, compute_milli=142, sharing="mig")
HALF = FAST._replace(offer="half", memory_mib=40_000, compute_milli=500, sharing="time_slicing")


def trial(size, throughput=None, *, unit="steps/s", ran_out=False, **readings):
    tally = Tally(0)
    tally.add(Sample(at_ms, throughput, unit if throughput else "", **readings) for at_ms in (1, 1 + WARM_UP_MS))
    return Trial(size, tally, ran_out)
