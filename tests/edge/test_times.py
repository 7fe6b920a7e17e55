import pytest

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_duration, format_time, parse_duration, parse_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0s", 0),
        ("250ms", 0.25),
        ("30min", 1800),
        ("30m", 1800),
        ("1h30min", 5400),
        ("2 Days", 172800),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "30", "-5s", "1,5h", "3 months", "h", "6h later"])
def test_a_duration_is_never_guessed(text):
    with pytest.raises(TocsinError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-01 14:00",
        "2024-03-01T14:00:00Z",
        "2024-03-01T15:00+01:00",
        1709301600,
        "1709301600",
    ],
)
def test_times(stamp):
    assert format_time(parse_time(stamp)) == "2024-03-01T14:00:00Z"


@pytest.mark.parametrize("stamp", ["noon", "01/03/2024", float("nan"), 1e300, 10**400])
def test_bad_times(stamp):
    with pytest.raises(TocsinError, match="not a time"):
        parse_time(stamp)
