"""`tocsin quake train`: score on held-out earthquakes, then fit on them all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tocsin import runs
from tocsin.progress import Progress, silent
from tocsin.quake import augment
from tocsin.quake.accelerogram import Accelerogram
from tocsin.quake.fit import Example, fit
from tocsin.quake.frames import Frames, frames_of
from tocsin.quake.reading import read_accelerograms
from tocsin.quake.report import Outcome, render_report
from tocsin.quake.run import Comparison, QuakeRun, thresholds_for
from tocsin.quake.scoring import QuakeScore, Truth, best_rule, rule_in_words, truths_of
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array
from tocsin_firmware.model import compile

_FOLDS, _LEAST_EARTHQUAKES = 3, 3
_OTHER_LIMITS = (25.0, 50.0, 80.0, 150.0, 250.0)
_SAMPLE_ROWS = 300


@dataclass(frozen=True, eq=False)
class _Station:
    """One record, with all that is worked out from it."""

    record: Accelerogram
    event: str | None
    frames: Frames
    examples: list[Example]
    truths: dict[float, Truth]


def train(
    quakes: Path,
    noise: Path | None,
    limit: float,
    output: Path,
    unit: str | None = None,
    reading: ReadOptions = DEFAULTS,
    seed: int = 0,
    progress: Progress = silent,
) -> QuakeRun:
    runs.check_destination(output)
    random, limits = np.random.default_rng(seed), sorted({limit, *_OTHER_LIMITS})
    progress("Reading the records", 0.0)
    labelled = list(_labelled(quakes, noise, unit, reading))
    _check_enough(quakes, labelled, limit)
    stations = []
    for done, (record, event) in enumerate(labelled):
        progress("Working out features", 0.1 + 0.3 * done / len(labelled))
        stations.append(_station(record, event, limits, random))
    count = int(np.clip(len(stations) // 2, 60, 450))
    made_up = [Example.of(frames_of(r), None) for r in augment.disturbances(count, random)]

    folds, answers = _folds(stations), {}
    for fold in range(_FOLDS):
        progress("Scoring on held-out earthquakes", 0.4 + 0.13 * fold)
        taught = [stations[at] for at in np.flatnonzero(folds != fold)]
        forests = fit([*(e for station in taught for e in station.examples), *made_up], seed)
        for at in np.flatnonzero(folds == fold):
            rows = stations[at].frames.rows
            answers[int(at)] = forests.predict(rows) if len(rows) else np.empty((0, 2))
    held_out = [answers[at] for at in range(len(stations))]
    compared = {each: _compare(stations, held_out, folds, each) for each in limits}

    progress("Fitting on every record", 0.8)
    examples = [*(e for station in stations for e in station.examples), *made_up]
    model = compile(fit(examples, seed), _sample(examples, random))
    run = QuakeRun(
        thresholds=thresholds_for(limit),
        comparisons=tuple(comparison for comparison, _ in compared.values()),
        earthquakes=len({station.event for station in stations} - {None}),
        records=len(stations),
        folds=_FOLDS,
        seed=seed,
    )
    progress("Drawing the report", 0.95)
    report = render_report(run, compared[limit][1])
    runs.save(output, run, model.ir, model.evidence, {runs.REPORT: report.encode()})
    return run


def _labelled(
    quakes: Path, noise: Path | None, unit: str | None, reading: ReadOptions
) -> Iterator[tuple[Accelerogram, str | None]]:
    """Yield each record with its earthquake's name, or None if it is noise."""
    if noise and noise.resolve().is_relative_to(quakes.resolve()):
        raise TocsinError(f"{noise}: it is within {quakes}; keep noise in a folder of its own")
    for record in read_accelerograms(quakes, unit, reading):
        event, slash, _ = record.name.partition("/")
        if not slash:
            raise TocsinError(
                f"{quakes / record.name}: put each earthquake's records in a folder of its own, "
                "as EVENT/STATION.csv, so that none is both learned and scored"
            )
        yield record, event
    if noise:
        yield from ((record, None) for record in read_accelerograms(noise, unit, reading))


def _check_enough(
    quakes: Path, labelled: Sequence[tuple[Accelerogram, str | None]], limit: float
) -> None:
    strong = {event for record, event in labelled if event and record.peak >= limit}
    if len(strong) < _LEAST_EARTHQUAKES:
        raise TocsinError(
            f"{quakes}: {len(strong)} of its earthquakes reach {limit:g} gal, and training needs "
            f"{_LEAST_EARTHQUAKES} at the least; use `tocsin quake starter`"
        )


def _station(
    record: Accelerogram, event: str | None, limits: list[float], random: np.random.Generator
) -> _Station:
    frames = list(map(frames_of, (record, *augment.copies(record, bool(event), random))))
    truths = dict(zip(limits, truths_of(record, event is None, limits), strict=True))
    return _Station(record, event, frames[0], [Example.of(f, event) for f in frames], truths)


def _folds(stations: Sequence[_Station]) -> Array:
    """Deal out whole earthquakes, the largest first, each to the fold that has least."""
    sizes, fold_of = [0] * _FOLDS, {}
    for event, count in Counter(s.event for s in stations if s.event).most_common():
        fold_of[event] = fold = sizes.index(min(sizes))
        sizes[fold] += count
    return np.array([fold_of[s.event] if s.event else at % _FOLDS for at, s in enumerate(stations)])


def _compare(
    stations: Sequence[_Station], answers: Sequence[Array], folds: Array, limit: float
) -> tuple[Comparison, list[Outcome]]:
    truths, thresholds = [station.truths[limit] for station in stations], thresholds_for(limit)
    rules = [best_rule([truths[at] for at in np.flatnonzero(folds != f)]) for f in range(_FOLDS)]
    outcomes = [
        Outcome(s.record, truth, s.frames.first_alarm(thresholds, own), truth.rule_alarms[rules[f]])
        for s, truth, own, f in zip(stations, truths, answers, folds, strict=True)
    ]
    model = QuakeScore.of(truths, np.array([outcome.alarm for outcome in outcomes]))
    rule = QuakeScore.of(truths, np.array([outcome.rule_alarm for outcome in outcomes]))
    return Comparison(limit, model, rule, rule_in_words(best_rule(truths), limit)), outcomes


def _sample(examples: Sequence[Example], random: np.random.Generator) -> Array:
    """Return rows for the compiler to check. Each column is shuffled by itself, so that a run holds
    no frame of anybody's record."""
    rows = np.vstack([each.rows[::20] for each in examples])
    return random.permuted(random.choice(rows, _SAMPLE_ROWS), axis=0)
