"""Scores a classifier's alarms by the episodes of each hazard that they catch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.evaluation.classification import Part
from tocsin.evaluation.floods.alarm_replay import hazard_alarms
from tocsin.evaluation.intervals import rate_interval, share_interval
from tocsin.evaluation.stress import MAX_SENSORS
from tocsin.features.labels import LabelledRows
from tocsin.metrics import HazardScore
from tocsin_edge.core.forecast.flood_scores import YEAR_S
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_firmware.floats import Array

_LONGEST_GAP = 6  # in steps; a longer one is no time on watch


@dataclass(frozen=True)
class HazardResult:
    """The fields of a classifier's metrics that its alarms fill."""

    hazards: dict[str, HazardScore]
    hazards_without: dict[str, dict[str, HazardScore]]


def evaluate_hazards(
    spec: ModelSpec,
    data: LabelledRows,
    parts: Sequence[Part],
    alarms: Sequence[Sequence[ModelAlarm]],
) -> HazardResult:
    """Score the alarms of each part: with every input, and with each lost in turn."""

    def score(measured: Array) -> dict[str, HazardScore]:
        rows, on = data.source.complete(measured), np.zeros((len(measured), len(spec.alarms)), bool)
        for (part, predict), settings in zip(parts, alarms, strict=True):
            on[part] = hazard_alarms(settings, spec.classes, data.times[part], predict(rows[part]))
        return score_hazards(spec, data.times, data.codes, list(on.T))

    owners, names, without = np.array(data.source.owners), data.source.timeline.channels, {}
    if len(names) <= MAX_SENSORS:
        without = {name: score(np.where(owners == name, np.nan, data.measured)) for name in names}
    return HazardResult(score(data.measured), without)


def score_hazards(
    spec: ModelSpec, times: Array, codes: Array, alarms: Sequence[Array]
) -> dict[str, HazardScore]:
    """Score each alarm. An episode is a run of rows with the hazard's label. It is caught if the
    alarm is on during it, and an alarm is false if it meets no episode."""
    step, found = spec.inputs.step, {}
    years = float(np.minimum(np.diff(times), _LONGEST_GAP * step).sum() + step) / YEAR_S
    for settings, on in zip(spec.alarms, alarms, strict=True):
        present = codes == spec.classes.index(settings.label)
        (episodes, caught), (raised, true) = _runs(present, on), _runs(on, present)
        false = raised - true
        intervals = {
            "share_caught": share_interval(caught, episodes),
            "false_alarms_a_year": rate_interval(false, years),
        }
        found[settings.name] = HazardScore(episodes, caught, false / years, intervals, false, years)
    return found


def _runs(flags: Array, others: Array) -> tuple[int, int]:
    """Count the runs in `flags`, and those of them that meet `others`."""
    run = np.cumsum(np.diff(flags, prepend=False) & flags)
    return int(run[-1]), len(np.unique(run[flags & others]))
