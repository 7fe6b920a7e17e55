"""Which channels are increments, and whether a file gives one as a running total."""

import re
from enum import Enum

import numpy as np

from tocsin.records.names import words_of
from tocsin.records.table import Table
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import is_known
from tocsin_edge.core.portable.channels import Channel, ChannelKind, kind_from_name
from tocsin_edge.core.portable.counters import Counter
from tocsin_firmware.floats import Array

_RAIN = re.compile(
    r"\b(rain(fall|gauge|gage)?\d*|precip\w*|prcp|^ppt|niederschlag\w*|regen|pluie|lluvia|tips)\b"
)
_NO_AMOUNT = re.compile(
    r"\b(rate|intensity|per|prob\w*|chance|duration|type|max|min|temp\w*|batt\w*)\b"
)
_TOTAL = re.compile(r"\b(a?c?cum\w*|running|counter|ytd|today)\b")
_WINDOW = re.compile(r"\b(\d+) ?(h|hr|hours?|d|days?)\b")
_DEPTHS = ("mm", "cm", "in")
_MORE_THAN_DRIZZLE = 1.0  # steady rain below this looks like a dry gauge's total
_JITTER = 0.02  # of its value: a weighing gauge's total wavers


class Form(Enum):
    INCREMENTS = "increments"
    TOTAL = "a running total"


def kind_of(table: Table, name: str, times: Array, values: Array) -> tuple[ChannelKind, bool]:
    """For a record to learn from: the channel's kind, and whether it is a running total."""
    if told := _told(table, name):
        return told
    heading = table.headings[table.column(name)]
    own_name = heading.own_name or heading.name
    if own_name.lower() == "value":  # then only the gauge's name says what it is
        own_name = heading.name
    words = " ".join(words_of(own_name))
    kind = kind_from_name(own_name)
    if kind is ChannelKind.EVENT:
        return kind, False
    is_rain = kind is ChannelKind.INCREMENT or _RAIN.search(words)
    is_no_depth = is_known(heading.unit or "") and heading.unit not in _DEPTHS
    if not is_rain or is_no_depth or _NO_AMOUNT.search(words):
        return ChannelKind.LEVEL, False
    present = ~np.isnan(values)
    if _is_rolling_sum(words, times[present]):
        return ChannelKind.LEVEL, False
    form, sure = _evidence(values[present])
    if sure:
        return ChannelKind.INCREMENT, form is Form.TOTAL and not heading.summed
    named_total = bool(_TOTAL.search(words)) or ("total" in words and form is not Form.INCREMENTS)
    if form is Form.TOTAL and present.sum() > 20:
        named_total = True
    return ChannelKind.INCREMENT, named_total and not heading.summed


def is_total(table: Table, channel: Channel, values: Array) -> bool:
    """For a record to score: whether it gives this channel of a model as a running total.

    A station may change its form, so the readings decide. Where they only hint at the form that
    the model learned from, that stands. Anything less is refused, since a total that is taken for
    increments is a deluge, and increments that are taken for a total are a drought."""
    if channel.kind is not ChannelKind.INCREMENT:
        return False
    if told := _told(table, channel.name):
        return told[1]
    present = values[~np.isnan(values)]
    if table.headings[table.column(channel.name)].summed:
        return False
    if not present.any():
        return channel.counter
    learned = Form.TOTAL if channel.counter else Form.INCREMENTS
    form, sure = _evidence(present)
    if sure or form is learned:
        return form is Form.TOTAL
    name = table.column(channel.name)
    raise TocsinError(
        f"{table.origin}: too little rain falls in {name} to tell increments from a running total "
        f"(the model learned from {learned.value}); say --increment {name} or --counter {name}"
    )


def increments_of(times: Array, totals: Array, hold: float) -> Array:
    """As a gateway takes them. The first reading has nothing to be measured from, and what
    gathered during a silence longer than `hold` did not all fall at its end."""
    read = np.flatnonzero(~np.isnan(totals))
    increments = np.full(len(totals), np.nan)
    increments[read] = np.array(list(map(Counter().increment, totals[read].tolist())), float)
    increments[read[1:][np.diff(times[read]) > hold]] = np.nan
    return increments


def _told(table: Table, name: str) -> tuple[ChannelKind, bool] | None:
    options = table.options
    said = {
        (ChannelKind.INCREMENT, True): options.counter,
        (ChannelKind.INCREMENT, False): options.increment,
        (ChannelKind.LEVEL, False): options.level,
        (ChannelKind.EVENT, False): options.event,
    }
    told = [kind for kind, names in said.items() if table.column(name) in map(table.column, names)]
    if len(told) > 1:
        raise TocsinError(f"{name!r} is given as two kinds of channel; choose one")
    return told[0] if told else None


def _is_rolling_sum(words: str, times: Array) -> bool:
    """rain_24h, read every hour, would count each shower 24 times."""
    if not (window := _WINDOW.search(words)) or len(times) < 2:
        return False
    seconds = int(window[1]) * (3600 if window[2].startswith("h") else 86400)
    return bool(seconds > 1.5 * np.median(np.diff(times)))


def _evidence(values: Array) -> tuple[Form | None, bool]:
    """The form that the readings suggest, if either, and whether beyond doubt.

    After a wet reading, increments fall about half the time. A total falls only at a reset."""
    before, after = values[:-1], values[1:]
    wet = int((before > 0).sum())
    if not wet:  # the two forms differ in nothing but a lone first reading
        return (Form.INCREMENTS if len(values) > 1 else None), False
    falls = int((after < before * (1 - _JITTER)).sum())
    rises = int((after > before).sum())
    often_dry = (values == 0).mean() >= 0.2
    if falls and 6 * falls >= wet:
        sure = falls >= (3 if often_dry else 10) and rises < 3 * falls
        return (Form.INCREMENTS if often_dry or falls >= 3 else None), sure
    if falls and 2 * rises <= 3 * falls:  # each step up has its step down: steady rain, or glitches
        return (Form.INCREMENTS if often_dry and rises >= falls else None), False
    level = int((after[before > 0] == before[before > 0]).sum())
    if rises >= 3 and wet >= 12 and (level >= 3 or rises >= 24):
        return Form.TOTAL, True
    far_from_zero = values.min() >= max(5 * (after - before).max(), _MORE_THAN_DRIZZLE)
    return (Form.TOTAL if far_from_zero else None), False
