"""Scores a model on damaged copies of a record, and without each sensor in turn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np

from tocsin.features.faults import SCENARIOS, SEEDS, SEVERITIES
from tocsin.features.sources import Feed
from tocsin.parallel import spread
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline
from tocsin_firmware.floats import Array

Figures = dict[str, float]
Mark = Callable[[Array], Figures]  # from measured rows

_WORTH_PROCESSES = 50_000_000  # values to compute
_MOST_SENSORS = 40
_STRETCHES = 12


@dataclass(frozen=True)
class Effort:
    severities: Sequence[float] = ()
    seeds: int = 0
    most_values: float = inf  # in one trial; beyond this, part of the record is sampled

    def stretches(self, rows: int, width: int) -> Array:
        """The rows to use: stretches spread evenly over the record."""
        share = self.most_values / (rows * width)
        return np.asarray(np.arange(rows) * _STRETCHES / rows % 1 < share)


NO_STRESS = Effort()
GLANCE = Effort(SEVERITIES[::2], 1, 200_000)
IN_FULL = Effort(SEVERITIES, SEEDS)


def under_stress(
    feed: Feed, wanted: Array, clean: Array, mark: Mark, effort: Effort, progress: Progress
) -> dict[str, Any]:
    """`clean` holds the measured rows at the `wanted` moments."""
    whole, owners = mark(clean), np.array(feed.owners)
    names = list(feed.timeline.channels)
    found: dict[str, Any] = {
        "intact": whole,
        "sampled": effort.most_values < inf,
        "without": {
            name: mark(np.where(owners == name, np.nan, clean))
            for name in names * (len(names) <= _MOST_SENSORS)
        },
        "stress": {},
    }
    timed = feed.memory is not None
    trials = [
        (name, severity, seed)
        for name, scenario in SCENARIOS.items()
        if timed or not scenario.needs_time
        for severity in effort.severities
        for seed in range(effort.seeds)
    ]
    marked = {}
    for done, (at, rows) in enumerate(_measured(feed, wanted, trials)):
        progress(f"Stress: {SCENARIOS[trials[at][0]].title.lower()}", done / len(trials))
        marked[at] = mark(rows)
    marks: dict[tuple[str, float], list[Figures]] = {}
    for at, (name, severity, _) in enumerate(trials):
        marks.setdefault((name, severity), []).append(marked[at])
    for (name, severity), seeds in marks.items():
        means = {key: float(np.mean([each[key] for each in seeds])) for key in whole}
        found["stress"].setdefault(name, []).append({"severity": severity, **means, "seeds": seeds})
    return found


def _measured(
    feed: Feed, wanted: Array, trials: Sequence[tuple[str, float, int]]
) -> Iterable[tuple[int, Array]]:
    # Readings that no wanted row can look back to are left out, which saves most of the work.
    times = feed.timeline.times
    next_wanted = np.append(times[wanted], inf)[times[wanted].searchsorted(times)]
    needed = next_wanted - times <= (feed.memory or 0.0)

    def damaged(name: str, severity: float, seed: int) -> Timeline:
        whole = SCENARIOS[name].apply(feed.timeline, feed.kinds, severity, seed)
        channels = {name: values[needed] for name, values in whole.channels.items()}
        return replace(whole, times=times[needed], channels=channels)

    work = len(trials) * int(wanted.sum()) * len(feed.owners)
    shared, records = (feed.measure, wanted[needed]), (damaged(*trial) for trial in trials)
    return spread(_measure, shared, records, work > _WORTH_PROCESSES) if trials else ()


def _measure(shared: tuple[Callable[[Timeline, Array], Array], Array], record: Timeline) -> Array:
    measure, wanted = shared
    return measure(record, wanted)
