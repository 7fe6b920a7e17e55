"""Chooses a warning's threshold and delays, by replaying held-out time through the alarm logic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.evaluation.floods.alarm_replay import (
    LOGITS,
    THRESHOLDS,
    score_alarm,
    threshold_sweep,
)
from tocsin.evaluation.floods.events import Floods
from tocsin.metrics import FloodScore
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm
from tocsin_firmware.floats import Array

COMING = "1"
# What a missed flood costs at each level, in false alarms.
MISS_COSTS = {"advisory": 10.0, "warning": 2.0, "emergency": 0.2}
# For a forecast whose probabilities need no tuning. Each is near what its cost implies, but an
# alarm has several readings at which to pass it, so the warning's is a little higher.
_STANDARD = {"advisory": 0.1, "warning": 0.39, "emergency": 0.83}
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
_OFF_DELAYS = (1.5, 0.5, 1.0, 2.0)  # as multiples of the warning time, the usual one first
_ON_DELAYS = (1 / 12, 1 / 6)
_WORTH_A_CHANGE = 3.0  # false alarms that another delay must save


@dataclass(frozen=True)
class AlarmTargets:
    severities: Sequence[str] = ("warning",)
    other_limits: Sequence[str] = ()  # the name of each one's alarm: a severity, or "warning_2"

    def __post_init__(self) -> None:
        for name in self.severities:
            if name not in MISS_COSTS:
                raise TocsinError(f"--severity {name!r} is unknown; {suggest(name, MISS_COSTS)}")


def classes_of(targets: AlarmTargets) -> tuple[str, ...]:
    return ("0", COMING, *targets.other_limits)


def standard_alarms(forecast: Forecast, targets: AlarmTargets) -> tuple[ModelAlarm, ...]:
    """Return the warning and then any other alarms, as they are before any tuning."""
    watched, off_delay = (forecast.condition.channel,), _OFF_DELAYS[0] * forecast.within
    levels = (
        ModelAlarm(severity, COMING, _STANDARD[severity], 0.0, off_delay, watched, severity)
        for severity in ["warning", *sorted(set(targets.severities) - {"warning"})]
    )
    return _with_other_limits(tuple(levels), targets)


def _with_other_limits(
    alarms: tuple[ModelAlarm, ...], targets: AlarmTargets
) -> tuple[ModelAlarm, ...]:
    """Every limit has the warning's threshold and delays, so a worse one never sounds first."""
    others = (
        replace(alarms[0], name=name, label=name, severity=name.partition("_")[0])
        for name in targets.other_limits
    )
    return (*alarms, *others)


def tune_alarms(
    forecast: Forecast, floods: Floods, y_proba: Array, targets: AlarmTargets, trust: float
) -> tuple[tuple[ModelAlarm, ...], float]:
    """Return the warning and then any other levels, and the warning's cost in false alarms.

    A few dozen floods place a threshold poorly. With calibrated probabilities the costs alone
    imply one, so a threshold pays `trust` false alarms for each squared logit from there.
    """
    watched, within = (forecast.condition.channel,), forecast.within
    warning = ModelAlarm("warning", COMING, 0.5, 0.0, _OFF_DELAYS[0] * within, watched)
    scores = threshold_sweep(warning, floods, y_proba)
    at, cost = _cheapest(scores, MISS_COSTS["warning"], trust)
    warning = _with_delays(replace(warning, probability=THRESHOLDS[at]), within, floods, y_proba)
    places = {"warning": at}
    for severity in sorted(set(targets.severities) - {"warning"}):
        own = _cheapest(scores, MISS_COSTS[severity], trust)[0]
        apart = min(own, at - 1) if severity == "advisory" else max(own, at + 1)
        places[severity] = int(np.clip(apart, 0, len(THRESHOLDS) - 1))
    alarms = (
        replace(warning, name=severity, severity=severity, probability=THRESHOLDS[place])
        for severity, place in places.items()
    )
    return _with_other_limits(tuple(alarms), targets), cost


def _with_delays(alarm: ModelAlarm, within: float, floods: Floods, y_proba: Array) -> ModelAlarm:
    def cost(tried: ModelAlarm) -> float:
        score, change = (
            score_alarm(tried, floods, y_proba),
            0 if tried == alarm else _WORTH_A_CHANGE,
        )
        return MISS_COSTS["warning"] * score.missed + score.false_alarms + change

    # Rows a step apart cannot show what a shorter on-delay would do.
    ons = [share * within for share in _ON_DELAYS if share * within >= floods.step]
    tried = [replace(alarm, off_delay=share * within) for share in _OFF_DELAYS]
    return min([*tried, *(replace(alarm, on_delay=on) for on in ons)], key=cost)


def _cheapest(scores: Sequence[FloodScore], miss_cost: float, trust: float) -> tuple[int, float]:
    costs = [miss_cost * score.missed + score.false_alarms for score in scores]
    # One flood more or less makes the cost jagged, so neighbouring thresholds share theirs.
    smooth = np.convolve(np.pad(costs, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
    at = int((smooth + trust * (LOGITS + np.log(miss_cost)) ** 2).argmin())
    return at, float(smooth[at])
