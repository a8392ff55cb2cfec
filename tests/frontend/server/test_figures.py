import pytest

from frontend.templatetags import figures


@pytest.mark.parametrize(
    ("write", "value", "text"),
    [
        (figures.price, 2_000_000, "$2.00"),
        (figures.price, 2_500_000, "$2.50"),
        (figures.price, 1, "$0.000001"),
        (figures.amount, 100_000_000, "100"),
        (figures.amount, 10**15 - 1, "999999999.999999"),
        (figures.number, 100.0, "100"),
        (figures.number, 0, "0"),
        (figures.size, 512, "512 MiB"),
        (figures.size, 81_559, "80 GiB"),
        (figures.size, 1_638_400, "1.6 TiB"),
        (figures.duration, 999, "0 s"),
        (figures.duration, 61_000, "1 min 1 s"),
        (figures.duration, 86_460_000, "1 d 0 h"),
    ],
)
def test_how_a_figure_is_written(write, value, text):
    assert write(value) == text
