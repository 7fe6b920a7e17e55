"""Grid and random search, by cross-validation. Each finished trial is written to a journal, from
which the same command takes up an interrupted search."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain, zip_longest
from math import prod
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid, ParameterSampler

from tocsin.evaluation.classification import score_labels
from tocsin.parallel import spread
from tocsin.progress import Progress
from tocsin.training.request import Search
from tocsin.training.tabular.estimators import KINDS, Scope
from tocsin.training.tabular.fit import Candidate, Survey, fit, log_loss
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.files import write_atomically

FORMAT = 1
MOST_TRIALS = 10_000
_LIBRARIES = ("tocsin", "scikit-learn", "imbalanced-learn", "lightgbm", "xgboost")

Marks = dict[str, float]


@dataclass(frozen=True)
class Searched:
    best: list[Candidate]  # for each model
    record: dict[str, Any]  # for the report


def search(
    survey: Survey, models: Sequence[str], plan: Search, journal: Path, progress: Progress
) -> Searched:
    """The models take turns, so a budget that runs out has been shared between them."""
    lists = [_candidates(model, plan, survey.seed) for model in models]
    trials = list(filter(None, chain.from_iterable(zip_longest(*lists))))
    known, stem = _read(journal), _fingerprint(survey, plan.folds)
    keys = [f"{stem} {trial.model} {json.dumps(trial.settings)}" for trial in trials]
    waiting = [at for at, key in enumerate(keys) if key not in known]
    resumed, deadline = len(trials) - len(waiting), monotonic() + plan.budget

    def in_time() -> Iterator[tuple[Candidate, int]]:
        for started, at in enumerate(waiting):
            if started and monotonic() > deadline:
                return
            yield trials[at], plan.folds

    progress(f"Searching: {resumed} of {len(trials)} trials done", resumed / len(trials))
    results = spread(_try, survey, in_time(), survey.is_heavy(len(waiting) * plan.folds))
    for done, (number, marks) in enumerate(results, resumed + 1):
        known[keys[waiting[number]]] = marks
        write_atomically(journal, json.dumps({"format": FORMAT, "trials": known}).encode())
        progress(f"Searching: {done} of {len(trials)} trials done", done / len(trials))
    tried = [(trial, known[key]) for trial, key in zip(trials, keys, strict=True) if key in known]
    tried.sort(key=lambda pair: pair[1]["loss"])
    best = [
        next((trial for trial, _ in tried if trial.model == each[0].model), each[0])
        for each in lists
    ]
    record = {
        "method": plan.method,
        "folds": plan.folds,
        "planned": len(trials),
        "resumed": resumed,
        "trials": [{"model": t.model, "settings": dict(t.settings)} | marks for t, marks in tried],
    }
    return Searched(best, record)


def _candidates(model: str, plan: Search, seed: int) -> list[Candidate]:
    """With no values given, the model's usual settings are the first trial."""
    space, usual = plan.space or KINDS[model].space, [] if plan.space else [Candidate(model)]
    takes = KINDS[model].make(Scope(1000, 1.0, seed)).get_params()
    for name in space.keys() - takes:
        raise TocsinError(f"--param: {model} has no setting {name!r}; {suggest(name, takes)}")
    count = prod(map(len, space.values()))
    if plan.method == "random":
        count = min(count, plan.trials - len(usual))
    if count > MOST_TRIALS:
        raise TocsinError(f"that is {count} trials, and the limit is {MOST_TRIALS}; ask for fewer")
    points = (
        ParameterGrid(space)
        if plan.method == "grid"
        else ParameterSampler(space, count, random_state=seed)
    )
    return usual + [Candidate(model, dict(sorted(point.items()))) for point in points]


def _try(survey: Survey, trial: tuple[Candidate, int]) -> Marks:
    candidate, folds = trial
    fold_of, said = survey.deal(folds), np.zeros((len(survey.codes), len(survey.classes)))
    for held in (fold_of == fold for fold in range(folds)):
        said[held] = fit(survey.of(~held), candidate).probabilities(survey.rows[held])
    score = score_labels(survey.classes, survey.codes, said.argmax(axis=1))
    loss = log_loss(survey.codes, said)
    return {"loss": loss, "accuracy": score.accuracy, "macro_f1": score.macro_f1}


def _fingerprint(survey: Survey, folds: int) -> str:
    """Of all that a trial's result depends on, but its own settings."""
    setting = (survey.categorical, survey.steps, survey.seed, folds, *map(version, _LIBRARIES))
    digest = hashlib.sha256(repr(setting).encode())
    digest.update(survey.rows.tobytes() + survey.codes.tobytes())
    return digest.hexdigest()[:16]


def _read(journal: Path) -> dict[str, Marks]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    if not journal.exists():
        return {}
    try:
        stored = json.loads(journal.read_bytes())
        if stored["format"] == FORMAT:
            trials: Mapping[str, Marks] = stored["trials"]
            names = ("loss", "accuracy", "macro_f1")
            return {key: {n: float(marks[n]) for n in names} for key, marks in trials.items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise TocsinError(f"{journal}: it is not a search's journal; move it away to search afresh")
