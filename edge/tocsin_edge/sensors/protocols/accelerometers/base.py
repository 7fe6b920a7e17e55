"""What every accelerometer's `[[sensor]]` has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any, ClassVar, cast

from tocsin_edge.base.readings import Report
from tocsin_edge.seismic.stream import Block
from tocsin_edge.seismic.units import LEAST_RATE_HZ, MOST_RATE_HZ, gal_in, scale_from_gravity
from tocsin_edge.sensors.base import MessageSensor


@dataclass(frozen=True, kw_only=True)
class Accelerometer(MessageSensor):
    is_accelerometer: ClassVar[bool] = True

    rate: float | None = None  # samples a second; it is measured if nothing states it
    unit: str | None = None

    def fields(self) -> Iterable[str]:
        return ()

    def channels(self) -> list[str]:
        return []

    def scale(self, stated: float | None, at_rest: Sequence[float]) -> float | None:
        """Return the gal in one of its units: by the config, its own word, or else gravity."""
        return gal_in(self.unit or "") or stated or scale_from_gravity(at_rest)

    def device_name(self, device: object) -> str:
        """Raises ValueError if the config lists the devices to take, and this is not one."""
        name = "" if device is None else str(device)[:80]
        if self.devices and name not in self.devices:
            raise ValueError(f"its device, {name!r}, is not in 'devices'")
        return self.devices.get(name) or name

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if self.rate is not None and not LEAST_RATE_HZ <= self.rate <= MOST_RATE_HZ:
            yield f"rate is in samples a second, from 25 to {MOST_RATE_HZ:.0f}"
        if self.unit is not None and gal_in(self.unit) is None:
            yield 'unit must be "gal", "g", "mg" or "m/s2"'


def as_reports(blocks: list[Block]) -> list[Report]:
    """A source hands on whatever its decoder returns, and an accelerometer's goes to the watch."""
    return cast(list[Report], blocks)


def axes_of(z: object, x: object, y: object) -> list[list[float]]:
    """Read one sample, or a list of them, on each axis. Raises ValueError."""
    axes = []
    for axis in (z, x, y):
        values: list[Any] = axis if isinstance(axis, list) else [axis]
        try:
            axes.append([nan if value is None else float(value) for value in values])
        except (TypeError, OverflowError):
            raise ValueError("a sample is no number") from None
    if not 0 < len(axes[0]) == len(axes[1]) == len(axes[2]):
        raise ValueError("its axes are empty, or differ in length")
    return axes


def number_or_none(value: object) -> float | None:
    """A time or a rate that makes no sense must not cost the samples."""
    try:
        number = float(cast(float, value))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e17 else None
