"""Held-out flood warnings on hourly river records, beside the best hand rule.

    ./run bench floods [RIVER...] [--record FILE.csv COLUMN] [--train-args='--board uno']

A river's limit is its 99th percentile. Its record is cut into four blocks of time, and each block
is scored by a run, and by a rule, that were fitted on the other three. Tocsin is used through its
commands alone, and the scoring here shares no code with it.
"""

import argparse
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.river import BIN

# Each river's file under rivers/, and the column to warn of.
RIVERS = {
    "sieve_fornacina_it": "discharge_m3s",
    "yellow_ion_us": "discharge_cfs",
    "nakdong_samrangjin_kr": "level_m",
    **{f"lambro_{place}_it": "level_m" for place in ("caslino", "molteno", "costa", "lesmo")},
    "station_16_193_no": "flow_m3s",
    "hupsel_nl": "flow_mm",
}


class Tally(NamedTuple):
    warned: int
    missed: int
    false_alarms: int

    @property
    def csi(self) -> float:
        """The critical success index."""
        return self.warned / (sum(self) or 1)


def added(tallies: Iterable[Tally]) -> Tally:
    return Tally(*np.sum(list(tallies), axis=0).tolist())


def spells(on: np.ndarray, join: int) -> list[tuple[int, int]]:
    """The first and last hour of each spell. Hours at most `join` apart are in one spell."""
    hours = np.flatnonzero(on)
    firsts = hours[np.diff(hours, prepend=-np.inf) > join]
    lasts = hours[np.diff(hours, append=np.inf) > join]
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def _widened(on: np.ndarray, before: int, after: int) -> np.ndarray:
    """Also on for that many hours before and after each hour that is on."""
    count = np.cumsum(np.pad(on, (after + 1, before)))
    return count[before + after + 1 :] > count[: len(on)]


def score(alarm: np.ndarray, flooded: np.ndarray) -> Tally:
    """Both are true or false for each hour.

    Flooded hours at most two days apart are one flood. It is warned of if the alarm is on at some
    time from 6 h to 2 h before it starts. An alarm over a day from any flood is false, once for
    each day that it lasts. So is each raise after the second around one flood.
    """
    starts = [first for first, _ in spells(flooded, 48)]
    warned = sum(alarm[max(start - 6, 0) : max(start - 1, 0)].any() for start in starts)
    near = _widened(flooded, 24, 24)
    false = sum(1 + (last - first) // 24 for first, last in spells(alarm & ~near, 6))
    raises = alarm & ~np.append(False, alarm[:-1])
    false += sum(max(raises[first : last + 1].sum() - 2, 0) for first, last in spells(near, 1))
    return Tally(int(warned), len(starts) - int(warned), int(false))


def _held(column: pl.Series) -> np.ndarray:
    return column.fill_null(strategy="forward", limit=6).to_numpy()


def _change(values: np.ndarray, hours: int) -> np.ndarray:
    return np.append(np.full(hours, np.nan), values[hours:] - values[:-hours])


def rain_columns(record: pl.DataFrame) -> list[str]:
    return [name for name in record.columns if "rain" in name]


def hand_rules(record: pl.DataFrame, column: str, limit: float) -> Iterator[np.ndarray]:
    """The hours at which each of the rules that people tune by hand would sound."""
    level = _held(record[column])
    for mark in limit * np.arange(0.3, 1.01, 0.05):
        yield level >= mark
        for span, times in product((1, 3), (0, 1, 2, 3, 4, 6, 9)):  # the rise goes on
            rise = _change(level, span)
            yield (rise > 0) & (level + times * rise >= mark)
    depth = limit - np.nanquantile(level, 0.05)
    for name, span in product(rain_columns(record), (3, 6, 12, 24)):
        rain = record[name].fill_null(0).rolling_sum(span, min_samples=1).to_numpy()
        for rarity, share in product((0.98, 0.99, 0.995, 0.998), (0, 0.1, 0.2, 0.4)):
            yield (rain >= np.quantile(rain, rarity)) & (level >= share * limit)
        heavy = np.quantile(rain, 0.995)
        for gain, excess in product((0.25, 0.5, 0.75, 1), (0, 0.15, 0.3, 0.5)):  # rain lifts it
            yield level + gain * depth * rain / heavy >= limit + excess * depth
    for name in record.columns:
        if "level" in name and name != column:  # a gauge upstream
            other = _held(record[name])
            marks = np.nanquantile(other, (0.96, 0.97, 0.98, 0.985, 0.99, 0.993, 0.996))
            for mark, times in product(marks, (0, 1, 3)):
                yield other + times * _change(other, 1) >= mark


def _tocsin_alarm(
    known: pl.DataFrame, new: pl.DataFrame, condition: str, options: list[str]
) -> np.ndarray:
    rain = [f"--increment={name}" for name in rain_columns(known)]
    warn = ["--time=time", "--warn", condition, "--within=6h"]
    with tempfile.TemporaryDirectory() as folder:
        known.write_csv(Path(folder, "known.csv"))
        new.write_csv(Path(folder, "new.csv"))
        for command in (
            ["train", "known.csv", *warn, *rain, *options, "-o", "run"],
            ["predict", "run", "new.csv", *rain, "-o", "scores.csv"],
        ):
            subprocess.run(
                [BIN / "tocsin", *command], cwd=folder, check=True, stdout=subprocess.PIPE
            )
        return pl.read_csv(Path(folder, "scores.csv"), columns=["alarm"])["alarm"].to_numpy() == 1


def compare(path: Path, column: str, options: list[str] | None) -> dict[str, Tally]:
    """With no `options` for `tocsin train`, only the rule is scored."""
    record = pl.read_csv(path, infer_schema_length=None)
    values = record[column].to_numpy()
    limit = float(np.nanquantile(values, 0.99))
    flooded = values >= limit
    rules = [
        _widened(rule | flooded, 0, off_delay)
        for rule, off_delay in product(hand_rules(record, column, limit), (3, 12))
    ]
    blocks = 4 * np.arange(len(record)) // len(record)
    found: dict[str, list[Tally]] = {}
    for held_out in (blocks == block for block in range(4)):
        skills = [score(rule[~held_out], flooded[~held_out]).csi for rule in rules]
        alarms = {"best rule": rules[np.argmax(skills)][held_out]}
        if options is not None:
            known, new = record.filter(~held_out), record.filter(held_out)
            alarms["Tocsin"] = _tocsin_alarm(known, new, f"{column} >= {limit}", options)
        for name, alarm in alarms.items():
            found.setdefault(name, []).append(score(alarm, flooded[held_out]))
    return {name: added(tallies) for name, tallies in found.items()}


def _show(river: str, tallies: dict[str, Tally]) -> None:
    for name, tally in tallies.items():
        print(f"| {river} | {name} | {' | '.join(map(str, tally))} | {tally.csi:.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench floods", description=__doc__.split("\n")[0])
    parser.add_argument("rivers", nargs="*", help="the starts of their files' names; default: all")
    parser.add_argument("--record", nargs=2, metavar=("FILE.csv", "COLUMN"), help="your own")
    parser.add_argument("--train-args", default="", help="more options for `tocsin train`")
    parser.add_argument("--rule-only", action="store_true", help="train nothing")
    args = parser.parse_args()
    if args.record:
        records = {Path(args.record[0]): args.record[1]}
    else:
        names = [name for name in RIVERS if name.startswith(tuple(args.rivers or [""]))]
        records = {data.path(f"rivers/{name}.csv"): RIVERS[name] for name in names}
    if not records:
        parser.error(f"choose from {', '.join(RIVERS)}")
    options = None if args.rule_only else shlex.split(args.train_args)
    print("| River | By | Warned | Missed | False alarms | CSI |\n|---|---|--:|--:|--:|--:|")
    results = []
    for path, column in records.items():
        results.append(compare(path, column, options))
        _show(path.stem, results[-1])
    _show("All", {name: added(result[name] for result in results) for name in results[0]})


if __name__ == "__main__":
    main()
