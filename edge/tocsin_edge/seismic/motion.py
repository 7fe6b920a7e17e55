"""The filters and features of ground motion, for training, `quake predict` and the gateway alike.

    samples ▶ less the resting value ▶ averaged to 25 Hz ▶ five bands ▶ their vertical and
    horizontal power, each over several spans ▶ a frame, every 0.08 s

The model sees only what is left at 25 Hz, so it cannot tell a sensor's rate. Every state is a
running mean or a short delay, so nothing counts from the start of a record. A gap is closed up.
Accelerations are in gal (cm/s²), and powers in gal².

The host translates these classes to C, so they keep to the subset of Python that
`tocsin_edge.core.portable` states, and to arithmetic that C rounds the same way. A change to what
any feature means needs a new `DEFINITION`, and the old one kept for the models fitted on it.
"""

import math

from tocsin_edge.seismic.units import GRAVITY

DEFINITION = 1
TICK_HZ = 25.0
FRAME_S = 2 / TICK_HZ

# The weight of the newest tick in a running mean: about 0.3 s, 1.3 s and 7 s.
_SHORT, _MEDIUM, _LONG = 0.12, 0.03, 0.006
_RESTING = 0.01  # 4 s
_TILTING = 0.08  # 0.5 s
_SETTLING_TICKS = 12.0  # spent finding the resting value
_LEAST_GRAVITY = 0.6 * GRAVITY

# The trigger.
_FAINTEST = 0.05  # a floor under each power, so that a fine sensor acts like a cheap one
_TRIGGER = 2.5  # times the background power
_FIRST_BACKGROUND_TICKS = 20.0
_BACKGROUND_GROWTH = 1.002  # a frame: it doubles in half a minute, and falls at once
_STRONG_POWER, _MOST_HIGH = 25.0, 0.4  # white noise has 0.6 of its power above 4.5 Hz
_MOST_RISE = 100.0

# What the ground does not do.
_MOST_TILT = 0.3  # turning the sensor shifts gravity between its axes, and leaves it there
_MOST_BUZZ = 10.0  # tools and motors put nearly all of their power above 12 Hz
_LEAST_CONTINUITY = 0.06  # knocks and footsteps die away between blows
_MOST_CREST = 600.0

# What is asked as well before shaking is believed with no model's word for it.
_STEADY_FRAMES = 10.0
_MOST_STEADY_TILT = 0.2
_MOST_STEADY_CREST = 1000.0
# Soft ground sways so slowly that at first it looks like tilting, so that takes longer to tell.
_SWAYING_FRAMES, _MOST_SWAYING_GAL = 30.0, 500.0
_MOST_SWAYING_HIGH, _MOST_SWAYING_LEAN, _MOST_SWAYING_CREST = 0.15, 0.08, 30.0
# A sensor that was not seen at rest is being carried, or was started in an earthquake. In the
# second case it keeps its level, and is not thrown about as it is by someone who runs.
_RESTING_POWER = 150.0
_MOST_LEVEL_TILT, _MOST_LEVEL_LEAN, _MOST_LEVEL_CREST, _MOST_LEVEL_GAL = 0.1, 0.01, 30.0, 400.0


class Filter:
    """A second-order Butterworth filter, in state-variable form. One step gives both the
    high-pass and the band-pass output."""

    def __init__(self, corner_hz: float) -> None:
        self.gain = math.tan(math.pi * corner_hz / TICK_HZ)
        self.damping = math.sqrt(2) + self.gain
        self.scale = 1 / (1 + self.gain * self.damping)
        self.first = self.second = self.band = 0.0

    def step(self, value: float) -> float:
        """Return the high-pass output, and leave the band-pass one in `band`."""
        high = (value - self.damping * self.first - self.second) * self.scale
        change = self.gain * high
        band = change + self.first
        self.band = band
        self.first = band + change
        self.second += 2.0 * self.gain * band
        return high


class Axis:
    """One axis of the sensor, split into bands. Each filter takes what the one before passed."""

    def __init__(self) -> None:
        self.slow, self.low = Filter(0.15), Filter(0.5)
        self.middle, self.upper = Filter(1.5), Filter(4.5)
        self.rest = 0.0  # gravity and the sensor's offset
        self.tilt = 0.0  # how far the last half second is from that
        self.lean = 0.0  # the same over two seconds, in which swaying cancels out
        self.shaking = 0.0  # all above 0.5 Hz
        self.high = 0.0  # all above 4.5 Hz

    def settle(self, value: float, weight: float) -> None:
        self.rest += value * weight

    def step(self, value: float, weight: float) -> None:
        self.rest += value * weight
        self.tilt += (value - self.tilt) * _TILTING
        self.lean += (self.tilt - self.lean) * _MEDIUM
        passed = self.slow.step(value)
        self.shaking = self.low.step(passed)
        passed = self.middle.step(self.shaking)
        self.high = self.upper.step(passed)


class Up:
    """The direction of gravity. It is the z axis for a sensor that has taken gravity out."""

    def __init__(self) -> None:
        self.z = self.inverse_power = 1.0
        self.x = self.y = 0.0

    def follow(self, z: float, x: float, y: float) -> None:
        power = z * z + x * x + y * y
        if power > _LEAST_GRAVITY * _LEAST_GRAVITY:
            self.z = z
            self.x = x
            self.y = y
            self.inverse_power = 1.0 / power


class Band:
    """The running power of one band, vertical and horizontal."""

    def __init__(self) -> None:
        self.vertical_short = self.vertical_medium = self.vertical_long = 0.0
        self.horizontal_short = self.horizontal_medium = self.horizontal_long = 0.0

    def add(self, z: float, x: float, y: float, up: Up) -> None:
        along = z * up.z + x * up.x + y * up.y
        vertical = along * along * up.inverse_power
        horizontal = z * z + x * x + y * y - vertical
        self.vertical_short += (vertical - self.vertical_short) * _SHORT
        self.vertical_medium += (vertical - self.vertical_medium) * _MEDIUM
        self.vertical_long += (vertical - self.vertical_long) * _LONG
        self.horizontal_short += (horizontal - self.horizontal_short) * _SHORT
        self.horizontal_medium += (horizontal - self.horizontal_medium) * _MEDIUM
        self.horizontal_long += (horizontal - self.horizontal_long) * _LONG


class Recent:
    """The last seven values."""

    def __init__(self) -> None:
        self.a = self.b = self.c = self.d = self.e = self.f = self.g = 0.0

    def add(self, value: float) -> None:
        self.a, self.b, self.c, self.d = self.b, self.c, self.d, self.e
        self.e, self.f, self.g = self.f, self.g, value

    def least(self) -> float:
        return min(self.a, self.b, self.c, self.d, self.e, self.f, self.g)

    def most(self) -> float:
        return max(self.a, self.b, self.c, self.d, self.e, self.f, self.g)


class GroundScreen:
    """Tells moving ground from quiet, and from a sensor that is knocked, buzzed or tilted.

    It is physics alone, with nothing learned, so it also serves a gateway that has no model.
    """

    def __init__(self) -> None:
        self.powers, self.peaks = Recent(), Recent()
        self.frame_power = 0.0
        self.power = self.raw_power = self.high_power = self.tilt_power = self.lean_power = 0.0
        self.background = math.inf
        self.ticks = 0.0
        self.peak = 0.0  # on any axis, in the last half second
        self.tilt = self.continuity = self.crest = self.rise = 0.0  # each as a ratio of powers
        self.triggered = False  # the sensor is moving
        self.plausible = False  # and it may be the ground that moves it
        self.steady_frames = self.swaying_frames = 0.0
        self.held_peak = self.held_frames = 0.0
        self.shaking = 0.0  # the peak, once the ground has surely been moving for a while

    def add(self, power: float, raw: float, high: float, tilt: float, lean: float) -> None:
        """Take one tick's powers."""
        self.ticks += 1.0
        weight = max(1.0 / self.ticks, _MEDIUM)
        self.frame_power += 0.5 * power
        self.power += (power - self.power) * weight
        self.raw_power += (raw - self.raw_power) * weight
        self.high_power += (high - self.high_power) * weight
        self.tilt_power += (tilt - self.tilt_power) * _MEDIUM
        self.lean_power += (lean - self.lean_power) * _MEDIUM

    def end_frame(self, peak: float) -> None:
        self.powers.add(self.frame_power)
        self.peaks.add(peak)
        self.frame_power = 0.0
        power = self.power + _FAINTEST
        if self.ticks > _FIRST_BACKGROUND_TICKS:
            self.background = min(self.background * _BACKGROUND_GROWTH, power)
        # A sensor that starts during an earthquake sees no onset, but no white noise either.
        is_coloured = power > _STRONG_POWER and self.high_power < _MOST_HIGH * power
        self.triggered = power > _TRIGGER * self.background or is_coloured
        if not self.triggered:
            self.plausible = False
            self.steady_frames = self.swaying_frames = self.held_peak = self.shaking = 0.0
            return
        self.peak = self.peaks.most()
        least = self.powers.least() + _FAINTEST
        self.tilt = self.tilt_power / power
        self.continuity = least / power
        self.crest = self.peak * self.peak / least
        self.rise = min(power / self.background, _MOST_RISE)
        self.plausible = (
            self.tilt < _MOST_TILT
            and self.raw_power < _MOST_BUZZ * power
            and self.continuity > _LEAST_CONTINUITY
            and self.crest < _MOST_CREST
        )
        if self.plausible:
            self.steady_frames = min(self.steady_frames + 1.0, 4.0 * _STEADY_FRAMES)
        else:
            self.steady_frames = max(self.steady_frames - 3.0, 0.0)
        self._hold(peak)
        self._confirm(least)

    def _confirm(self, least: float) -> None:
        held = self.held_peak * self.held_peak
        is_swaying = (
            self.high_power < _MOST_SWAYING_HIGH * self.power
            and self.lean_power < _MOST_SWAYING_LEAN * self.raw_power
            and self.raw_power < _MOST_BUZZ * self.power
            and held < _MOST_SWAYING_CREST * self.power
            and self.held_peak < _MOST_SWAYING_GAL
        )
        self.swaying_frames = self.swaying_frames + 1.0 if is_swaying else 0.0
        is_steady = (
            self.steady_frames >= _STEADY_FRAMES
            and self.tilt < _MOST_STEADY_TILT
            and held < _MOST_STEADY_CREST * least
        )
        if self.background < _RESTING_POWER:
            is_ground = is_steady or self.swaying_frames >= _SWAYING_FRAMES
        else:
            is_ground = (
                self.steady_frames >= _STEADY_FRAMES
                and self.tilt < _MOST_LEVEL_TILT
                and self.lean_power < _MOST_LEVEL_LEAN * self.power
                and held < _MOST_LEVEL_CREST * self.power
                and max(held, self.power) < _MOST_LEVEL_GAL * _MOST_LEVEL_GAL
            )
        self.shaking = self.held_peak if is_ground else 0.0

    def _hold(self, peak: float) -> None:
        """Keep a peak for as long as it may take to become sure of it."""
        self.held_frames += 1.0
        if peak >= self.held_peak or self.held_frames > 2.5 * _STEADY_FRAMES:
            self.held_peak = peak
            self.held_frames = 0.0


class Motion:
    """One sensor's motion. Call `start` with its first sample, then `add` with every sample."""

    def __init__(self) -> None:
        self.z, self.x, self.y = Axis(), Axis(), Axis()
        self.up, self.screen = Up(), GroundScreen()
        self.slow, self.low, self.middle = Band(), Band(), Band()
        self.upper, self.high = Band(), Band()
        self.share = 1.0  # of a tick that one sample covers
        self.filled = 0.0  # of the present tick
        self.sum_z = self.sum_x = self.sum_y = self.sum_power = 0.0
        self.ticks = 0.0
        self.mid_frame = False
        self.rising_peak = 0.0
        self.peak = 0.0  # on any axis, in the last frame

    def start(self, rate: float, z: float, x: float, y: float) -> None:
        self.share = min(TICK_HZ / rate, 1.0)
        self.z.settle(z, 1.0)
        self.x.settle(x, 1.0)
        self.y.settle(y, 1.0)

    def add(self, z: float, x: float, y: float) -> bool:
        """Take one sample, and return whether it completes a frame."""
        z -= self.z.rest
        x -= self.x.rest
        y -= self.y.rest
        power = z * z + x * x + y * y
        if power > self.rising_peak * self.rising_peak:  # a quick test that most samples fail
            self.rising_peak = max(self.rising_peak, abs(z), abs(x), abs(y))
        share = self.share
        self.filled += share
        if self.filled < 0.999999:
            self.sum_z += z * share
            self.sum_x += x * share
            self.sum_y += y * share
            self.sum_power += power * share
            return False
        # This sample ends the tick, and what is over starts the next.
        over = self.filled - 1.0
        share -= over
        self._tick(
            self.sum_z + z * share,
            self.sum_x + x * share,
            self.sum_y + y * share,
            self.sum_power + power * share,
        )
        self.filled = over
        self.sum_z = z * over
        self.sum_x = x * over
        self.sum_y = y * over
        self.sum_power = power * over
        self.mid_frame = not self.mid_frame
        if self.mid_frame:
            return False
        self.peak = self.rising_peak
        self.rising_peak = 0.0
        self.screen.end_frame(self.peak)
        return True

    def _tick(self, mean_z: float, mean_x: float, mean_y: float, raw_power: float) -> None:
        z = self.z
        x = self.x
        y = self.y
        up = self.up
        self.ticks += 1.0
        weight = max(1.0 / self.ticks, _RESTING)
        if self.ticks <= _SETTLING_TICKS:
            z.settle(mean_z, weight)
            x.settle(mean_x, weight)
            y.settle(mean_y, weight)
            self.rising_peak = 0.0
            return
        z.step(mean_z, weight)
        x.step(mean_x, weight)
        y.step(mean_y, weight)
        up.follow(z.rest, x.rest, y.rest)
        self.slow.add(z.slow.band, x.slow.band, y.slow.band, up)
        self.low.add(z.low.band, x.low.band, y.low.band, up)
        self.middle.add(z.middle.band, x.middle.band, y.middle.band, up)
        self.upper.add(z.upper.band, x.upper.band, y.upper.band, up)
        self.high.add(z.high, x.high, y.high, up)
        self.screen.add(
            z.shaking * z.shaking + x.shaking * x.shaking + y.shaking * y.shaking,
            raw_power,
            z.high * z.high + x.high * x.high + y.high * y.high,
            z.tilt * z.tilt + x.tilt * x.tilt + y.tilt * y.tilt,
            z.lean * z.lean + x.lean * x.lean + y.lean * y.lean,
        )
