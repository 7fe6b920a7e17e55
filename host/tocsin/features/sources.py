"""How a record becomes a model's rows, in a form that can be repeated with simulated faults."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np
import polars as pl

from tocsin.features.faults import forward_fill
from tocsin.features.matrix import complete, measure
from tocsin.records.timeline import Timeline
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_firmware.floats import Array

CALENDAR = {"hour(time)": range(24), "weekday(time)": range(1, 8), "month(time)": range(1, 13)}


def _rounded(rows: Array) -> Array:
    return rows.astype(np.float32)


@dataclass(frozen=True, eq=False)
class FeatureSource:
    timeline: Timeline
    names: tuple[str, ...]  # of the model's features
    kinds: Mapping[str, ChannelKind]
    measure: Callable[[Timeline, Array], Array]  # rows at the wanted moments; it may be pickled
    owners: Sequence[str]  # the channel behind each measured column
    complete: Callable[[Array], Array] = _rounded  # from measured rows to the model's
    memory: float | None = None  # how far back a row looks; None if the rows have no times


def gateway_source(inputs: FeatureSet, timeline: Timeline) -> FeatureSource:
    """Return the features that a gateway computes."""
    return FeatureSource(
        timeline,
        tuple(feature.name for feature in inputs.features),
        {channel.name: channel.kind for channel in inputs.channels},
        partial(measure, inputs),
        [feature.channel for feature in inputs.measured],
        partial(complete, inputs),
        max(inputs.span(channel.name) + channel.hold for channel in inputs.channels) + inputs.step,
    )


def calendar_source(timeline: Timeline) -> FeatureSource:
    """Return the features of the paper's recipe: the last readings, however old, and the date."""
    names = (*timeline.channels, *CALENDAR)
    return FeatureSource(timeline, names, timeline.kinds, _calendar_rows, names, memory=inf)


def _calendar_rows(timeline: Timeline, wanted: Array) -> Array:
    times = pl.from_epoch(pl.Series(np.floor(timeline.times).astype(np.int64)), "s").dt
    calendar = [part.to_numpy() for part in (times.hour(), times.weekday(), times.month())]
    return np.asarray(
        np.column_stack([*map(forward_fill, timeline.channels.values()), *calendar])[wanted]
    )
