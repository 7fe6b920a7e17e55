"""Does a model of hourly rows keep its score on sensors that report every minute, with noise?

    python -m benchmarks.fast_sensors RECORD.csv COLUMN

It trains on the first half of an hourly record, with the limit at COLUMN's 99th percentile, and
plays the second half through the gateway's pipeline: as it is, and then every minute. Levels are
interpolated and given white noise, and rain arrives as the tips of a bucket.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.evaluation.floods.events import Floods
from tocsin.evaluation.predict import predict
from tocsin.training.request import Request
from tocsin.training.train import train
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.settings.channel_names import kind_from_name

NOISES = (0.003, 0.01)  # of each level's range, from its lowest to its 99th percentile
TIP = 0.2
WITHIN_S = 6 * 3600


def every_minute(hourly: pl.DataFrame, noise: float) -> pl.DataFrame:
    random, hours = np.random.default_rng(0), np.arange(len(hourly))
    minutes = np.arange(hours[-1] * 60 + 1)
    columns = {"time": hourly["time"][0] + 60 * minutes}
    for name in hourly.columns[1:]:
        values = hourly[name].cast(float).to_numpy()
        if kind_from_name(name) is ChannelKind.INCREMENT:
            fallen = np.interp(minutes / 60, hours, np.nancumsum(values))
            tips = TIP * np.diff(np.floor(fallen / TIP), prepend=fallen[0] // TIP)
            columns[name] = np.where(np.isnan(values[-(-minutes // 60)]), np.nan, tips)
        else:
            spread = noise * np.ptp(np.nanquantile(values, [0.001, 0.99]))
            smooth = np.interp(minutes / 60, hours, values)
            columns[name] = smooth + random.normal(0, spread, len(minutes))
    return pl.DataFrame(columns).fill_nan(None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    parser.add_argument("column")
    args = parser.parse_args()
    record = pl.read_csv(args.record, try_parse_dates=True, infer_schema_length=None)
    record = record.with_columns(pl.col("time").dt.epoch("s"))
    limit, later = record[args.column].quantile(0.99), record[len(record) // 2 :]
    with tempfile.TemporaryDirectory() as name:
        table, run = Path(name, "table.csv"), Path(name, "run")
        record[: len(record) // 2].write_csv(table)
        train(Request([table], warn=f"{args.column} >= {limit}", within=f"{WITHIN_S}s"), run)
        for noise in (None, *NOISES):
            played = every_minute(later, noise) if noise else later
            played.write_csv(table, float_precision=4)
            times = played["time"].to_numpy() * 1.0
            # A flood starts when the hourly record says so, whatever a noisy sensor reads.
            hour = later["time"].to_numpy().searchsorted(times, "right") - 1
            flooded = (later[args.column] >= limit).fill_null(False).to_numpy()[hour]
            score = Floods(times, flooded, WITHIN_S).score(
                predict(run, [table])["alarm"].to_numpy() == 1
            )
            title = f"every minute, noise {noise:.1%}" if noise else "hourly"
            print(
                f"{title:26}warned {score.warned}/{score.floods}, false {score.false_alarms}",
                flush=True,
            )


if __name__ == "__main__":
    main()
