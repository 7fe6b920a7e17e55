"""Grid and random search, by cross-validation. Each finished trial is written to a journal, from
which the same command takes up an interrupted search."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest
from math import prod
from pathlib import Path
from time import monotonic

from sklearn.model_selection import ParameterGrid, ParameterSampler

from tocsin.evaluation.classification import label_figures
from tocsin.metrics import Figures, SearchResult, Trial
from tocsin.parallel import library_versions, parallel_map
from tocsin.progress import Progress
from tocsin.training.cross_validation import Fold, cross_validate, stratified_splits
from tocsin.training.estimators.factories import Scope
from tocsin.training.estimators.registry import ESTIMATORS
from tocsin.training.request import Search
from tocsin.training.tabular.dataset import Dataset
from tocsin.training.tabular.fit import Candidate, TabularLearner
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.files import write_atomically

FORMAT = 1
MAX_TRIALS = 10_000


def search(
    dataset: Dataset, models: Sequence[str], plan: Search, journal: Path, progress: Progress
) -> SearchResult:
    """Run the trials. The models take turns, so that they share a budget that runs out."""
    lists = [_candidates(model, plan, dataset.seed) for model in models]
    trials = list(filter(None, chain.from_iterable(zip_longest(*lists))))
    known, stem = _read(journal), _fingerprint(dataset, plan.folds)
    keys = [f"{stem} {trial.model} {json.dumps(trial.settings)}" for trial in trials]
    waiting = [at for at, key in enumerate(keys) if key not in known]
    resumed, deadline = len(trials) - len(waiting), monotonic() + plan.budget

    def in_time() -> Iterator[tuple[Candidate, int]]:
        for started, at in enumerate(waiting):
            if started and monotonic() > deadline:
                return
            yield trials[at], plan.folds

    progress(f"Searching: {resumed} of {len(trials)} trials done", resumed / len(trials))
    results = parallel_map(_try, dataset, in_time(), dataset.is_heavy(len(waiting) * plan.folds))
    for done, (number, figures) in enumerate(results, resumed + 1):
        known[keys[waiting[number]]] = figures
        write_atomically(journal, json.dumps({"format": FORMAT, "trials": known}).encode())
        progress(f"Searching: {done} of {len(trials)} trials done", done / len(trials))
    tried = [
        Trial(trial.model, dict(trial.settings), **known[key])
        for trial, key in zip(trials, keys, strict=True)
        if key in known
    ]
    tried.sort(key=lambda trial: trial.loss)
    return SearchResult(plan.method, plan.folds, len(trials), resumed, tuple(tried))


def _candidates(model: str, plan: Search, seed: int) -> list[Candidate]:
    """List a model's trials. With no values given, its usual settings are the first."""
    space, usual = plan.space or ESTIMATORS[model].space, [] if plan.space else [Candidate(model)]
    takes = ESTIMATORS[model].tabular(Scope(1000, seed)).get_params()
    for name in space.keys() - takes:
        raise TocsinError(f"--param: {model} has no setting {name!r}; {suggest(name, takes)}")
    count = prod(map(len, space.values()))
    if plan.method == "random":
        count = min(count, plan.trials - len(usual))
    if count > MAX_TRIALS:
        raise TocsinError(f"that is {count} trials, and the limit is {MAX_TRIALS}; ask for fewer")
    points = (
        ParameterGrid(space)
        if plan.method == "grid"
        else ParameterSampler(space, count, random_state=seed)
    )
    return usual + [Candidate(model, dict(sorted(point.items()))) for point in points]


def _try(dataset: Dataset, trial: tuple[Candidate, int]) -> Figures:
    (candidate, count), name = trial, trial[0].model
    folds = list(map(Fold, stratified_splits(dataset.codes, dataset.seed, count)))
    learner = TabularLearner(dataset, {name: candidate})
    found = cross_validate(learner, [name], folds, run=partial(parallel_map, heavy=False))
    return {"loss": found.losses[name], **label_figures(dataset.codes, found.gather([name])[0])}


def _fingerprint(dataset: Dataset, folds: int) -> str:
    """Hash all that a trial's result depends on, but its own settings."""
    setting = (dataset.categorical, dataset.steps, dataset.seed, folds, library_versions())
    digest = hashlib.sha256(repr(setting).encode())
    digest.update(dataset.rows.tobytes() + dataset.codes.tobytes())
    return digest.hexdigest()[:16]


def _read(journal: Path) -> dict[str, Figures]:
    journal.parent.mkdir(parents=True, exist_ok=True)
    if not journal.exists():
        return {}
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        if (stored := json.loads(journal.read_bytes()))["format"] == FORMAT:
            names, trials = ("loss", "accuracy", "macro_f1"), stored["trials"].items()
            return {key: {name: float(each[name]) for name in names} for key, each in trials}
    raise TocsinError(f"{journal}: it is not a search's journal; move it away to search afresh")
