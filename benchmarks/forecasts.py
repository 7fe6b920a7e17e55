"""The forecast of the level, and the warning when inputs fail, on hourly river records.

    ./run bench forecasts levels|lost-gauge|rain-ahead|new-site [RIVER...]

levels      pinball loss and coverage on each record's last quarter, after training on the rest
lost-gauge  floods warned of when the watched gauge dies 6 h before each, on rivers with others
rain-ahead  `levels`, and floods warned of, with a simulated forecast of the next 6 h of rain
new-site    floods warned of by `tocsin starter`, fitted with the river's whole basin left out

Tocsin is used through its commands alone. `floods` defines the limits and the scoring of alarms.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.floods import RIVERS, Tally, added, rain_columns, score, spells
from benchmarks.river import BIN

HOURS, PERCENTS, BUSY_HOURS = (1, 3, 6), (10, 50, 90), 200
RAIN_AHEAD = "expected_mm"


def tocsin(folder: Path, *words: str) -> None:
    subprocess.run([BIN / "tocsin", *words], cwd=folder, check=True, stdout=subprocess.PIPE)


class River:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.column, self.folder = name, RIVERS[name], folder
        self.record = pl.read_csv(data.path(f"rivers/{name}.csv"), infer_schema_length=None)
        self.values = self.record[self.column].to_numpy()
        self.limit = float(np.nanquantile(self.values, 0.99))
        self.flooded, self.rains = self.values >= self.limit, rain_columns(self.record)
        self.rain = self.record.select(pl.mean_horizontal(self.rains)).to_series().fill_null(0)
        self.warn = ["--warn", f"{self.column} >= {self.limit}", "--within", "6h"]
        self.blocks = 4 * np.arange(len(self.values)) // len(self.values)

    def train(self, rows: pl.DataFrame, *options: str) -> None:
        rows.write_csv(self.folder / "train.csv")
        rain = [f"--increment={name}" for name in self.rains]
        tocsin(self.folder, "train", "train.csv", "-o", "run", *self.warn, *rain, *options)

    def predict(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows.write_csv(self.folder / "test.csv")
        tocsin(self.folder, "predict", "run", "test.csv", "-o", "out.csv")
        return pl.read_csv(self.folder / "out.csv", infer_schema_length=None)

    def level_score(self, found: pl.DataFrame) -> tuple[float, float]:
        """The pinball loss over that of "no change", and the share of outcomes inside the band, at
        hours of the last quarter when the river is in its top tenth or the rain in its top 3%."""
        later = np.column_stack([self.record[self.column].shift(-h) for h in HOURS])
        wet = self.rain.rolling_sum(6, min_samples=1).to_numpy()
        busy = (self.values >= np.nanquantile(self.values, 0.9)) | (wet > np.quantile(wet, 0.97))
        hours = np.flatnonzero(busy & (self.blocks == 3) & np.isfinite(later.sum(1) + self.values))
        hours = np.unique(hours[np.linspace(0, len(hours) - 1, BUSY_HOURS).astype(int)])
        names = [f"forecast_{h}h_p{p}" for h in HOURS for p in PERCENTS]
        said = found[names].to_numpy()[hours].reshape(-1, len(HOURS), len(PERCENTS))
        truth, shares = later[hours, :, None], np.array(PERCENTS) / 100
        ours, unchanged = (
            np.mean((truth - each) * (shares - (truth < each)))
            for each in (said, self.values[hours, None, None])
        )
        return ours / unchanged, np.mean((said[..., :1] <= truth) & (truth <= said[..., 2:]))


def levels(rivers: list[River]) -> Iterator[str]:
    yield "River | Loss | Coverage"
    scores = []
    for river in rivers:
        river.train(river.record.filter(river.blocks < 3))
        scores.append(river.level_score(river.predict(river.record)))
        yield f"{river.name} | {scores[-1][0]:.3f} | {scores[-1][1]:.2f}"
    losses, coverages = np.transpose(scores)
    yield f"All | {np.exp(np.log(losses).mean()):.3f} | {coverages.mean():.2f}"


def lost_gauge(rivers: list[River]) -> Iterator[str]:
    """The gauge is silent from 6 h before each flood, or from a day before, until the flood ends.
    For the first 6 h its last reading is held."""
    yield "River | Warned, gauge sound | Of those, lost 6 h before | Lost a day before"
    for river in (r for r in rivers if sum("level" in name for name in r.record.columns) > 1):
        counts = np.zeros(3, int)
        for test in (river.blocks == block for block in range(4)):
            river.train(river.record.filter(~test))
            rows, floods = river.record.filter(test), spells(river.flooded[test], 48)
            warned = []
            for hours in (None, 6, 24):
                lost = np.zeros(len(rows), bool)
                for first, last in floods if hours else ():
                    lost[max(first - hours, 0) : last + 1] = True
                kept = pl.when(~pl.Series(lost)).then(pl.col(river.column)).alias(river.column)
                alarm = river.predict(rows.with_columns(kept))["alarm"].to_numpy() == 1
                warned.append([alarm[max(f - 6, 0) : max(f - 1, 0)].any() for f, _ in floods])
            counts += (np.array(warned, bool) & np.array(warned[0], bool)).sum(axis=1)
        yield f"{river.name} | {' | '.join(map(str, counts))}"


def simulated_forecast(rain: pl.Series) -> pl.Series:
    """The true rain of the next 6 h, spoiled: each 12 h it is mistimed by up to 2 h and scaled by a
    log-normal error (sigma 0.5), a tenth of the time it is missed, and a tenth of the time rain
    from another day is added."""
    random, hours = np.random.default_rng(0), np.arange(len(rain))
    coming = rain.rolling_sum(6).shift(-6).fill_null(0).to_numpy()
    spell, count = hours // 12, len(rain) // 12 + 1
    said = coming[np.clip(hours + random.integers(-2, 3, count)[spell], 0, hours[-1])]
    said = said * (random.lognormal(0, 0.5, count) * (random.random(count) > 0.1))[spell]
    said += np.roll(coming, 1000) * (random.random(count) < 0.1)[spell]
    return pl.Series(RAIN_AHEAD, np.maximum(said, 0).round(2))


def rain_ahead(rivers: list[River]) -> Iterator[str]:
    yield "River | Forecast rain | Loss | Warned | Missed | False alarms"
    for river in rivers:
        record, test = river.record.with_columns(simulated_forecast(river.rain)), river.blocks == 3
        river.train(record.filter(~test), "--rain-forecast", RAIN_AHEAD)
        for title, rows in (("simulated", record), ("lost", river.record)):
            found = river.predict(rows)
            tally = score(found["alarm"].to_numpy()[test] == 1, river.flooded[test])
            cells = " | ".join(map(str, tally))
            yield f"{river.name} | {title} | {river.level_score(found)[0]:.3f} | {cells}"


def new_site(rivers: list[River]) -> Iterator[str]:
    yield "River | Warned | Missed | False alarms | CSI"
    files, tallies = sorted(data.path("rivers").rglob("*.csv")), list[Tally]()
    for river in rivers:
        basin = river.name.partition("_")[0]
        if not (river.folder / f"{basin}.json").exists():
            words = [*map(str, files), "--leave-out", basin, "-o", f"{basin}.json"]
            tocsin(river.folder, "fit-starter", *words)
        site = [
            f"--low={np.nanquantile(river.values, 0.05)}",
            *(f"--rain={n}" for n in river.rains),
        ]
        tocsin(river.folder, "starter", "-o", "run", "--from", f"{basin}.json", *river.warn, *site)
        alarm = river.predict(river.record)["alarm"].to_numpy() == 1
        blocks = (river.blocks == block for block in range(4))
        tallies.append(added(score(alarm[block], river.flooded[block]) for block in blocks))
        yield f"{river.name} | {' | '.join(map(str, tallies[-1]))} | {tallies[-1].csi:.3f}"
    yield f"All | {' | '.join(map(str, added(tallies)))} | {added(tallies).csi:.3f}"


MEASURES = {
    "levels": levels,
    "lost-gauge": lost_gauge,
    "rain-ahead": rain_ahead,
    "new-site": new_site,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench forecasts",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("rivers", nargs="*", help="the starts of their files' names; default: all")
    args = parser.parse_args()
    if not (names := [name for name in RIVERS if name.startswith(tuple(args.rivers or [""]))]):
        parser.error(f"choose from {', '.join(RIVERS)}")
    with tempfile.TemporaryDirectory() as folder:
        lines = MEASURES[args.measure]([River(name, Path(folder)) for name in names])
        header = next(lines)
        print(f"| {header} |\n|---{'|--:' * header.count('|')}|")
        for line in lines:
            print(f"| {line} |", flush=True)


if __name__ == "__main__":
    main()
