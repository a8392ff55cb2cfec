import pytest

from gpuaas.scheduler.model import Part
from gpuaas.scheduler.sizing.choice import CHEAPEST, FASTEST, Option, likely_micros_per_hour, rank
from gpuaas.scheduler.sizing.edges import learn_edges
from gpuaas.scheduler.sizing.savings import savings
from tests.rigs.trials import FAST, HALF, SLICE, SLOW, trial

CARDS = [Option(SLOW, 100), Option(FAST, 300)]


def best(options, profile=(), prefer=CHEAPEST, **how):
    return rank(options, profile, prefer, **how)[0].option.size


def test_a_faster_card_is_cheaper_for_a_job_but_not_by_the_hour():
    assert [(each.option.size, each.speed) for each in rank(CARDS, [], CHEAPEST)] == [(FAST, 1), (SLOW, 0.25)]
    assert best(CARDS, by_the_hour=True) == SLOW


def test_measurements_overrule_the_catalog():
    profile = [trial(FAST, 12), trial(SLOW, 10)]
    assert (best(CARDS, profile), best(CARDS, profile, FASTEST)) == (SLOW, FAST)


def test_throughput_in_an_older_unit_is_not_compared():
    ranked = rank(CARDS, [trial(FAST, 12), trial(SLOW, 9000, unit="tokens/s")], FASTEST)
    assert [(each.option.size, each.measured) for each in ranked] == [(FAST, True), (SLOW, False)]


@pytest.mark.parametrize(("slow_speed", "settles_on"), [(10, SLOW), (1, FAST)])
def test_recurring_work_tries_the_other_card_and_settles_on_the_better(slow_speed, settles_on):
    profile, tries = [], 0
    for _ in range(12):
        first = rank(CARDS, profile, CHEAPEST)[0]
        tries += first.is_a_try
        profile.insert(0, trial(first.option.size, {FAST: 12, SLOW: slow_speed}[first.option.size]))
    assert ([each.size for each in profile[:8]], tries) == ([settles_on] * 8, 1)


def test_a_long_shot_is_never_tried():
    assert best([Option(SLOW, 120), Option(FAST, 300)], [trial(FAST, 12)] * 8) == FAST


def test_other_workloads_correct_the_catalog_and_bring_a_try_forward():
    edges = learn_edges([[trial(FAST, 2 * speed), trial(SLOW, speed)] for speed in range(1, 28)])
    assert edges["slow"] / edges["fast"] == pytest.approx(2**0.9), "27 workloads, against the catalog's 3"
    assert (best(CARDS), best(CARDS, edges=edges)) == (FAST, SLOW)
    once = [trial(FAST, 12)]
    assert (best(CARDS, once), best(CARDS, once, edges={"fast": 1})) == (FAST, SLOW)


def test_one_odd_workload_moves_an_edge_little():
    edges = learn_edges([[trial(FAST, 1e-6), trial(SLOW, 1e18)], [trial(FAST, 5)]])
    assert edges["slow"] / edges["fast"] == pytest.approx(2**0.5)


def test_a_throughput_too_small_to_divide_by_is_not_a_measure():
    assert [each.measured for each in rank(CARDS, [trial(FAST, 5e-324)], CHEAPEST)] == [False, False]


def test_nothing_is_tried_for_work_that_could_learn_nothing_from_it():
    assert best(CARDS, [trial(FAST, utilization_percent=100)] * 8) == FAST
    assert best(CARDS, [trial(FAST, 12)] * 8) == SLOW
    assert best(CARDS, [*[trial(SLOW)] * 2, *[trial(FAST, 12)] * 8]) == FAST, "it never got as far as a report there"


@pytest.mark.parametrize(("busy_percent", "cheapest"), [(15, SLICE), (100, FAST)])
def test_a_slice_is_cheap_only_for_work_that_leaves_a_card_idle(busy_percent, cheapest):
    assert best([Option(SLICE, 50), Option(FAST, 300)], [trial(FAST, utilization_percent=busy_percent)]) == cheapest


@pytest.mark.parametrize(("bandwidth_percent", "fastest"), [(85, "wide"), (10, "strong")])
def test_measured_bandwidth_says_which_figure_matters(bandwidth_percent, fastest):
    wide = SLOW._replace(offer="wide", gpu_type="wide", bandwidth_gb_per_s=2000)
    strong = SLOW._replace(offer="strong", gpu_type="strong", tflops=40)
    profile = [trial(SLOW, utilization_percent=90, bandwidth_percent=bandwidth_percent)]
    assert best([Option(wide, 1), Option(strong, 1)], profile, FASTEST).offer == fastest


def test_cards_with_no_figures_go_by_price():
    blank = [Option(size._replace(tflops=None, bandwidth_gb_per_s=None), price) for size, price in CARDS]
    assert best(blank).offer == best(blank, prefer=FASTEST).offer == "slow"


def test_a_fraction_costs_the_card_that_it_closes_unless_it_is_filled():
    quarter = Part(250, 20_000, "mps", closed_for="acme")
    costs = [likely_micros_per_hour(quarter, 1, 100, **how) for how in ({}, {"copies": 2}, {"copies": 9}, {"joins": 1})]
    assert costs == [400, 200, 100, 100]


def test_a_saving_has_room_is_real_and_is_not_much_slower():
    def found(**readings):
        others = [Option(SLICE, 50), Option(HALF, 160)]
        return [s.option.size for s in savings(Option(FAST, 300), others, [trial(FAST, **readings)], by_the_hour=False)]

    assert found(utilization_percent=10, memory_mib=5000) == [SLICE, HALF]
    assert found(utilization_percent=10, memory_mib=9000) == [HALF], "the slice leaves no headroom"
    assert found(utilization_percent=40, memory_mib=5000) == [HALF], "the slice is too slow"
    assert found(utilization_percent=100, memory_mib=5000) == []
    assert found(utilization_percent=10) == []
