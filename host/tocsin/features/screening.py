"""A record as a gateway would come to believe it: without the readings that it would refuse."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from tocsin.records.table import Table
from tocsin.records.timeline import Timeline
from tocsin_edge.base.units import unit_from_name
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.counters import AmountScreen
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.spec import Forecast
from tocsin_edge.core.portable.verdicts import Verdict
from tocsin_edge.core.settings.bounds import bounds_for
from tocsin_edge.core.settings.channel_names import millimetres_in
from tocsin_edge.core.settings.policy import Policy
from tocsin_firmware.floats import Array

_CHUNK = 50_000
_REASONS = {Verdict.IMPOSSIBLE: "impossible", Verdict.FALL: "a fall that no river makes"}
_SPIKE = "a spike"


@dataclass(frozen=True)
class SetAside:
    """The readings of one channel that were not believed."""

    channel: str
    moments: dict[int, str]  # by place in the timeline, the reason

    def __str__(self) -> str:
        reasons = Counter(self.moments.values()).most_common()
        listed = "; ".join(f"{count} as {reason}" for reason, count in reasons)
        return f"set aside readings of {self.channel}, as a gateway would: {listed}"


def screened(
    table: Table, timeline: Timeline, forecast: Forecast | None = None
) -> tuple[Timeline, list[SetAside]]:
    """Return the record with NaN for each refused or belied reading, and a list of those, which is
    also noted on the table."""
    channels, lists = dict(timeline.channels), []
    for name, kind in timeline.kinds.items():
        values, unit = timeline.channels[name], table.unit(name) or unit_from_name(name)
        screen: Screen | AmountScreen
        if kind is ChannelKind.LEVEL:
            channel = Channel(name, kind, 0.0, unit=unit)
            screen = Screen(bounds_for(channel, Policy().limits(name, forecast)))
        elif kind is ChannelKind.INCREMENT and name not in timeline.counters:
            screen = AmountScreen(millimetres_in(name, unit))
        else:
            continue
        if moments := _refused(screen, timeline.times, values):
            channels[name] = values.copy()
            channels[name][list(moments)] = np.nan
            lists.append(SetAside(name, moments))
            table.note(str(lists[-1]))
    return replace(timeline, channels=channels), lists


def _refused(screen: Screen | AmountScreen, times: Array, values: Array) -> dict[int, str]:
    refused: dict[int, str] = {}
    read, take, believed = np.flatnonzero(~np.isnan(values)), screen.take, Verdict.BELIEVED
    leap = waiting = -1  # the places of a leap that is in use, and of one that is not
    for start in range(0, len(read), _CHUNK):
        part = read[start : start + _CHUNK]
        for at, now, value in zip(
            *(a.tolist() for a in (part, times[part], values[part])), strict=True
        ):
            if now > screen.deadline:
                screen.release()
                leap, waiting = waiting, -1
            verdict = take(now, value)
            if screen.belied:
                refused[leap] = _SPIKE
            if verdict is believed and waiting < 0:
                continue
            if verdict in _REASONS:
                refused[at] = _REASONS[verdict]
                continue
            if waiting >= 0 and not screen.confirmed:
                refused[waiting] = _SPIKE
            waiting = at if verdict is Verdict.WAITING else -1
            leap = at if verdict is Verdict.UNCONFIRMED else leap
    return refused
