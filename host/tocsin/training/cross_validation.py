"""Compares models so that no figure comes from rows that a model, its tuning or its choice saw.

The rows are cut into blocks. To judge one block, each model is fitted on all the others. Its
settings, and the choice between models, come from a second round among those others alone. The
model that is kept goes through the same steps with no block held back.
"""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from tocsin.progress import Progress
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

BLOCKS = 4
_MOST_FITS_AT_ONCE = 4  # each holds its own copy of the rows

Scores = dict[tuple[str, int, int], Array]  # by model, block, and the other block held out

Settings = TypeVar("Settings")


@dataclass(frozen=True, eq=False)
class Outcome:
    probabilities: Array  # (rows, classes)
    alarms: Array  # (rows, alarms)


class Task(Protocol[Settings]):
    usable: Array  # rows whose answer is known

    def fit(self, model: str, rows: Array) -> Any: ...

    def score(self, fitted: Any, rows: Array) -> Array:
        """One row of scores for each chosen row."""

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[Settings, float]:
        """The best settings for held-out scores of the chosen rows, and their loss."""

    def apply(self, settings: Settings, scores: Array, rows: Array) -> Outcome: ...


@dataclass(frozen=True, eq=False)
class Blocks:
    of_row: Array
    near: Array  # (blocks, rows): in that block, or sharing readings with a row that is

    @classmethod
    def of_time(cls, times: Array, looks_back: float, looks_ahead: float) -> "Blocks":
        of_row = np.arange(len(times)) * BLOCKS // len(times)
        spans = [times[of_row == block][[0, -1]] for block in range(BLOCKS)]
        gap = looks_back + looks_ahead
        return cls(
            of_row, np.array([(times >= a - looks_ahead) & (times <= b + gap) for a, b in spans])
        )

    def in_order(self, parts: Mapping[int, Array]) -> Array:
        """Some blocks' rows, back in the order of the record."""
        rows = np.concatenate([np.flatnonzero(self.of_row == block) for block in parts])
        return np.asarray(np.concatenate(list(parts.values()))[np.argsort(rows)])


@dataclass(frozen=True, eq=False)
class Entry(Generic[Settings]):
    """One model's showing in one round: on a held-out block, or on the whole record."""

    fitted: Any
    settings: Settings
    loss: float


@dataclass(frozen=True, eq=False)
class Comparison(Generic[Settings]):
    """Each method picks afresh among `models`, for each block, without looking at that block."""

    blocks: Blocks
    entries: Mapping[tuple[str, int], Entry[Settings]]  # by model and block
    outcomes: Mapping[tuple[str, int], Outcome]
    settings: Mapping[str, Settings]  # from the whole record
    losses: Mapping[str, float]

    def best(self, models: Sequence[str]) -> str:
        return min(models, key=self.losses.__getitem__)

    def chosen(self, models: Sequence[str]) -> list[tuple[Array, Entry[Settings]]]:
        """Each block's rows, with the entry that judged them."""
        return [(self.blocks.of_row == key[1], self.entries[key]) for key in self._picks(models)]

    def outcome(self, models: Sequence[str]) -> Outcome:
        parts = {block: self.outcomes[model, block] for model, block in self._picks(models)}
        return Outcome(
            self.blocks.in_order({block: part.probabilities for block, part in parts.items()}),
            self.blocks.in_order({block: part.alarms for block, part in parts.items()}),
        )

    def _picks(self, models: Sequence[str]) -> list[tuple[str, int]]:
        return [
            min(((model, block) for model in models), key=lambda key: self.entries[key].loss)
            for block in range(BLOCKS)
        ]


@contextmanager
def fitting() -> Iterator[None]:
    """Each fit has one thread, and several run at once. That is quicker than the libraries' own
    threads, above all on a busy machine, and gives the same run on any number of cores."""
    # Held-out rows judge a fit, whatever its library warns of. A filter would not hold: forests
    # in two threads reset each other's.
    with threadpool_limits(1), warnings.catch_warnings(record=True):
        yield


def compare(
    task: Task[Settings], titles: Mapping[str, str], blocks: Blocks, progress: Progress
) -> Comparison[Settings]:
    """`titles` names the models to try."""
    fits, scores = _held_out_scores(task, titles, blocks, progress)
    progress("Choosing alarm settings", 0.7)
    every, everything = range(BLOCKS), np.ones(len(blocks.of_row), bool)
    entries, outcomes, settings, losses = {}, {}, {}, {}
    for model in titles:
        for block in every:
            inside = blocks.of_row == block
            inner = blocks.in_order({b: scores[model, b, block] for b in every if b != block})
            entry = Entry(fits[model, block], *task.tune(model, inner, ~inside))
            entries[model, block] = entry
            outcomes[model, block] = task.apply(entry.settings, scores[model, block, block], inside)
        outer = blocks.in_order({block: scores[model, block, block] for block in every})
        settings[model], losses[model] = task.tune(model, outer, everything)
    return Comparison(blocks, entries, outcomes, settings, losses)


def _held_out_scores(
    task: Task[Any], titles: Mapping[str, str], blocks: Blocks, progress: Progress
) -> tuple[dict[tuple[str, int], Any], Scores]:
    fits: dict[tuple[str, int], Any] = {}

    def fit_and_score(model: str, held: tuple[int, ...]) -> Scores:
        rows = task.usable & ~blocks.near[list(held)].any(axis=0)
        if not rows.any():
            raise TocsinError("the record is too short to hold part of it out; give a longer one")
        fitted, pairs = task.fit(model, rows), zip(held, held[::-1], strict=True)
        if len(held) == 1:
            fits[model, held[0]] = fitted
        return {
            (model, block, other): task.score(fitted, blocks.of_row == block)
            for block, other in pairs
        }

    trials = [
        (m, held) for m in titles for size in (1, 2) for held in combinations(range(BLOCKS), size)
    ]
    scores: Scores = {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_FITS_AT_ONCE))
    try:
        for done, fit in enumerate([pool.submit(fit_and_score, *trial) for trial in trials]):
            progress(f"Trying {titles[trials[done][0]]}", 0.1 + 0.6 * done / len(trials))
            scores |= fit.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return fits, scores
