"""Reading a record of ten channels, against polars alone: `./run bench reading`."""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import best_seconds
from tocsin.records.table import read_table
from tocsin.records.timeline import read_timeline, time_columns

CHANNELS = ["rain_mm", *(f"level_{number}" for number in range(9))]
_STAMP = "%Y-%m-%d %H:%M:%S"


def write_record(path: Path, rows: int) -> None:
    """A reading a minute, with one in a hundred missing."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(20, 5, rows) for name in CHANNELS}
    columns["rain_mm"] = random.exponential(1, rows) * (random.random(rows) < 0.1)
    for values in columns.values():
        values[random.random(rows) < 0.01] = np.nan
    times = pl.Series(np.arange(rows) * 60_000 + 1_000_000_020_000).cast(pl.Datetime("ms"))
    frame = pl.DataFrame({"time": times, **columns}, nan_to_null=True)
    frame.write_csv(path, datetime_format=_STAMP, float_precision=3)


def with_tocsin(path: Path) -> object:
    """All that `train` does before features: checks, the file's hash, times, arrays, kinds."""
    table = read_table([path])
    return read_timeline(table, time_columns(table, None), CHANNELS)


def with_polars(path: Path) -> object:
    return pl.read_csv(path, try_parse_dates=True)


def with_polars_told_all(path: Path) -> object:
    schema = {"time": pl.String} | dict.fromkeys(CHANNELS, pl.Float64)
    times = pl.col("time").str.to_datetime(_STAMP, cache=False)
    return pl.read_csv(path, schema=schema).with_columns(times)


def _peak_mib(path: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with_tocsin(path)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10**6, 3 * 10**6, 10**7])
    print("| Rows | File, MiB | Tocsin, s | polars, s | polars, told the types, s | Memory, MiB |")
    print("|---:|---:|---:|---:|---:|---:|")
    # A process starts with its parent's peak, so those that measure come from a small server.
    apart = ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1)
    with apart, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "record.csv")
        for rows in parser.parse_args().rows:
            apart.submit(write_record, path, rows).result()
            memory = apart.submit(_peak_mib, path).result()
            readers = (with_tocsin, with_polars, with_polars_told_all)
            ours, *theirs = best_seconds(
                {r.__name__: partial(r, path) for r in readers}, 5
            ).values()
            peers = " | ".join(
                f"{seconds:.2f} (Tocsin {ours / seconds:.2f}x)" for seconds in theirs
            )
            size = path.stat().st_size / 2**20
            print(f"| {rows:,} | {size:.0f} | {ours:.2f} | {peers} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
