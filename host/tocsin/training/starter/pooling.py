"""`tocsin fit-starter`: fits the starter model on the records of many rivers.

The network has a set of outputs for each river, and one that all share. Its last hidden layer must
therefore hold whatever tells one river's answer to rain from another's. The starter keeps the
shared outputs, and gives that layer too, for a gateway to learn its own river from.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tocsin.evaluation.floods.events import coming_peaks
from tocsin.features.matrix import Degradation, degraded_copies, measure
from tocsin.parallel import single_threaded
from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import read_table
from tocsin.records.timeline import Timeline, read_timeline, time_columns, usual_step
from tocsin.training.estimators.quantile_network import QuantileNetwork, Schedule, fit_network
from tocsin.training.forecast import starter_model
from tocsin.training.forecast.levels import Examples, times_ahead, values_ahead
from tocsin.training.forecast.starter_model import HOUR, LEVEL, RAIN, UNITS, Starter
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.features import Feature, Op
from tocsin_edge.core.portable.spec import Condition, Forecast, Operator
from tocsin_firmware.floats import Array

COLUMNS = ("level_m", "discharge_m3s", "discharge_cfs", "flow_m3s", "flow_mm")
_WITHIN = starter_model.STEPS_WITHIN * HOUR
_SCHEDULE = Schedule(hidden=(48, 16), steps=5000, weight_decay=0.15)
_MIN_HOURS, _MOST_HOURS = 2000, 60_000  # a longer record counts for no more
_ROWS_AN_HOUR = 0.45
_WET_MM = 2.5  # in 6 h
_SHARED_WEIGHT = 0.3
_HIDDEN_SCALE = 1 / 3  # the ridge on a gateway is set for terms of this size
_DROPOUTS = Degradation(most_dropped=0.3, pauses=True)


def fit_starter(
    files: Sequence[Path],
    columns: Sequence[str] = (),
    leave_out: Sequence[str] = (),
    credit: str = "",
    reading: ReadOptions = DEFAULTS,
    seed: int = 0,
    progress: Progress = silent,
) -> Starter:
    """Each file is one river, whose level or flow is the first of `columns` that it has. A file is
    left out if its name, or its folder's, starts with any of `leave_out`."""
    for basin in leave_out:
        if not (inside := [f for f in files if _is_in(f, basin)]):
            raise TocsinError(f"--leave-out {basin!r} starts the name of no file or folder given")
        files = [file for file in files if file not in inside]
    if len(files) < 2:
        raise TocsinError("a starter needs the records of two or more rivers; give a file for each")
    inputs, parts = starter_model.pooled_inputs(), []
    for at, file in enumerate(files):
        progress(f"Reading {file.name}", 0.8 * at / len(files))
        parts.append(_drawn(_scaled_record(file, columns or COLUMNS, reading), seed + at))
    progress("Fitting", 0.8)
    rows, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    river = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    shares = np.column_stack([np.full(len(river), _SHARED_WEIGHT), np.eye(len(parts))[river]])
    weights = (shares[:, :, None] * weights[:, None, :]).astype(np.float32).reshape(len(river), -1)
    targets = np.tile(targets.astype(np.float32), len(parts) + 1)
    used = [at for at, feature in enumerate(inputs.features) if feature.op is not Op.CHANGE]
    plan = replace(_SCHEDULE, steps=min(_SCHEDULE.steps, len(rows) // 20))
    with single_threaded():
        network = fit_network(rows, used, targets, weights, np.ones(len(rows)), plan, seed)
    return _as_starter(network, inputs.features, [file.name for file in files], credit)


def _is_in(file: Path, basin: str) -> bool:
    return bool(basin) and (file.name.startswith(basin) or file.parent.name.startswith(basin))


def _scaled_record(file: Path, columns: Sequence[str], reading: ReadOptions) -> Timeline:
    """Return the level, from 0 at its 5th percentile to 1 at its 99th, and the mean rain."""
    table = read_table([file], reading)
    watched = next(filter(None, map(table.find, columns)), None)
    rains = [name for name in table.names if "rain" in name.lower() or name in reading.increment]
    with located(file):
        if watched is None:
            raise TocsinError(f"it has none of {', '.join(columns)}; name the level with --column")
        if not rains:
            raise TocsinError("it has no column of rain; name one with --increment")
    timeline = read_timeline(table, time_columns(table, None), [watched, *rains])
    level, times = timeline.channels[watched], timeline.times
    with located(file):
        read_at = times[~np.isnan(level)]
        if len(np.unique(read_at // HOUR)) < _MIN_HOURS or usual_step(read_at) > HOUR:
            raise TocsinError(f"it needs {_MIN_HOURS} hours of {watched}, hourly or more often")
        low, flood = np.nanquantile(level, [0.05, 0.99])
        if low == flood:
            raise TocsinError(f"{watched} hardly changes; leave this file out")
        gauges = [Channel(n, ChannelKind.INCREMENT, 0.0, unit=table.unit(n)) for n in rains]
        depths = np.array(
            [timeline.channels[g.name] * starter_model.rain_unit_mm(g) for g in gauges]
        )
    reporting = np.isfinite(depths).sum(axis=0)
    rain = np.where(reporting, np.nansum(depths, axis=0) / np.maximum(reporting, 1), np.nan)
    return replace(timeline, channels={LEVEL: (level - low) / (flood - low), RAIN: rain})


def _drawn(record: Timeline, seed: int) -> tuple[Array, Array, Array]:
    """Draw one river's rows. Return their features, targets and weights."""
    inputs, times, level = starter_model.pooled_inputs(), record.times, record.channels[LEVEL]
    hourly = np.diff((times - times[0] + usual_step(times) / 2) // HOUR, prepend=-1) > 0
    copies = [measure(inputs, record, hourly)]
    copies += degraded_copies(inputs, record, hourly, [_DROPOUTS], seed)
    forecast = Forecast(Condition(LEVEL, Operator.AT_LEAST, 1.0), _WITHIN)
    ahead = values_ahead(times[hourly], copies[0][:, 0], times_ahead(_WITHIN, HOUR), HOUR)
    outcomes = np.column_stack([ahead, coming_peaks(forecast, times, level, times[hourly])])
    copy, row = np.nonzero(~np.isnan(np.stack(copies)[:, :, 0] + outcomes[:, -1]))
    rain = np.nan_to_num(copies[0][row, inputs.features.index(Feature(RAIN, Op.TOTAL, _WITHIN))])
    wetness = np.maximum(rain, 0) / _WET_MM
    examples = Examples(inputs, 1.0, np.stack(copies)[copy, row], outcomes[row], wetness, copy > 0)
    targets, weights, chances = examples.lessons(examples.changes(), UNITS)
    count = round(_ROWS_AN_HOUR * min(len(outcomes), _MOST_HOURS))
    drawn = np.random.default_rng(seed).choice(len(row), count, p=chances / chances.sum())
    return examples.features[drawn], targets[drawn], weights[drawn]


def _as_starter(
    network: QuantileNetwork, features: Sequence[Feature], records: Sequence[str], credit: str
) -> Starter:
    *hidden, last = (np.vstack(layer) for layer in network.layers)
    shared = last[:, : 3 * len(UNITS)]
    # A gateway regresses on the hidden layer, a constant, and the median of the peak.
    terms = np.diag([*[_HIDDEN_SCALE] * (len(last) - 1), 0.5])
    layers = [*hidden, np.column_stack([shared, terms, shared[:, -2] / 2])]
    picks = (network.sources, network.fills, network.lows, network.highs)
    return Starter(
        starter_model.FORMAT,
        tuple(records),
        credit,
        tuple(
            starter_model.pick_of(features[at], *_short(each))
            for at, *each in zip(*picks, strict=True)
        ),
        tuple(tuple(map(_short, layer)) for layer in layers),
    )


def _short(values: Sequence[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.7g}") for value in values)
