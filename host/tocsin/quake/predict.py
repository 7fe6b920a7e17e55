"""`tocsin quake predict`: when a run's alarm would sound on each record in a folder."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.progress import Progress, silent
from tocsin.quake.accelerogram import Accelerogram
from tocsin.quake.frames import frames_of
from tocsin.quake.reading import read_accelerograms
from tocsin.quake.run import load
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.writing import refuse_overwriting, write_csv
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import check_replaceable
from tocsin_edge.seismic.features import OUTPUTS, Thresholds
from tocsin_firmware.model import CompiledModel


@dataclass(frozen=True)
class Prediction:
    """One row of the output. Times are in seconds from the record's start."""

    file: str
    alarm_s: float | None
    limit_s: float | None  # when the shaking reached the limit
    warning_s: float | None  # negative if the alarm came after that
    pga_gal: float
    pgv_cm_s: float
    mmi: float
    jma: float
    jma_class: str


def predict(
    folder: Path,
    records: Path,
    output: Path,
    unit: str | None = None,
    reading: ReadOptions = DEFAULTS,
    progress: Progress = silent,
) -> list[Prediction]:
    _check_output(output, records)
    run, model = load(folder)
    rows = []
    for record in read_accelerograms(records, unit, reading, skip=output):
        progress(record.name, 0.0)
        rows.append(_prediction(record, run.thresholds, model))
    write_csv(output, pl.DataFrame(map(asdict, rows), infer_schema_length=None))
    return rows


def _check_output(output: Path, records: Path) -> None:
    check_replaceable(output, ".csv")
    refuse_overwriting(output, [records])
    if output.is_file() and output.resolve().is_relative_to(records.resolve()):
        with output.open("rb") as file:
            if not file.read(20).startswith(b"file,alarm_s"):
                raise TocsinError(f"{output}: it is one of the records; choose another name")


def _prediction(record: Accelerogram, thresholds: Thresholds, model: CompiledModel) -> Prediction:
    frames = frames_of(record)
    answers = model.predict(frames.rows) if len(frames.rows) else np.empty((0, OUTPUTS))
    alarm, reaches = frames.first_alarm(thresholds, answers), record.reaches(thresholds.limit)
    times = _seconds(alarm), _seconds(reaches), _seconds(reaches - alarm)
    return Prediction(record.name, *times, **asdict(record.intensity()))


def _seconds(time: float) -> float | None:
    return round(time, 4) if np.isfinite(time) else None
