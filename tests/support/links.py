"""Both ends of a link with no port between them, and the air that spoils their frames."""

import random

from tocsin_edge.core.portable.pacing import AirBudget, Unsent
from tocsin_edge.sharing.frames import Call, FrameFinder, LinkCodec, Update
from tocsin_edge.sharing.receiver import LinkReceiver
from tocsin_edge.sharing.sender import LinkSender

SECRET = bytes(range(32))
LINK = LinkCodec(SECRET, "upper", "village", ["level_m", "rain_mm"], ["high"])
EVERY, FASTEST, AIRTIME = 600.0, 60.0, 0.4


def paces():
    return [Unsent(False, 0.05, EVERY, FASTEST), Unsent(True, 1.0, EVERY, FASTEST)]


def budget():
    return AirBudget(0.01, AIRTIME)


def new_sender(run=1):
    return LinkSender(LINK, paces(), EVERY, FASTEST, budget(), run)


class Village:
    """A receiver, and all that it has passed on."""

    def __init__(self, link=LINK, seed=0):
        self.link, self._draw, self.readings = link, random.Random(seed), []
        self.restart()

    def restart(self, saved=None):
        self._finder = FrameFinder()
        self.receiver = LinkReceiver(
            self.link, EVERY, budget(), lambda: self._draw.randrange(1, 1 << 32)
        )
        if saved:
            self.receiver.load(saved)

    def step(self, now, data=b""):
        """Returns its call, if it makes one."""
        arrivals = self.receiver.idle(now)
        for frame in self._finder.feed(data):
            if isinstance(update := self.link.read(frame), Update):
                arrivals += self.receiver.hear(now, update, frame)
        self.readings += [(a.time, name, value) for a in arrivals for name, value in a.readings]
        return self.receiver.next_frame(now) or b""

    def series(self, channel):
        return sorted((time, value) for time, name, value in self.readings if name == channel)

    def rain(self):
        return sum(value for _, value in self.series("rain_mm"))


def give_calls(sender, now, data):
    calls = map(sender.link.read, FrameFinder().feed(data))
    return [sender.hear(now, call) for call in calls if isinstance(call, Call)]


class Air:
    """Loses a share of the frames, and repeats, delays and forges others."""

    def __init__(self, lost=0.2, spoiled=0.1, seed=0):
        self.lost, self._spoiled, self._draw = lost, spoiled, random.Random(seed)
        self._held, self._past = [], []

    def carry_whole(self, frame):
        """Returns the frames that arrive now, none of them damaged."""
        draw = self._draw
        self._past.append(frame)
        if draw.random() < self.lost:
            return []
        if draw.random() < self._spoiled and not self._held:
            self._held = [frame]
            return []
        frames, self._held = [frame, *self._held], []
        if draw.random() < self._spoiled:
            frames.append(draw.choice(self._past))
        return frames

    def carry(self, frame):
        """Returns the bytes that arrive now, with altered frames and the starts of others."""
        draw, data = self._draw, b"".join(self.carry_whole(frame)) if frame else b""
        if data and draw.random() < self._spoiled:
            at = draw.randrange(3, len(frame))
            data = frame[:at] + bytes([frame[at] ^ draw.randrange(1, 256)]) + frame[at + 1 :] + data
        if data and draw.random() < self._spoiled:
            data = frame[: draw.randrange(len(frame))] + data
        return data
