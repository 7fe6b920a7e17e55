"""What the config does to a raw value: its unit, `invalid`, scale, offset, rating and range."""

from tocsin_edge.base.readings import LARGEST
from tocsin_edge.base.units import same_unit
from tocsin_edge.core.portable.channels import Channel
from tocsin_edge.core.portable.counters import AmountScreen, Counter
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.verdicts import looks_like_error_code
from tocsin_edge.core.screening.quality import Flag, RangeCheck
from tocsin_edge.core.settings.channel_settings import ChannelSettings


class Conversion:
    def __init__(self, settings: ChannelSettings) -> None:
        self._settings, self._converts = settings, settings.converts
        self.range = RangeCheck(*settings.range) if settings.range else None
        self.wrong_unit: str | None = None  # what is wrong with the one that the sensor last stated
        has_checks = settings.range or settings.max_rate or settings.flat
        self._passed = Flag.PASS if has_checks else Flag.NOT_EVALUATED

    def take(
        self,
        raw: float,
        unit: str | None,
        channel: Channel,
        screen: Screen | AmountScreen | Counter | None,
    ) -> tuple[float, Flag]:
        """The value for the screen, and its flag. A counter's total stays as it came."""
        settings = self._settings
        if unit:
            wanted = settings.source_unit if self._converts else channel.unit
            mismatch = f"the sensor sends {unit}, not {wanted}; convert it with scale and offset"
            self.wrong_unit = None if same_unit(unit, wanted) else mismatch
        if (unit and self.wrong_unit) or raw in settings.invalid:
            return raw, Flag.FAIL
        if channel.counter or not (self._converts or self.range):
            return raw, self._passed
        value, flag = self.apply(raw)
        # A code is known by its raw form. One that comes in line with the readings is a reading.
        if self._converts and screen and looks_like_error_code(raw):
            is_in_line = isinstance(screen, Screen) and screen.is_near(value)
            return value, flag if is_in_line else Flag.FAIL
        return value, flag

    def apply(self, value: float) -> tuple[float, Flag]:
        """Convert a value, or what a counter has gained, and check it against the range."""
        flag = self._passed
        if self._converts:
            value, beyond_rating = self._settings.convert(value)
            flag = Flag.SUSPECT if beyond_rating else flag
        if self.range:
            flag = max(flag, self.range.judge(value))
        return value, flag if abs(value) <= LARGEST else Flag.FAIL
