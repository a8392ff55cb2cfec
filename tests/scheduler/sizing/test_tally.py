from gpuaas.scheduler.sizing.tally import WARM_UP_MS, Sample, Tally


def tally_of(*samples):
    tally = Tally(began_ms=1000)
    tally.add(samples)
    return tally


def test_warm_up_counts_only_for_the_peak():
    tally = tally_of(
        Sample(500, memory_mib=70_000),
        Sample(2000, utilization_percent=5, memory_mib=9000),
        Sample(1000 + WARM_UP_MS, utilization_percent=80, memory_mib=4000),
    )
    assert (tally.utilization.value, tally.peak_memory_mib) == (80, 9000)


def test_the_warm_up_begins_again_with_the_first_report_of_throughput():
    loaded_ms = 10 * WARM_UP_MS
    tally = tally_of(
        Sample(loaded_ms - 1, utilization_percent=0),
        Sample(loaded_ms, 1, "steps/s", 10),
        Sample(loaded_ms + WARM_UP_MS, 20, "steps/s", 90),
    )
    assert (tally.throughput.value, tally.utilization.value) == (20, 90)


def test_another_unit_is_left_out_and_company_is_kept_apart():
    later = [(10, "steps/s", False), (9000, "tokens/s", False), (4, "steps/s", True)]
    tally = tally_of(
        Sample(1000, 1, "steps/s"),
        *(Sample(60_000 + n, value, unit, in_company=shared) for n, (value, unit, shared) in enumerate(later)),
    )
    assert (tally.unit, tally.throughput.value, tally.throughput_alone.value) == ("steps/s", 7, 10)


def test_samples_that_are_added_again_count_once():
    first, second = Sample(60_000, utilization_percent=10), Sample(62_000, utilization_percent=30)
    tally = tally_of(first)
    tally.add([first, second])
    assert tally == tally_of(first, second)
