"""The limits that `--warn` names, and the severity of each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tocsin.training.forecast.thresholds import AlarmTargets
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import duration_option, format_duration
from tocsin_edge.core.portable.spec import Forecast
from tocsin_edge.core.settings.conditions import parse_condition

_BY_COUNT = {2: ("warning", "emergency"), 3: ("advisory", "warning", "emergency")}


@dataclass(frozen=True)
class Goal:
    """What a run is to warn of, and with which alarms."""

    forecast: Forecast
    targets: AlarmTargets

    @property
    def description(self) -> str:
        forecast = self.forecast
        others = zip(forecast.other_limits, self.targets.other_limits, strict=True)
        more = "".join(f", and of {limit:.10g} as {name}" for limit, name in others)
        return f"warns of {forecast.condition} within {format_duration(forecast.within)}{more}"


def parse_goal(
    warn: Sequence[str],
    within: str,
    severities: Sequence[str] = (),
    column: Callable[[str], str] = str,
) -> Goal:
    """Read the options. With one limit, each severity is another degree of certainty about it.
    With several, each limit has one severity. `column` gives a channel's name as the record has it.
    """
    conditions = [replace(c, channel=column(c.channel)) for c in map(parse_condition, warn)]
    seconds, first = duration_option("--within", within), conditions[0]
    targets = AlarmTargets(severities)
    if len(conditions) == 1:
        return Goal(Forecast(first, seconds), targets)
    for other in conditions[1:]:
        if replace(other, limit=first.limit) != first:
            raise TocsinError(
                f"--warn {str(other)!r} and {str(first)!r} differ in more than their limits; one "
                "run forecasts one column in one direction, so train a run for each"
            )
    limits = [condition.limit for condition in conditions]
    if len(set(limits)) < len(limits):
        raise TocsinError("--warn gives the same limit twice; leave one out")
    mildest_first = sorted(limits, key=lambda limit: first.sign * limit)
    if not severities and len(limits) in _BY_COUNT:
        limits, severities = mildest_first, _BY_COUNT[len(limits)]
    if len(severities) != len(limits) or "warning" not in severities:
        raise TocsinError(
            f"give --severity once for each of the {len(limits)} limits, in their order, and make "
            "at least one of them `warning`"
        )
    severity_of, seen = dict(zip(limits, severities, strict=True)), Counter[str]()
    names = {}
    for limit in mildest_first:
        seen[severity := severity_of[limit]] += 1
        names[limit] = severity if seen[severity] == 1 else f"{severity}_{seen[severity]}"
    main = next(limit for limit, name in names.items() if name == "warning")
    del names[main]
    forecast = Forecast(replace(first, limit=main), seconds, other_limits=tuple(names))
    return Goal(forecast, AlarmTargets((), tuple(names.values())))
