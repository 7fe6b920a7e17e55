"""Finds the accelerograms in a folder, and reads those that are tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.quake.accelerogram import Accelerogram
from tocsin.quake.seismic_files import read_seismic
from tocsin.records.options import ReadOptions
from tocsin.records.table import Table, read_table
from tocsin.records.timeline import read_times, time_columns
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.seismic.units import axis_of, gal_in, scale_from_gravity
from tocsin_firmware.floats import Array

_TABLES = frozenset({".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx"})
_NOT_RECORDS = frozenset({".md", ".pdf", ".png", ".jpg", ".html", ".ini", ".db"})
_ELAPSED = re.compile(
    r"(?:time(?:stamp)?|t|seconds|elapsed)(?:[\s_(\[]+(s|sec|ms|us)[)\]]?)?", re.I
)
_SECONDS_IN = {"ms": 1e-3, "us": 1e-6}


def read_accelerograms(
    place: Path, unit: str | None, options: ReadOptions, skip: Path | None = None
) -> Iterator[Accelerogram]:
    """Read one file, or every record under a folder. `unit` is for files that state none."""
    scale = gal_in(unit) if unit else None
    if unit and scale is None:
        raise TocsinError(f"--unit is gal, g, mg or m/s2, not {unit!r}")
    root, files = _files(place, skip)
    seismic = []
    for path in files:
        if _TABLES.intersection(suffix.lower() for suffix in path.suffixes):
            yield _from_table(path, path.relative_to(root).as_posix(), scale, options)
        else:
            seismic.append(path)
    if seismic:
        yield from read_seismic(seismic, root, scale)


def _files(place: Path, skip: Path | None) -> tuple[Path, list[Path]]:
    if place.is_file():
        return place.parent, [place]
    if not place.is_dir():
        raise TocsinError(f"{place}: there is no such file or folder")
    files = [
        path
        for path in sorted(place.rglob("*"))
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(place).parts)
        and path.suffix.lower() not in _NOT_RECORDS
        and not path.name.lower().startswith(("readme", "licen"))
        and not (skip and skip.exists() and path.samefile(skip))
    ]
    if not files:
        raise TocsinError(f"{place}: it holds no records")
    return place, files


def _from_table(path: Path, name: str, scale: float | None, options: ReadOptions) -> Accelerogram:
    if (frame := _typed_parquet(path)) is not None and not options.time:
        axes = _axes(path, frame.columns)
        samples = frame.select(column for column, _ in axes).to_numpy().astype(np.float64)
        times = (frame["time"] - frame["time"][0]).dt.total_microseconds().to_numpy() / 1e6
        scales = [own or scale for _, own in axes]
    else:
        table = read_table([path], options)
        axes, times = _axes(path, table.names), _times(table)
        samples = np.column_stack([table.numbers(column) for column, _ in axes])
        scales = [own or gal_in(table.unit(column) or "") or scale for column, own in axes]
    if None in scales:
        scales = [scale_from_gravity(np.nanmean(samples[:20], axis=0))] * 3
    if None in scales:
        raise TocsinError(f"{path}: its axes state no unit; give --unit, or name them like z_gal")
    with located(path):
        return Accelerogram.of(name, times, samples * np.array(scales))


def _typed_parquet(path: Path) -> pl.DataFrame | None:
    """Return a file that holds only times and numbers, which need not be read by way of text."""
    if path.suffix.lower() == ".parquet":
        with suppress(pl.exceptions.PolarsError):  # the general reader says what is wrong
            frame = pl.read_parquet(path, glob=False)
            is_timed = frame["time"].dtype in (pl.Datetime, pl.Duration)
            are_numbers = all(kind.is_numeric() for kind in frame.drop("time").dtypes)
            if is_timed and are_numbers and frame.height and not frame["time"].has_nulls():
                return frame
    return None


def _axes(path: Path, columns: Sequence[str]) -> list[tuple[str, float | None]]:
    """Return the columns of z, x and y, each with the gal in its unit if its name states one."""
    found: dict[str, tuple[str, float | None]] = {}
    for column in columns:
        if named := axis_of(column):
            axis, scale = named
            if axis in found:
                raise TocsinError(f"{path}: {found[axis][0]} and {column} are one axis; keep one")
            found[axis] = column, scale
    if len(found) < 3:
        raise TocsinError(f"{path}: it needs a column for each axis: z_gal, x_gal and y_gal")
    return [found[axis] for axis in "zxy"]


def _times(table: Table) -> Array:
    """Read dates and times, or a plain count of seconds from any start."""
    for column in [table.column(table.options.time)] if table.options.time else table.names:
        named = _ELAPSED.fullmatch(column)
        if (named or table.options.time) and not table.is_text(column):
            times = table.numbers(column)
            if np.isnan(times).any():
                raise TocsinError(f"{table.place(int(np.isnan(times).argmax()))}: it has no time")
            if times.max() < 1e9:  # larger ones count from 1970, in a unit that their size shows
                return times * _SECONDS_IN.get(((named and named[1]) or "").lower(), 1.0)
    if not (columns := time_columns(table, None)):
        raise TocsinError(f"{table.origin}: there is no time column; name it with --time")
    return read_times(table, columns)[0]
