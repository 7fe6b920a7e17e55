"""A made-up survey of buildings, with each kind of column that a real one has."""

from pathlib import Path

import numpy as np
import polars as pl

from tocsin.records.options import ReadOptions
from tocsin.training.request import Request
from tocsin.training.train import train

ROOFS = ["tin", "thatch", "<b>slab</b> $\\frac$ 屋根"]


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


def trained(frame, **options):
    return train(request(frame, **options), Path("run"))[0]
