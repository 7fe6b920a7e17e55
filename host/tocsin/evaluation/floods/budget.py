"""The thresholds that keep a warning to a budget of false alarms a year.

A budget moves thresholds and nothing else: not the model, its calibration or the delays. So it can
be applied after training, and gives the same alarms whenever it is applied.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from tocsin.evaluation.floods.alarm_replay import THRESHOLDS
from tocsin.metrics import FloodScore, OperatingPoint
from tocsin.runs import AlarmChoices
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.spec import ModelAlarm

USUAL_BUDGETS = (0.0, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0)


def check_budget(budget: float | None) -> None:
    if budget is not None and not 0 <= budget < inf:
        raise TocsinError("--false-alarms is a number a year, from 0 up; write it like 2.5")


def sweep_of(blocks: Sequence[Sequence[FloodScore]]) -> tuple[OperatingPoint, ...]:
    """Add up blocks of time, each of which has a score for every one of `THRESHOLDS`."""
    points = []
    for threshold, scores in zip(THRESHOLDS, zip(*blocks, strict=True), strict=False):
        rate = sum(each.false_alarms for each in scores) / sum(each.years for each in scores)
        points.append(OperatingPoint(threshold, sum(each.missed for each in scores), rate))
    return tuple(points)


def alarms_within(choices: AlarmChoices, budget: float | None) -> tuple[ModelAlarm, ...]:
    """Return the alarms for a budget. Another limit shares the warning's threshold, and another
    level of the same limit keeps to its own side of it."""
    if budget is None or not choices.sweep:
        return choices.alarms
    warning, *others = choices.alarms
    thresholds = [point.probability for point in choices.sweep]
    at = _best_within(choices.sweep, budget)
    lower, higher = thresholds[max(at - 1, 0)], thresholds[min(at + 1, len(thresholds) - 1)]
    alarms = [replace(warning, probability=thresholds[at])]
    for alarm in others:
        if alarm.label != warning.label:
            alarms.append(replace(alarm, probability=thresholds[at]))
        elif alarm.severity == "advisory":
            alarms.append(replace(alarm, probability=min(alarm.probability, lower)))
        else:
            alarms.append(replace(alarm, probability=max(alarm.probability, higher)))
    return tuple(alarms)


def _best_within(sweep: Sequence[OperatingPoint], budget: float) -> int:
    """Find the lowest threshold from which every higher one keeps the budget, and raise it while
    that loses no flood. If none keeps it, take the highest."""
    over = [at for at, point in enumerate(sweep) if point.false_alarms_a_year > budget]
    lowest = min(max(over, default=-1) + 1, len(sweep) - 1)
    return min(
        range(lowest, len(sweep)), key=lambda at: (sweep[at].missed, sweep[at].false_alarms_a_year)
    )
