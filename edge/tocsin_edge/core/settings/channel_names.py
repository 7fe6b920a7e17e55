"""What a channel's name says of it. The host and the gateway both ask here."""

import re
from enum import Enum

from tocsin_edge.base.units import unit_from_name
from tocsin_edge.core.portable.channels import ChannelKind

# Each is matched against a name's words, joined by spaces.
_QUAKE = re.compile(
    r"\b(seismic|(earth)?quake)|^((eq|event|local|moment|richter|m[lwbs]) )?magnitudes?( m[lwbs])?$"
)
_RAIN = re.compile(
    r"\b(rain(fall|gauge|gage)?|pr[eé]cip\w*|prcp|^ppt|niederschlag\w*|regen|pluie|lluvia|tips"
    r"|chuva|pioggia|neerslag|nederbörd\w*|nedbør\w*)\b"
)
_NO_AMOUNT = re.compile(
    r"\b(rate|intensity|per|period|mm ?hr?|prob\w*|chance|duration|type|max|min|temp\w*|batt\w*"
    r"|rssi|snr)\b"
)
_RUNNING_TOTAL = re.compile(r"\b(a?c?cum\w*|running|counter|ytd|today)\b")
_ERRATIC = re.compile(
    r"\b(wind|gust|accel\w*|vibration|pga|gal|rate|intensity|solar|radiation|light|lux|direction"
    r"|rssi|snr|signal|alarms?|faults?|switch|float|door|count|rain\w*|precip\w*)\b|^p "
)
_SMOOTH = re.compile(r"\b(batt\w*|volt\w*|temp\w*|humid\w*|rh|pressure|baro\w*|soil|moisture)\b")
_FLOW = re.compile(r"\b(discharge|\w*flow|runoff|abfluss|caudal|debit)\b")
_STAGE = re.compile(r"\b(\w*level|stage|depth|height|wl|pegel\w*|wasserstand|niveau|nivel)\b")
_DISTANCE = re.compile(r"\b(dist(ance)?|range|clearance|freeboard|ullage)\b")
_DEPTHS_MM = {"mm": 1.0, "cm": 10.0, "in": 25.4}
_USUAL_TIP_MM = 0.2


class Dynamics(Enum):
    """How a level can change from one reading to the next."""

    STAGE = "stage"  # the height of water, which may rise at a stroke, but takes time to fall
    FLOW = "flow"  # the same, over a far wider range
    SMOOTH = "smooth"  # seldom leaps, but can do so either way
    ERRATIC = "erratic"  # leaps all the time
    UNKNOWN = "unknown"


def dynamics_from_name(name: str, unit: str | None) -> Dynamics:
    words = _words(name)
    if _SMOOTH.search(words) or unit in ("V", "degC", "degF", "hPa", "%"):
        return Dynamics.SMOOTH
    if _FLOW.search(words) or unit in ("m3/s", "ft3/s", "L/s"):
        return Dynamics.FLOW
    if _ERRATIC.search(words) or unit in ("m/s", "km/h", "mph", "kn", "deg", "mm/h", "in/h"):
        return Dynamics.ERRATIC
    if _STAGE.search(words) or _DISTANCE.search(words) or unit in ("m", "cm", "ft"):
        return Dynamics.STAGE
    return Dynamics.UNKNOWN


def is_distance_down(name: str) -> bool:
    """Whether it is measured from above, so that a flood makes it smaller."""
    return bool(_DISTANCE.search(_words(name)))


def millimetres_in(name: str, unit: str | None) -> float:
    """The depth of rain that one of its units stands for, or 0 if it is not rain."""
    if not _is_rain_depth(name):
        return 0.0
    return _DEPTHS_MM.get(unit or "", _USUAL_TIP_MM if "tips" in _words(name) else 1.0)


def kind_from_name(name: str) -> ChannelKind:
    """Guess a channel's kind. A running total is a level, until it is known to be a counter."""
    if _QUAKE.search(_words(name)):
        return ChannelKind.EVENT
    if _is_rain_depth(name) and not names_rain_total(name):
        return ChannelKind.INCREMENT
    return ChannelKind.LEVEL


def names_rain_total(name: str) -> bool:
    return _is_rain_depth(name) and bool(_RUNNING_TOTAL.search(_words(name)))


def _is_rain_depth(name: str) -> bool:
    words = _words(re.sub(r"(?<=\d)[\s_]?min", "", name))  # rain_15min is no minimum
    is_depth = unit_from_name(name) in (None, "mm", "cm", "in")
    return is_depth and bool(_RAIN.search(words)) and not _NO_AMOUNT.search(words)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
