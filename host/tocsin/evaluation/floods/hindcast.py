"""A hindcast: what a warning and the rule would have said through a record.

Every figure that depends on a threshold, and every hydrograph, is made from one. A run keeps its
own, so that its budget can change with no record and no retraining.
"""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from tocsin.evaluation.floods.alarm_replay import sounding
from tocsin.evaluation.floods.budget import alarms_within
from tocsin.evaluation.floods.events import Floods
from tocsin.metrics import OperatingPoint
from tocsin.runs import AlarmChoices
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import decode, encode
from tocsin_edge.core.portable.spec import Forecast
from tocsin_firmware.floats import Array

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Replay:
    """One forecaster's probabilities. Each block of time has thresholds tuned without it."""

    by_limit: Array  # a row of probabilities for each of the forecast's limits
    blocks: Array  # each row's place in `choices`
    choices: tuple[AlarmChoices, ...]
    sweep: tuple[OperatingPoint, ...]  # over all the blocks

    @property
    def probabilities(self) -> Array:
        """Those of the warning's own limit."""
        return np.asarray(self.by_limit[0])


@dataclass(frozen=True, eq=False)
class Series:
    """The record, with a value in each array for each of `times`."""

    times: Array
    values: Array  # of the watched channel, held as a gateway holds them
    fresh: Array  # whether the value is a new reading
    peaks: Array  # the worst value in the warning time to come
    rain: Array  # NaN where there is none
    band: Array  # the three percentiles forecast for `Hindcast.band_ahead` later, or NaN


@dataclass(frozen=True, eq=False)
class Hindcast:
    forecast: Forecast
    series: Series
    model: Replay
    rule: Replay
    budget: float | None
    rain_channels: tuple[str, ...]  # that `series.rain` is the mean of
    band_ahead: float | None  # seconds

    @cached_property
    def floods(self) -> Floods:
        return self.floods_at(0)

    @cached_property
    def alarm(self) -> Array:
        return self.sounding(self.model, self.budget)

    @cached_property
    def rule_alarm(self) -> Array:
        return self.sounding(self.rule, self.budget)

    def floods_at(self, level: int) -> Floods:
        """Return the floods that one of the model's alarms warns of."""
        return Floods(self.series.times, self._flooded(level), self.forecast.within)

    def sounding(self, replay: Replay, budget: float | None, level: int = 0) -> Array:
        """Return the rows at which one of the alarms is on."""
        times, lost = self.series.times, np.isnan(self.series.values)
        y_proba, flooded = replay.by_limit[self._limit_of(level)], self._flooded(level)
        on = np.zeros(len(times), bool)
        for block, choices in enumerate(replay.choices):
            rows, settings = replay.blocks == block, alarms_within(choices, budget)[level]
            on[rows] = sounding(settings, times[rows], y_proba[rows], flooded[rows], lost[rows])
        return on

    def _limit_of(self, level: int) -> int:
        """Return the place of an alarm's limit among the forecast's. Each has its own label."""
        labels = [alarm.label for alarm in self.model.choices[0].alarms]
        return list(dict.fromkeys(labels)).index(labels[level])

    def _flooded(self, level: int) -> Array:
        limit = self.forecast.limits[self._limit_of(level)]
        return np.asarray(self.forecast.condition.reaches(self.series.values, limit))

    def to_bytes(self) -> bytes:
        header = _StoredHeader(
            FORMAT,
            self.model.choices,
            self.rule.choices,
            self.model.sweep,
            self.rule.sweep,
            self.rain_channels,
            self.band_ahead,
        )
        arrays: dict[str, Any] = dict(vars(self.series))
        for name, replay in (("model", self.model), ("rule", self.rule)):
            arrays |= {name: replay.by_limit, f"{name}_blocks": replay.blocks}
        stored = io.BytesIO()
        np.savez_compressed(stored, header=json.dumps(encode(header)).encode(), **arrays)
        return stored.getvalue()

    @classmethod
    def load(cls, path: Path, forecast: Forecast, budget: float | None) -> Self:
        try:
            with path.open("rb") as file, np.load(file) as stored:
                written = json.loads(stored["header"].item())
                if written["format"] != FORMAT:
                    raise TocsinError(f"{path}: it has format {written['format']}; upgrade Tocsin")
                header = decode(_StoredHeader, written)
                series = Series(*(stored[field.name] for field in fields(Series)))
                model = Replay(
                    stored["model"], stored["model_blocks"], header.model, header.model_sweep
                )
                rule = Replay(stored["rule"], stored["rule_blocks"], header.rule, header.rule_sweep)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            raise TocsinError(f"{path}: it is damaged; restore it, or train again") from None
        return cls(forecast, series, model, rule, budget, header.rain_channels, header.band_ahead)


@dataclass(frozen=True)
class _StoredHeader:
    format: int
    model: tuple[AlarmChoices, ...]
    rule: tuple[AlarmChoices, ...]
    model_sweep: tuple[OperatingPoint, ...]
    rule_sweep: tuple[OperatingPoint, ...]
    rain_channels: tuple[str, ...]
    band_ahead: float | None
