"""When an alarm would have sounded, by the gateway's state machine."""

import numpy as np

from tocsin_edge.core.portable.alarms import Alarm
from tocsin_edge.core.portable.spec import ModelAlarm
from tocsin_firmware.floats import Array


def sounding(settings: ModelAlarm, times: Array, probabilities: Array, holds: Array) -> Array:
    """The machine is stepped only where the demand may change or a delay runs out."""
    cases = (holds, probabilities >= settings.probability, np.isnan(probabilities))
    changes = np.logical_or.reduce([case[1:] != case[:-1] for case in cases])
    starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
    alarm, on = Alarm(settings.on_delay, settings.off_delay), np.zeros(len(times), bool)
    for row, end in zip(starts, [*starts[1:], len(times)], strict=True):
        demand = settings.demand(probabilities[row], holds[row], blind=False)
        while row < end:
            alarm.step(times[row], demand)
            due = row + int(times[row:end].searchsorted(alarm.deadline))
            on[row:due], row = alarm.sounding, due
    return on
