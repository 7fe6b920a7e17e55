"""What an alarm is about, told from its name and its channel's."""

import re

from tocsin_edge.base.units import unit_from_name
from tocsin_edge.wording.settings import HazardKind

_NOT_A_HAZARD = re.compile(r"temp|batt|tank|snow|wind|volt|fuel|signal|soil")
_QUANTITIES = {
    "magnitude": re.compile(r"magnitude"),
    "shaking": re.compile(r"(?<![a-z])(pg[av]|mmi|jma|shak|accel|seism|(earth)?quake)"),
    "rain": re.compile(r"(?<![a-z])(rain|precip|prcp|niederschlag|pluie|lluvia|hujan)"),
    "distance": re.compile(r"distance"),
    "flow": re.compile(r"discharge|flow|caudal|debit"),
    "level": re.compile(r"level|stage|water|river|height|depth|nivel|niveau|livello|pegel"),
}
_BY_UNIT = {"m3/s": "flow", "ft3/s": "flow", "m": "level", "ft": "level", "cm": "level"}
_BY_ALARM_NAME = {
    HazardKind.EARTHQUAKE: re.compile(r"quake|seism|sismo|gempa|shak"),
    HazardKind.FLOOD: re.compile(r"flood|inunda|inond|crue|banjir"),
}


def quantity(channel: str, unit: str | None = None) -> str | None:
    """What a channel measures: a key of `_QUANTITIES`, or None if its name does not tell."""
    name = channel.lower()
    if _NOT_A_HAZARD.search(name):
        return None
    named = (key for key, pattern in _QUANTITIES.items() if pattern.search(name))
    return next(named, _BY_UNIT.get(unit or unit_from_name(channel) or ""))


def hazard_kind(alarm: str, measured: str | None, on_low_values: bool) -> HazardKind:
    """Low water is no flood, but a short distance from a bridge down to the water is one."""
    for kind, pattern in _BY_ALARM_NAME.items():
        if pattern.search(alarm.lower()):
            return kind
    if on_low_values:
        return HazardKind.FLOOD if measured == "distance" else HazardKind.OTHER
    if measured in ("magnitude", "shaking"):
        return HazardKind.EARTHQUAKE
    if measured in ("level", "flow"):
        return HazardKind.FLOOD
    return HazardKind.RAIN if measured == "rain" else HazardKind.OTHER
