"""`tocsin predict`: a run's answers for each row of a table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tocsin import runs
from tocsin.features.tabular import Gaps, gaps
from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import Table, read_table
from tocsin.records.timeline import Timeline, read_timeline, spelled_times, time_columns
from tocsin_edge.base.readings import TIME_FIELD
from tocsin_edge.core.pipeline import Pipeline, Predict
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.alarms import Source
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.floats import Array


def predict(
    folder: Path,
    files: Sequence[Path],
    time: str | None = None,
    progress: Progress = silent,
    reading: ReadOptions = DEFAULTS,
    note: Callable[[Gaps], object] = lambda _: None,
) -> pl.DataFrame:
    """`note` is told of a table's blank cells and unseen categories."""
    progress("Reading", 0.0)
    run, model = runs.load(folder)
    table = table_for(run, files, reading)
    columns: dict[str, object] = {}
    alarms: dict[str, Any] = {}
    times = times_for(run, table, time)
    if run.spec:
        timeline = read_timeline(table, times, run.spec.inputs.channels)
        probabilities, sounding = _as_a_gateway(run.spec, model.engine(), timeline, progress)
        alarms = {"alarm": sounding.any(axis=1)}
        if len(run.spec.alarms) > 1:
            alarms |= {
                f"alarm_{a.name}": on for a, on in zip(run.spec.alarms, sounding.T, strict=True)
            }
    else:
        from tocsin.training.recipes import recipe_called  # slow, and a gateway's run needs none

        feed = recipe_called(run.recipe).feed(run, table, times)
        timeline = feed.timeline
        rows = feed.measure(timeline, np.ones(len(timeline.times), bool))
        probabilities = model.predict_proba(feed.complete(rows))
        if run.is_for_tables:
            note(gaps(feed, run.categories))
        if run.normal is not None:
            alarms = {"alarm": probabilities.argmax(axis=1) != run.classes.index(run.normal)}
    probabilities = probabilities[timeline.moment_of_row]
    alarms = {name: on[timeline.moment_of_row] for name, on in alarms.items()}
    if times:
        columns[TIME_FIELD] = spelled_times(table, times)
    if run.id_column:
        columns[run.id_column] = table.text(run.id_column)
    winners = np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))
    columns["prediction"] = pl.Series([*run.classes, None]).gather(winners)
    for label, column in zip(run.classes, probabilities.T, strict=True):
        columns[f"p_{label}"] = column.astype(np.float32)
    return pl.DataFrame(columns | {name: on.astype(np.int8) for name, on in alarms.items()})


def table_for(run: runs.Run, files: Sequence[Path], reading: ReadOptions) -> Table:
    """Files with no times are joined on the id that the run was trained with."""
    key = run.id_column if run.is_for_tables else None
    return read_table(files, replace(reading, id=reading.id or key))


def times_for(run: runs.Run, table: Table, given: str | None) -> list[str]:
    """The table's time columns, or none if the run was trained without."""
    if not run.time_columns:
        return []
    trained = run.time_columns[-1]
    return time_columns(table, given or (trained if table.find(trained) else None))


def _as_a_gateway(
    spec: ModelSpec, engine: Predict, timeline: Timeline, progress: Progress
) -> tuple[Array, Array]:
    pipeline = Pipeline(Policy())
    pipeline.set_model((spec, engine))
    alarms = [watch.alarm for watch in pipeline.monitors if watch.id.source is Source.MODEL]
    probabilities, sounding = [], []
    for done, (now, readings) in enumerate(timeline.reports()):
        if done % 5000 == 0:
            progress("Predicting", done / len(timeline.times))
        pipeline.step(now, readings)
        probabilities.append(pipeline.probabilities)
        sounding.append([alarm.sounding for alarm in alarms])
    return np.array(probabilities), np.array(sounding)
