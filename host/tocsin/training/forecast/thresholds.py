"""Chooses a warning's threshold and delays, by replaying held-out time through the alarm logic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.evaluation.alarm_replay import sounding
from tocsin.evaluation.flood_events import Floods, FloodScore
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm
from tocsin_firmware.floats import Array

COMING = "1"
# What a missed flood costs at each level, in false alarms.
MISS_COSTS = {"advisory": 10.0, "warning": 2.0, "emergency": 0.2}
_LOGITS = np.arange(-20, 15) / 5
THRESHOLDS = (1 / (1 + np.exp(-_LOGITS))).round(4).tolist()
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
_OFF_DELAYS = (1.5, 0.5, 1.0, 2.0)  # as multiples of the warning time, the usual one first
_ON_DELAYS = (0.0, 1 / 12, 1 / 6)
_WORTH_A_CHANGE = 3.0  # false alarms that another delay must save


@dataclass(frozen=True)
class Wishes:
    severities: Sequence[str] = ("warning",)
    false_alarms_a_year: float | None = None  # for the warning level


class Replay:
    """One forecaster's probabilities over held-out time."""

    def __init__(self, forecast: Forecast, floods: Floods, probabilities: Array) -> None:
        self._forecast, self._floods, self._probabilities = forecast, floods, probabilities
        watched, off_delay = (forecast.condition.channel,), _OFF_DELAYS[0] * forecast.within
        self._usual = ModelAlarm("warning", COMING, 0.5, 0.0, off_delay, watched)

    def score(self, alarm: ModelAlarm) -> FloodScore:
        floods = self._floods
        return floods.score(sounding(alarm, floods.times, self._probabilities, floods.flooded))

    def trade_off(self, alarm: ModelAlarm) -> list[FloodScore]:
        return [self.score(replace(alarm, probability=threshold)) for threshold in THRESHOLDS]

    def tune(self, wishes: Wishes, trust: float) -> tuple[tuple[ModelAlarm, ...], float]:
        """The warning and then any other levels, and the warning's cost in false alarms.

        A few dozen floods place a threshold poorly. With calibrated probabilities the costs alone
        imply one, so a threshold pays `trust` false alarms for each squared logit from there.
        """
        scores, budget = self.trade_off(self._usual), wishes.false_alarms_a_year
        at, cost = _cheapest(scores, MISS_COSTS["warning"], trust)
        warning = self._with_delays(replace(self._usual, probability=THRESHOLDS[at]))
        if budget is not None:
            scores = self.trade_off(warning)
            at, cost = _within_budget(scores, budget)
        places = {"warning": at}
        for severity in sorted(set(wishes.severities) - {"warning"}):
            own = _cheapest(scores, MISS_COSTS[severity], trust)[0]
            apart = min(own, at - 1) if severity == "advisory" else max(own, at + 1)
            places[severity] = int(np.clip(apart, 0, len(THRESHOLDS) - 1))
        alarms = (
            replace(warning, name=severity, severity=severity, probability=THRESHOLDS[place])
            for severity, place in places.items()
        )
        return tuple(alarms), cost

    def _with_delays(self, alarm: ModelAlarm) -> ModelAlarm:
        def cost(tried: ModelAlarm) -> float:
            score, change = self.score(tried), _WORTH_A_CHANGE * (tried != alarm)
            return MISS_COSTS["warning"] * score.missed + score.false_alarms + change

        within, step = self._forecast.within, self._floods.step
        # Rows a step apart cannot show what a shorter on-delay would do.
        ons = [share * within for share in _ON_DELAYS if not 0 < share * within < step]
        tried = [replace(alarm, off_delay=share * within) for share in _OFF_DELAYS]
        return min([*tried, *(replace(alarm, on_delay=on) for on in ons[1:])], key=cost)


def _cheapest(scores: Sequence[FloodScore], miss_cost: float, trust: float) -> tuple[int, float]:
    costs = [miss_cost * score.missed + score.false_alarms for score in scores]
    # One flood more or less makes the cost jagged, so neighbouring thresholds share theirs.
    smooth = np.convolve(np.pad(costs, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
    at = int((smooth + trust * (_LOGITS + np.log(miss_cost)) ** 2).argmin())
    return at, float(smooth[at])


def _within_budget(scores: Sequence[FloodScore], budget: float) -> tuple[int, float]:
    """The lowest threshold from which every higher one keeps the budget too, raised for as long
    as that loses no flood. Under a budget only misses count, unless it cannot be kept."""
    over = [at for at, score in enumerate(scores) if score.false_alarms_a_year > budget]
    lowest = min(max(over, default=-1) + 1, len(scores) - 1)
    at = min(
        range(lowest, len(scores)), key=lambda at: (scores[at].missed, scores[at].false_alarms)
    )
    excess = scores[at].false_alarms * (at in over)
    return at, MISS_COSTS["warning"] * (scores[at].missed + excess)
