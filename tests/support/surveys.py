"""A made-up survey of buildings, with each kind of column that a real one has."""

from pathlib import Path

import numpy as np
import polars as pl

from tocsin.progress import silent
from tocsin.records.options import ReadOptions
from tocsin.training.request import Request
from tocsin.training.tabular.dataset import read_dataset
from tocsin.training.train import start_job, train

ROOFS = ["tin", "thatch", "<b>slab</b> $\\frac$ 屋根"]
GRADES = ["slight", "moderate", "destroyed"]


def survey(rows=600, seed=0):
    """Villages lie in districts, and each shook by its own amount, whatever the seed."""
    random, shaking = np.random.default_rng(seed), np.random.default_rng(99).normal(size=60)
    village, age = random.integers(0, 60, rows), random.integers(0, 90, rows)
    roof = random.integers(0, 3, rows)
    harm = 1.5 * shaking[village] + (age - 45) / 25 + (roof == 1) + random.normal(0, 0.4, rows)
    frame = pl.DataFrame(
        {
            "building": np.arange(rows),
            "district_id": village // 3,
            "village_id": 7 * village + 100,
            "age": np.where(random.random(rows) < 0.05, np.nan, age),
            "floors": random.integers(1, 4, rows),
            "roof": np.array(ROOFS)[roof],
            "remarks": [f"seen by team {n}" for n in range(rows)],
            "grade": 1 + np.digitize(harm, [-1.6, 1.5]),
        }
    )
    return frame.fill_nan(None)


def request(frame, **options):
    frame.write_csv("survey.csv")
    usual = {"reading": ReadOptions(id="building"), "categorical": ["district_id", "village_id"]}
    return Request([Path("survey.csv")], "grade", **usual | options)


def rows_of(frame, steps):
    return read_dataset(start_job(request(frame), Path("run"), silent), steps)[2]


def trained(frame, **options):
    return train(request(frame, **options), Path("run"))[0]


def _answers(frame):
    """The survey as a form holds it: named grades, a flag, and each building's position."""
    village, building = pl.col("village_id"), pl.col("building")
    frame = frame.with_columns(
        latitude=(27.5 + village % 11 / 100 + building % 13 / 5000).round(5),
        longitude=(85.1 + village % 17 / 100 + building % 7 / 3000).round(5),
        timber=building % 2,
    )
    if "grade" in frame:
        frame = frame.with_columns(pl.col("grade").replace_strict([1, 2, 3], GRADES))
    return frame.rename({"district_id": "district", "village_id": "village"})


def kobo_export(frame):
    frame, building = _answers(frame), pl.col("building")
    questions = frame.drop("building", "latitude", "longitude").columns
    return frame.select(
        pl.format("2027-01-0{}T10:{}:00.000+05:45", 1 + building % 9, 10 + building % 50).alias(
            "start"
        ),
        *(pl.col(name).alias(f"house/{name}") for name in questions),
        pl.format("{} {} 1310.5 4.8", "latitude", "longitude").alias("house/gps"),
        pl.col("latitude").alias("house/_gps_latitude"),
        pl.col("longitude").alias("house/_gps_longitude"),
        (3 + building % 5).alias("house/_gps_precision"),
        _id=building + 7000,
        _uuid=pl.format("c0ffee-{}", building),
        _submitted_by=pl.format("team{}", building % 3),
    )


def odk_export(frame):
    """As a spreadsheet leaves it, with capitals and TRUE."""
    frame = _answers(frame).with_columns(
        roof=pl.col("roof").replace("tin", "Tin"),
        timber=pl.col("timber").replace_strict([0, 1], ["FALSE", "TRUE"]),
    )
    questions = frame.drop("building", "latitude", "longitude").columns
    return frame.select(
        pl.lit("2027-01-09T08:00:00.000Z").alias("SubmissionDate"),
        *(pl.col(name).alias(f"house-{name}") for name in questions),
        pl.col("latitude").alias("house-gps-Latitude"),
        pl.col("longitude").alias("house-gps-Longitude"),
        KEY=pl.format("uuid:{}", "building"),
    )
