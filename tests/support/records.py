"""Small files, written and read back."""

from pathlib import Path

from tocsin.records.contents import read_contents
from tocsin.records.inspection import inspect
from tocsin.records.options import ReadOptions
from tocsin.records.table import read_table
from tocsin.records.timeline import read_timeline, time_columns
from tocsin_edge.base.times import format_time


def saved(*texts, **named):
    files = {str(number): text for number, text in enumerate(texts)} | named
    for name, text in files.items():
        Path(f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [Path(f"{name}.csv") for name in files]


def timeline(paths, channels, **options):
    table = read_table(paths, ReadOptions(**options))
    return read_timeline(table, time_columns(table, None), channels)


def facts(paths, **options):
    return inspect(read_contents(paths, ReadOptions(**options)))


def minutes(times):
    return [format_time(time)[:16] for time in times]


def hourly(start=0, step=1, **columns):
    """CSV with a row every `step` hours from 2024-03-13, `start` hours in."""
    rows = [
        [format_time(1710288000 + 3600 * (start + step * at))[:16], *map(str, values)]
        for at, values in enumerate(zip(*columns.values(), strict=True))
    ]
    return "".join(",".join(row) + "\n" for row in [["time", *columns], *rows])
