"""`tocsin predict`: a run's answers for each row of a table."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin import runs
from tocsin.evaluation.floods.forecast_columns import forecast_columns
from tocsin.evaluation.surveys import grade_survey, survey_frame
from tocsin.features.sources import CALENDAR, FeatureSource, calendar_source, gateway_source
from tocsin.features.tabular import tabular_source
from tocsin.metrics import Gaps
from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import Table, read_table
from tocsin.records.timeline import Timeline, read_timeline, spelled_times, time_columns
from tocsin.runs import Run, Task
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import TIME_FIELD, Report
from tocsin_edge.core import Predict
from tocsin_edge.core.portable.alarms import Source
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.processor import Processor
from tocsin_edge.core.settings.channel_settings import ChannelSettings
from tocsin_edge.core.settings.policy import Policy
from tocsin_edge.grading.survey import GradedSurvey
from tocsin_firmware.floats import Array


def predict(
    folder: Path,
    files: Sequence[Path],
    progress: Progress = silent,
    reading: ReadOptions = DEFAULTS,
    note: Callable[[Gaps], object] = lambda _: None,
) -> pl.DataFrame:
    """Return a row of predictions for each row read. `note` is told of a table's
    blank cells and unseen categories."""
    progress("Reading", 0.0)
    run, model = runs.load(folder)
    table, times = read_for(run, files, reading)
    if run.task is Task.TABULAR:
        return survey_frame(grade_survey(run, model, table, (), None, note))
    columns: dict[str, object] = {}
    alarms: dict[str, Any] = {}
    levels: dict[str, Array] = {}
    source = source_for(run, table, times)
    timeline = source.timeline
    if run.spec:
        probabilities, sounding, levels = _as_a_gateway(
            run.spec, model.engine(), timeline, progress
        )
        alarms = {"alarm": sounding.any(axis=1)}
        if len(run.spec.alarms) > 1:
            alarms |= {
                f"alarm_{a.name}": on for a, on in zip(run.spec.alarms, sounding.T, strict=True)
            }
    else:
        rows = source.measure(timeline, np.ones(len(timeline.times), bool))
        probabilities = model.predict_proba(source.complete(rows))
        if run.normal is not None:
            alarms = {"alarm": probabilities.argmax(axis=1) != run.classes.index(run.normal)}
    probabilities = probabilities[timeline.moment_of_row]
    alarms = {name: on[timeline.moment_of_row] for name, on in alarms.items()}
    if times:
        columns[TIME_FIELD] = spelled_times(table, times)
    if run.id_column:
        columns[run.id_column] = table.text(run.id_column)
    # A forecast's classes after the first two are its other limits, and no rivals to those.
    rivals = probabilities[:, :2] if run.task is Task.FORECAST else probabilities
    winners = np.where(np.isnan(probabilities[:, 0]), -1, rivals.argmax(axis=1))
    columns["prediction"] = pl.Series([*run.classes, None]).gather(winners)
    for label, column in zip(run.classes, probabilities.T, strict=True):
        columns[f"p_{label}"] = column.astype(np.float32)
    columns |= {name: on.astype(np.int8) for name, on in alarms.items()}
    for name, values in levels.items():
        columns[name] = pl.Series(values[timeline.moment_of_row], nan_to_null=True)
    return pl.DataFrame(columns)


def predict_survey(
    folder: Path,
    files: Sequence[Path],
    keep: Sequence[str] = (),
    graded: Path | None = None,
    reading: ReadOptions = DEFAULTS,
    note: Callable[[Gaps], object] = lambda _: None,
) -> GradedSurvey:
    """Grade a survey, and keep these columns. `graded` is a file of buildings with known grades."""
    run, model = runs.load(folder)
    if run.task is not Task.TABULAR:
        raise TocsinError(
            f"{folder}: it is a model of a time series; --keep, --graded, --worst, GeoJSON and "
            "maps are for surveys"
        )
    first = read_for(run, [graded], reading)[0] if graded else None
    return grade_survey(run, model, read_for(run, files, reading)[0], keep, first, note)


def read_for(run: Run, files: Sequence[Path], reading: ReadOptions) -> tuple[Table, list[str]]:
    """Read files as the run's were. Return the table, and its time columns if the run has any."""
    if not run.time_columns:
        return read_table(files, replace(reading, id=reading.id or run.id_column)), []
    table, trained = read_table(files, reading), run.time_columns[-1]
    return table, time_columns(table, reading.time or (trained if table.find(trained) else None))


def source_for(run: Run, table: Table, times: list[str]) -> FeatureSource:
    if run.task is Task.TABULAR:
        return tabular_source(table, run.features, run.categories)
    if run.spec is None:
        return calendar_source(read_timeline(table, times, run.features[: -len(CALENDAR)]))
    return gateway_source(run.spec.inputs, _timeline_for(run.spec, table, times))


def _timeline_for(spec: ModelSpec, table: Table, times: list[str]) -> Timeline:
    """A record need not have the column of forecast rain."""
    bands, channels = spec.forecast and spec.forecast.bands, spec.inputs.channels
    optional = spec.inputs.features[bands.rain_ahead].channel if bands and bands.informed else None
    if optional is None or table.find(optional):
        return read_timeline(table, times, channels)
    table.note(f"there is no {optional}; forecast without it")
    timeline = read_timeline(table, times, [each for each in channels if each.name != optional])
    absent = {optional: np.full(len(timeline.times), np.nan)}
    return replace(timeline, channels={**timeline.channels, **absent})


def _as_a_gateway(
    spec: ModelSpec, engine: Predict, timeline: Timeline, progress: Progress
) -> tuple[Array, Array, dict[str, Array]]:
    """Return each moment's probabilities and alarms, and any columns of forecast levels."""
    # The reader has already turned running totals into increments.
    counted = {c.name: ChannelSettings(counter=False) for c in spec.inputs.channels if c.counter}
    processor = Processor(Policy(counted))
    processor.set_model(spec, engine)
    pipeline = processor.pipeline
    alarms = [watch.alarm for watch in pipeline.monitors if watch.id.source is Source.MODEL]
    assert pipeline.model
    latest, bands = pipeline.model.latest, spec.forecast and spec.forecast.bands
    probabilities, sounding, rows, outputs = [], [], array("d"), array("d")
    read = bands.rain_ahead + 1 if bands else 0  # the features that a forecast is read with
    for done, (now, readings) in enumerate(timeline.reports()):
        if done % 5000 == 0:
            progress("Predicting", done / len(timeline.times))
        processor.take(now, Report(None, readings, [], {}), None)
        probabilities.append(pipeline.probabilities)
        sounding.append([alarm.sounding for alarm in alarms])
        if bands:
            rows.extend(latest.row[:read])
            outputs.extend(latest.output)
    levels = {}
    if bands:
        tables = (np.frombuffer(each).reshape(len(sounding), -1) for each in (rows, outputs))
        levels = forecast_columns(spec, *tables)
    return np.array(probabilities), np.array(sounding), levels
