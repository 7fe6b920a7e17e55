"""The files of the `TocsinLink` library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from tocsin_edge.core.portable import pacing
from tocsin_edge.core.portable.pacing import AirBudget, Unsent
from tocsin_edge.sharing import frames, limits
from tocsin_edge.sharing.frames import LinkCodec
from tocsin_edge.sharing.sender import CALLS_PER_UPDATE, schedule_for, whole_minutes
from tocsin_firmware.node.library import identifiers, render
from tocsin_firmware.node.py2c.program import program_of
from tocsin_firmware.node.py2c.translate import Translator
from tocsin_firmware.node.py2c.values import BOOL, REAL, Code, variable

_FILES = (
    "TocsinLink/library.properties",
    "TocsinLink/src/tocsin_link.h",
    "TocsinLink/src/tocsin_link.c",
    "TocsinLink/examples/Gauge/Gauge.ino",
)
SECRET_FILE = _FILES[2]  # it holds the key
_TEMPLATES = jinja2.PackageLoader(str(__package__), "templates")


@dataclass(frozen=True)
class SenderPlan:
    link: LinkCodec
    channels: Sequence[Unsent]  # they go with `link.channels`
    every: float
    fastest: float
    budget: AirBudget
    pause: float  # between frames
    baud: int


def link_files(plan: SenderPlan) -> dict[str, bytes]:
    link = plan.link
    values = {
        "plan": plan,
        "link": link,
        "frames": frames,
        "limits": limits,
        "pacing": pacing,
        "calls_per_update": CALLS_PER_UPDATE,
        "every_min": whole_minutes(plan.every),
        "summed": sum(1 << at for at, channel in enumerate(plan.channels) if channel.summed),
        "channel_names": identifiers(link.channels),
        "alarm_names": identifiers(link.alarms),
        **_translated(plan),
    }
    return {path: render(path.rpartition("/")[2], _TEMPLATES, **values) for path in _FILES}


def _translated(plan: SenderPlan) -> dict[str, Any]:
    translator, schedule = Translator(), schedule_for(plan.link, plan.every, plan.fastest)
    translator.keep("unsent", plan.channels)
    translator.keep("schedule", [schedule])
    translator.keep("budget", [plan.budget])
    now = variable("now", REAL)
    made: list[str] = []

    def call(owner: object, method: str, *given: object) -> str:
        made.append(translator.method(owner, method, *given).text)
        return made[-1]

    def for_each_channel(method: str, *given: object) -> list[str]:
        return [call(channel, method, *given) for channel in plan.channels]

    calls = {
        "add": for_each_channel("add", now, variable("value", REAL)),
        "is_news": for_each_channel("is_news"),
        "is_due": for_each_channel("is_due", now),
        "mark_sent": for_each_channel("mark_sent", now),
        "spend": call(plan.budget, "spend", now, Code("reserve", REAL)),
        "sent": call(schedule, "sent", now, Code("is_raised", BOOL)),
    }
    for method in ("reserve", "alarm_changed", "was_called", "note_news"):
        calls[method] = call(schedule, method)
    return {"calls": calls, "program": program_of(translator, made)}
