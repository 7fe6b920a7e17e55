"""Scores a model on damaged copies of a record, and without each sensor in turn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import inf
from typing import Generic, TypeVar

import numpy as np

from tocsin.features.faults import SCENARIOS, SEEDS, SEVERITIES
from tocsin.features.sources import FeatureSource
from tocsin.metrics import Figures, StressPoint
from tocsin.parallel import parallel_map
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline
from tocsin_firmware.floats import Array

Point = TypeVar("Point", bound=StressPoint)

_WORTH_PROCESSES = 50_000_000  # values to compute
MAX_SENSORS = 40
_STRETCHES = 12


@dataclass(frozen=True)
class StressPlan:
    severities: Sequence[float] = ()
    seeds: int = 0
    max_values: float = inf  # in one trial; beyond this, part of the record is sampled

    def sample(self, rows: int, width: int) -> Array:
        """Choose the rows to use, in stretches spread evenly over the record."""
        share = self.max_values / (rows * width)
        return np.asarray(np.arange(rows) * _STRETCHES / rows % 1 < share)


NO_STRESS = StressPlan()
QUICK = StressPlan(SEVERITIES[::2], 1, 200_000)
QUICK_TABULAR = replace(QUICK, max_values=100_000)  # each of many columns is blanked in turn
FULL = StressPlan(SEVERITIES, SEEDS)


@dataclass(frozen=True)
class StressResult(Generic[Point]):
    """The fields of a task's metrics that the stress tests fill."""

    intact: Figures
    sampled: bool
    without: dict[str, Figures]
    stress: dict[str, tuple[Point, ...]]


def stress_test(
    source: FeatureSource,
    wanted: Array,
    clean: Array,
    scorer: Callable[[Array], Figures],
    point: type[Point],
    plan: StressPlan,
    progress: Progress,
) -> StressResult[Point]:
    """Apply `scorer` to the measured rows at the `wanted` moments: `clean`, and with each fault."""
    intact, owners, names = scorer(clean), np.array(source.owners), source.timeline.channels
    without = {}
    if len(names) <= MAX_SENSORS:
        without = {name: scorer(np.where(owners == name, np.nan, clean)) for name in names}
    timed = source.memory is not None
    scenarios = [name for name, each in SCENARIOS.items() if timed or not each.needs_time]
    trials = list(product(scenarios, plan.severities, range(plan.seeds)))
    scores = {}
    for done, (at, rows) in enumerate(_measured(source, wanted, trials)):
        progress(f"Stress: {SCENARIOS[trials[at][0]].title.lower()}", done / len(trials))
        scores[trials[at]] = scorer(rows)

    def averaged(name: str, severity: float) -> Point:
        seeds = tuple(scores[name, severity, seed] for seed in range(plan.seeds))
        means = {key: float(np.mean([each[key] for each in seeds])) for key in intact}
        return point(severity, seeds, **means)

    curves = {n: tuple(averaged(n, s) for s in plan.severities) for n in scenarios if trials}
    return StressResult(intact, plan.max_values < inf, without, curves)


def _measured(
    source: FeatureSource, wanted: Array, trials: Sequence[tuple[str, float, int]]
) -> Iterable[tuple[int, Array]]:
    # Readings that no wanted row can look back to are left out, which saves most of the work.
    times = source.timeline.times
    next_wanted = np.append(times[wanted], inf)[times[wanted].searchsorted(times)]
    needed = next_wanted - times <= (source.memory or 0.0)

    def damaged(name: str, severity: float, seed: int) -> Timeline:
        whole = SCENARIOS[name].apply(source.timeline, source.kinds, severity, seed)
        channels = {name: values[needed] for name, values in whole.channels.items()}
        return replace(whole, times=times[needed], channels=channels)

    work = len(trials) * int(wanted.sum()) * len(source.owners)
    shared, records = (source.measure, wanted[needed]), (damaged(*trial) for trial in trials)
    return parallel_map(_measure, shared, records, work > _WORTH_PROCESSES) if trials else ()


def _measure(shared: tuple[Callable[[Timeline, Array], Array], Array], record: Timeline) -> Array:
    measure, wanted = shared
    return measure(record, wanted)
