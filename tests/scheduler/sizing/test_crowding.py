import pytest

from gpuaas.scheduler.sizing.crowding import COOL_DOWN_MS, WINDOW_MS, is_crowded, speed_alone
from gpuaas.scheduler.sizing.tally import Sample
from tests.rigs.trials import FAST, HALF, SLOW, trial


def judge(*speeds, was=False, moves=0, age_ms=COOL_DOWN_MS, in_company=True):
    """The speeds are spread over the window. Its speed alone is 100."""
    step_ms = WINDOW_MS // len(speeds)
    moments = range(age_ms - WINDOW_MS + step_ms, age_ms + 1, step_ms)
    samples = [Sample(at, speed, in_company=in_company) for at, speed in zip(moments, speeds, strict=True)]
    return is_crowded(samples, 100, now_ms=age_ms, began_ms=0, moves=moves, was=was)


@pytest.mark.parametrize(("speed", "marks", "stays"), [(50, True, True), (70, False, True), (80, False, False)])
def test_it_takes_more_to_be_marked_than_to_stay_so(speed, marks, stays):
    assert (judge(*[speed] * 4), judge(*[speed] * 4, was=True)) == (marks, stays)


def test_a_stall_or_a_silence_is_not_crowding():
    assert not judge(100, 0, 0, 0)
    assert not judge(None, None, None, 10)
    assert not judge(None, None, None, None, was=True)


def test_a_run_that_is_slow_by_itself_is_not_crowded():
    assert not judge(10, 10, 10, 10, in_company=False)
    assert not judge(10, 10, 10, 10, in_company=False, was=True)


@pytest.mark.parametrize("moves", [0, 1, 3])
def test_the_cool_down_doubles_with_each_move(moves):
    due_ms = COOL_DOWN_MS * 2**moves
    assert [judge(10, 10, 10, 10, moves=moves, age_ms=age_ms) for age_ms in (due_ms - 1, due_ms)] == [False, True]


def test_the_speed_alone_is_of_a_size_that_is_as_fast():
    profile = [trial(HALF, 30, in_company=True), trial(FAST, 100), trial(SLOW, 20), trial(FAST, 7, unit="images/s")]
    assert speed_alone(profile, HALF, "steps/s") == 100
    assert speed_alone([trial(HALF, 90), *profile], HALF, "steps/s") == 90
    assert speed_alone(profile, HALF._replace(offer="mps", sharing="mps"), "steps/s") is None, "MPS caps its compute"
