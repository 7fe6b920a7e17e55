"""What a channel's name says of its kind. The host and the gateway both ask here."""

import re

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
