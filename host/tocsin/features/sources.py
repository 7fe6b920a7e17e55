"""How a record becomes a model's rows, in a form that can be done again on a damaged record."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tocsin.features.matrix import complete, measure
from tocsin.records.timeline import Timeline
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_firmware.floats import Array


def _rounded(rows: Array) -> Array:
    return rows.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Feed:
    timeline: Timeline
    kinds: Mapping[str, ChannelKind]
    measure: Callable[[Timeline, Array], Array]  # rows at the wanted moments; it may be pickled
    owners: Sequence[str | None]  # the channel behind each measured column
    complete: Callable[[Array], Array] = _rounded  # from measured rows to the model's
    memory: float | None = None  # how far back a row looks; None if the rows have no times


def streamed(inputs: FeatureSet, timeline: Timeline) -> Feed:
    """As a gateway sees it."""
    return Feed(
        timeline,
        {channel.name: channel.kind for channel in inputs.channels},
        partial(measure, inputs),
        [feature.channel for feature in inputs.measured],
        partial(complete, inputs),
        max(inputs.span(channel.name) + channel.hold for channel in inputs.channels) + inputs.step,
    )
