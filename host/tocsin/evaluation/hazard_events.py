"""Scores the alarms of a model that labels the present: episodes caught, and false alarms."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tocsin.evaluation.flood_events import YEAR_S
from tocsin.evaluation.intervals import rate_interval, share_interval
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.floats import Array

_LONGEST_GAP = 6  # in steps; a longer one is no time on watch


def score_hazards(
    spec: ModelSpec, times: Array, codes: Array, alarms: Sequence[Array]
) -> dict[str, dict[str, Any]]:
    """An episode is a run of rows with the hazard's label. It is caught if the alarm is on during
    it, and an alarm is false if it meets no episode."""
    step, found = spec.inputs.step, {}
    years = float(np.minimum(np.diff(times), _LONGEST_GAP * step).sum() + step) / YEAR_S
    for settings, on in zip(spec.alarms, alarms, strict=True):
        present = codes == spec.classes.index(settings.label)
        (episodes, caught), (raised, true) = _runs(present, on), _runs(on, present)
        found[settings.name] = {
            "episodes": episodes,
            "caught": caught,
            "false_alarms_a_year": (raised - true) / years,
            "intervals": {
                "share_caught": share_interval(caught, episodes),
                "false_alarms_a_year": rate_interval(raised - true, years),
            },
        }
    return found


def _runs(flags: Array, others: Array) -> tuple[int, int]:
    """How many runs `flags` has, and how many of them meet `others`."""
    run = np.cumsum(np.diff(flags, prepend=False) & flags)
    return int(run[-1]), len(np.unique(run[flags & others]))
