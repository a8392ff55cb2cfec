import pytest

from frontend.templatetags.durations import from_now, period


@pytest.mark.parametrize(("seconds", "text"), [(None, ""), (0, "0 s"), (5400, "1 h 30 min"), (86_401.0, "1 d 1 s")])
def test_a_period_is_exact(seconds, text):
    assert period(seconds) == text


@pytest.mark.parametrize(
    ("low_s", "high_s", "text"),
    [
        (300, 1200, "in 5 to 20 min"),
        (22, 7190, "in 20 s to 2 h"),
        (590, 610, "in about 10 min"),
        (-60, 41, "within 40 s"),
        (-60, -1, "any moment now"),
        (36_000, 260_000, "in 10 h to 3 d"),
    ],
)
def test_a_range_reads_naturally(low_s, high_s, text):
    assert from_now(low_s, high_s) == text
