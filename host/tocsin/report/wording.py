"""The words and number formats that the terminal and the page share."""

from dataclasses import dataclass

from tocsin.runs import Run
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.forecast.flood_scores import YEAR_S

MIN_YEARS = 0.25  # to give a yearly rate from
_DAY_S = 86400


@dataclass(frozen=True)
class Terms:
    event: str
    events: str
    peak: str


FLOODS = Terms("flood", "floods", "peak")
LOW_WATER = Terms("low-water spell", "low-water spells", "lowest")


def terms_for(run: Run) -> Terms:
    if run.spec and run.spec.forecast and run.spec.forecast.condition.sign < 0:
        return LOW_WATER
    return FLOODS


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" if round(count) == 1 else f"{count:,.0f} {noun}s"


def record_length(years: float) -> str:
    """Such as "5.0 years", "62 days" or "2s"."""
    seconds = years * YEAR_S
    if years >= 1:
        return f"{years:.1f} years"
    return f"{seconds / _DAY_S:.0f} days" if seconds >= 2 * _DAY_S else duration(seconds)


def false_alarms_in(count: float, years: float) -> str:
    """Such as "13 false alarms in 5.0 years (2.6 a year)". A short record gives no rate."""
    text = f"{counted(count, 'false alarm')} in {record_length(years)}"
    return f"{text} ({count / years:,.1f} a year)" if years >= MIN_YEARS else text


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\u2013"
    if seconds > 3 * _DAY_S:
        return f"{round(seconds / _DAY_S, 1):g}d"
    if seconds > 3600 and round(seconds) % 3600:
        return f"{round(seconds / 3600, 1):g}h"
    if seconds > 120:
        return format_duration(round(seconds / 60) * 60)
    return format_duration(float(f"{seconds:.3g}"))


def percent(share: float | None, digits: int = 0) -> str:
    return "\u2013" if share is None else f"{share:.{digits}%}"


def fixed(number: float | None, digits: int = 3) -> str:
    return "\u2013" if number is None else f"{number:,.{digits}f}"


def reading(value: float | None) -> str:
    """A reading without float32's noise."""
    return "\u2013" if value is None else f"{float(f'{value:.6g}'):,.10g}"


def moment(time: str, within: float = _DAY_S) -> str:
    """An ISO 8601 time to the minute, or in full where warnings are shorter than ten minutes."""
    return (time[:16] if within >= 600 else time.removesuffix("Z")).replace("T", " ")
