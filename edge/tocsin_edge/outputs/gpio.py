"""A siren or relay on a pin, which is on while any alarm that it follows calls for it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from importlib.util import find_spec

from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change
from tocsin_edge.outputs.base import Output, Sender


class Active(Enum):
    HIGH = "high"
    LOW = "low"


class Until(Enum):
    ACKNOWLEDGED = "acknowledged"
    CLEARED = "cleared"


@dataclass(frozen=True, kw_only=True)
class GpioOutput(Output):
    pin: int  # Broadcom numbering
    active: Active  # no default: a guess would sound the siren whenever all is well
    until: Until = Until.ACKNOWLEDGED
    faults: bool = False

    def wants(self, message: AlarmMessage) -> bool:
        return message.change is not Change.UNSHELVED

    def open(self) -> Sender:
        return _Pin(self)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if not 0 <= self.pin <= 53:
            yield "pin must be a Broadcom GPIO number, such as 17"

    def lacks(self) -> Iterator[str]:
        if not find_spec("gpiozero"):
            yield "gpiozero is not installed; install python3-gpiozero"


class _Pin:
    def __init__(self, settings: GpioOutput) -> None:
        import gpiozero

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
            high = settings.active is Active.HIGH
            self._device = gpiozero.OutputDevice(
                settings.pin, active_high=high, initial_value=False
            )
        self._silenced_by_ack = settings.until is Until.ACKNOWLEDGED
        self._calling: set[AlarmId] = set()

    def send(self, message: AlarmMessage) -> None:
        alarm, calls = message.alarm, message.change is Change.RAISED
        if message.change is Change.ACKNOWLEDGED or message.details.acknowledged:
            calls = not self._silenced_by_ack and (calls or alarm in self._calling)
        (self._calling.add if calls else self._calling.discard)(alarm)
        self._device.value = bool(self._calling)
