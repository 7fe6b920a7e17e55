"""`tocsin damage-paper`: the tables of Panda and Yadav (2025), with their numbers beside ours.

Each model is fitted twice by the code that `train` uses: once as `--recipe damage-paper` does, and
once with the whole table resampled before it is split, which `train` will never do.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tocsin.evaluation.classification import score_labels
from tocsin.evaluation.result import correlations
from tocsin.evaluation.tabular import ordered_columns, summarise_columns
from tocsin.papers.output import claim_folder, publish
from tocsin.parallel import on_cluster, parallel_map, single_threaded
from tocsin.progress import Progress, silent
from tocsin.training.cross_validation import stratified_splits
from tocsin.training.estimators.registry import DAMAGE_PAPER_MODELS, ESTIMATORS, model_names
from tocsin.training.request import Request
from tocsin.training.tabular.dataset import Dataset, read_dataset
from tocsin.training.tabular.fit import Candidate, epochs_of, fit
from tocsin.training.tabular.preprocessing import PAPER_STEPS, Steps, preprocessing
from tocsin.training.train import start_job

_TRAINING_ROWS = 10_000  # that are scored
# Its tables 3 to 5, in hundredths: precision, recall and F1 of each class, and then the accuracy,
# which its macro and weighted averages equal, unless `_WEIGHTED` has them.
_PUBLISHED = {
    "logistic": (85, 90, 87, 89, 83, 86, 94, 93, 94, 89),
    "tree": (90, 94, 92, 93, 91, 92, 98, 97, 98, 94),
    "forest": (94, 97, 96, 97, 93, 95, 97, 98, 98, 96),
    "gbm": (94, 97, 95, 95, 94, 94, 99, 97, 98, 96),
    "adaboost": (79, 89, 83, 87, 77, 82, 95, 94, 94, 87),
    "lightgbm": (94, 97, 95, 95, 94, 94, 99, 97, 98, 96),
    "xgboost": (93, 97, 95, 94, 93, 94, 99, 97, 98, 95),
    "voting": (95, 96, 95, 95, 94, 94, 97, 97, 97, 96),
    "stacking": (94, 97, 95, 95, 94, 95, 99, 97, 98, 96),
    "bagging": (93, 97, 95, 95, 93, 94, 99, 97, 98, 96),
}
_WEIGHTED = {"xgboost": (0.96, 0.95, 0.96)}
_IN_ITS_TEXT = {
    "stacking": {"training_accuracy": 0.999},
    "ffn": {"accuracy": 0.924, "training_accuracy": 0.94},
    "kan": {"accuracy": 0.9439, "training_accuracy": 0.9644},
}


def replicate(
    request: Request, max_rows: int | None, folder: Path, progress: Progress = silent
) -> dict[str, Any]:
    names = model_names(request.models, DAMAGE_PAPER_MODELS)
    with on_cluster(request.scheduler), single_threaded():
        table, categories, whole, _ = read_dataset(
            start_job(request, folder, progress), PAPER_STEPS
        )
        claim_folder(folder)
        order = np.random.default_rng(request.seed).permutation(len(whole.codes))
        dataset = whole.of(np.sort(order[:max_rows]))
        progress("Resampling", 0.0)
        datasets = {"after": dataset, "before": _resampled(dataset)}
        trials = [(name, when) for name in names[::-1] for when in datasets]  # the slowest first
        models = {
            name: {"title": ESTIMATORS[name].title, "published": _published(name, dataset.classes)}
            for name in names
        }
        results = parallel_map(_evaluate, datasets, trials, dataset.is_heavy(len(trials)))
        for done, (at, figures) in enumerate(results, 1):
            progress(f"{done} of {len(trials)} fits done", done / len(trials))
            models[trials[at][0]][trials[at][1]] = figures
    found = {
        "target": table.target,
        "classes": table.classes,
        "rows": len(dataset.codes),
        "of_rows": len(whole.codes),
        "preprocessing": str(PAPER_STEPS),
        "columns": summarise_columns(table, categories),
        "correlations": correlations(ordered_columns(table, categories), {}),
        "models": models,
    }
    return publish(folder, "damage_paper", found)


def _resampled(dataset: Dataset) -> Dataset:
    rows, codes = dataset.rows.astype(np.float64), dataset.codes
    for _, step in preprocessing(dataset.steps, dataset.encoding()):
        if hasattr(step, "fit_resample"):
            rows, codes = step.fit_resample(rows, codes)
        else:
            rows = step.fit_transform(rows, codes)
    return replace(
        dataset, rows=rows.astype(np.float32), codes=codes, categorical=(), steps=Steps()
    )


def _evaluate(datasets: dict[str, Dataset], trial: tuple[str, str]) -> dict[str, Any]:
    name, dataset = trial[0], datasets[trial[1]]
    split = stratified_splits(dataset.codes, dataset.seed)[0]
    fitted, test = fit(dataset.of(split.train), Candidate(name)), dataset.of(split.test)
    return asdict(score_labels(test.classes, test.codes, fitted.probabilities(test.rows))) | {
        "training_accuracy": dataset.accuracy(fitted, split.train, _TRAINING_ROWS),
        "epochs": epochs_of(fitted),
    }


def _published(name: str, classes: tuple[str, ...]) -> dict[str, Any]:
    found: dict[str, Any] = dict(_IN_ITS_TEXT.get(name, {}))
    if name in _PUBLISHED:
        *each, accuracy = (hundredths / 100 for hundredths in _PUBLISHED[name])
        found |= dict.fromkeys(("accuracy", "macro_f1"), accuracy)
        weighted = _WEIGHTED.get(name, (accuracy,) * 3)
        if len(classes) == 3:
            found["classes"] = {
                label: [*each[3 * at :][:3], weighted[at]] for at, label in enumerate(classes)
            }
    return found


def summarise(found: dict[str, Any]) -> str:
    lines = [
        f"On {found['rows']:,} of {found['of_rows']:,} rows. Resampling first inflates accuracy.",
        f"{'':27}{'The paper':>10}{'Accuracy':>10}{'Macro-F1':>10}{'Resampled first':>17}",
    ]
    for each in found["models"].values():
        after, claimed = each["after"], each["published"]["accuracy"]
        lines.append(
            f"{each['title']:27}{claimed:10.3f}{after['accuracy']:10.3f}{after['macro_f1']:10.3f}"
            f"{each['before']['accuracy']:17.3f}"
        )
    return "\n".join(lines)
