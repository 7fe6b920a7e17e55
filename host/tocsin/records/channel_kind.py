"""Which channels are increments, and whether a file gives one as a running total."""

import re
from enum import Enum

import numpy as np

from tocsin.records.metadata_columns import value_column
from tocsin.records.names import words_of
from tocsin.records.table import Table
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import is_known
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.counters import Counter
from tocsin_edge.core.portable.verdicts import Verdict
from tocsin_edge.core.settings.channel_names import kind_from_name, names_rain_total
from tocsin_firmware.floats import Array

_WINDOW = re.compile(r"\b(\d+) ?(h|hr|hours?|d|days?)\b")
_DEPTHS = ("mm", "cm", "in")
_MORE_THAN_DRIZZLE = 1.0  # steady rain below this looks like a dry gauge's total
_LONGER_THAN_RAIN = 12  # wet readings that do not fall
_JITTER = 0.02  # of its value: a weighing gauge's total wavers


class RainForm(Enum):
    INCREMENTS = "increments"
    TOTAL = "a running total"


def kind_of(table: Table, name: str, times: Array, values: Array) -> tuple[ChannelKind, bool]:
    """For a record to learn from: the channel's kind, and whether it is a running total."""
    if stated := _kind_from_options(table, name):
        return stated
    heading = table.headings[table.column(name)]
    own_name = heading.own_name or heading.name
    if value_column([own_name]):  # then only the preamble or the gauge's name says what it is
        own_name = f"{heading.meaning} {heading.name}"
    words = " ".join(words_of(own_name))
    kind, named_total = kind_from_name(own_name), names_rain_total(own_name)
    if kind is not ChannelKind.INCREMENT and not named_total:
        return kind, False
    is_no_depth = is_known(heading.unit or "") and heading.unit not in _DEPTHS
    present = ~np.isnan(values)
    if is_no_depth or _is_rolling_sum(words, times[present]):
        return ChannelKind.LEVEL, False
    form, sure = _evidence(values[present])
    if sure:
        return ChannelKind.INCREMENT, form is RainForm.TOTAL and not heading.summed
    if "total" in words and form is not RainForm.INCREMENTS:
        named_total = True
    if form is RainForm.TOTAL and present.sum() > 20 and np.nanmin(values) > 0:
        named_total = True
    return ChannelKind.INCREMENT, named_total and not heading.summed


def is_total(table: Table, channel: Channel, values: Array) -> bool:
    """For a record to score: whether it gives this channel of a model as a running total.

    A station may change its form, so readings that leave no doubt decide. Otherwise the form that
    the model learned from stands, unless they hint at the other. That is refused, since a total
    that is taken for increments is a deluge, and increments taken for a total are a drought."""
    if channel.kind is not ChannelKind.INCREMENT:
        return False
    if stated := _kind_from_options(table, channel.name):
        return stated[1]
    present = values[~np.isnan(values)]
    if table.headings[table.column(channel.name)].summed:
        return False
    if not present.any():
        return channel.counter
    learned = RainForm.TOTAL if channel.counter else RainForm.INCREMENTS
    form, sure = _evidence(present)
    if sure or form is learned:
        return form is RainForm.TOTAL
    name = table.column(channel.name)
    if form is None:
        table.note(f"took {name} as {learned.value}, as in the record that the model learned from")
        return channel.counter
    raise TocsinError(
        f"{table.origin}: {name} looks like {form.value}, but the model learned from "
        f"{learned.value}; say --increment {name} or --counter {name}"
    )


def increments_of(times: Array, totals: Array, counter: Counter) -> Array:
    """Return the increments of a running total, as a gateway comes to take them."""
    increments, leap = np.full(len(totals), np.nan), 0
    read = np.flatnonzero(~np.isnan(totals))
    for at, now, total in zip(
        *(a.tolist() for a in (read, times[read], totals[read])), strict=True
    ):
        if now > counter.deadline:
            counter.release()
            increments[leap] = counter.value
        verdict = counter.take(now, total)
        if counter.belied:
            increments[leap] = 0.0
        if verdict not in (Verdict.BASELINE, Verdict.IMPOSSIBLE):
            increments[at] = counter.value
        if verdict in (Verdict.WAITING, Verdict.UNCONFIRMED):
            leap = at
    return increments


def _kind_from_options(table: Table, name: str) -> tuple[ChannelKind, bool] | None:
    options = table.options
    given = {
        (ChannelKind.INCREMENT, True): options.counter,
        (ChannelKind.INCREMENT, False): options.increment,
        (ChannelKind.LEVEL, False): options.level,
        (ChannelKind.EVENT, False): options.event,
    }
    stated = [
        kind for kind, names in given.items() if table.column(name) in map(table.column, names)
    ]
    if len(stated) > 1:
        raise TocsinError(f"{name!r} is given as two kinds of channel; choose one")
    return stated[0] if stated else None


def _is_rolling_sum(words: str, times: Array) -> bool:
    """rain_24h, read every hour, would count each shower 24 times."""
    if not (window := _WINDOW.search(words)) or len(times) < 2:
        return False
    seconds = int(window[1]) * (3600 if window[2].startswith("h") else 86400)
    return bool(seconds > 1.5 * np.median(np.diff(times)))


def _evidence(values: Array) -> tuple[RainForm | None, bool]:
    """The form that the readings suggest, if either, and whether beyond doubt.

    After a wet reading, increments fall about half the time. A total falls only at a reset."""
    before, after = values[:-1], values[1:]
    wet = int((before > 0).sum())
    if not wet:  # the two forms differ in nothing but a lone first reading
        return None, False
    falls = int((after < before * (1 - _JITTER)).sum())
    rises = int((after > before).sum())
    often_dry = (values == 0).mean() >= 0.2
    if falls and 6 * falls >= wet:
        sure = falls >= (3 if often_dry else 10) and rises < 3 * falls
        return (RainForm.INCREMENTS if often_dry or falls >= 3 else None), sure
    steady = int((after[before > 0] == before[before > 0]).sum())
    if falls and 2 * rises <= 3 * falls:  # each step up has its step down: steady rain, or glitches
        if often_dry and (rises >= falls or rises >= 10):
            return RainForm.INCREMENTS, False
    elif rises >= 3 and wet >= 12 and (steady >= 3 or rises >= 24):
        return RainForm.TOTAL, True
    far_from_zero = values.min() >= max(5 * (after - before).max(), _MORE_THAN_DRIZZLE)
    never_ends = steady + rises >= _LONGER_THAN_RAIN and values[-1] > 0 and falls <= 1
    return (RainForm.TOTAL if far_from_zero or never_ends else None), False
