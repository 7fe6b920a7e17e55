"""What is learned by judging a model on rows that it has not seen. `train` judges each block of
time by a different fit, and `evaluate` judges a whole record by one; the rest is the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from tocsin.evaluation.flood_events import FloodView
from tocsin.evaluation.stress import Effort, under_stress
from tocsin.features.sources import Feed
from tocsin.progress import Progress
from tocsin_edge.base.schema import encode
from tocsin_firmware.floats import Array
from tocsin_firmware.model import CompiledModel

EXAMPLES = 2000
_EDGES = (0.0, 0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)  # of the calibration's bins
_MOST_CORRELATED = 14
_ROC_POINTS = 60
_MOST_SHUFFLED = 20_000_000  # values


@dataclass(frozen=True, eq=False)
class Findings:
    metrics: dict[str, Any]  # plain values, for run.json and --json
    examples: Array  # the model's rows, with the rare cases well represented
    floods: FloodView | None = None
    correlated: Mapping[str, Array] | None = None  # if not every channel


@dataclass(frozen=True)
class ClassScore:
    label: str
    rows: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class LabelScore:
    accuracy: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    classes: tuple[ClassScore, ...]
    confusion: tuple[tuple[int, ...], ...]  # true class by predicted class


def score_labels(classes: Sequence[str], codes: Array, called: Array) -> LabelScore:
    counts = confusion_matrix(codes, called, labels=range(len(classes)))
    right, actual, claimed = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    f1 = 2 * right / np.maximum(actual + claimed, 1)
    shares = (right / np.maximum(claimed, 1), right / np.maximum(actual, 1), f1)
    each = zip(classes, *(column.tolist() for column in (actual, *shares)), strict=True)
    precision, recall, macro_f1 = (float(share[actual + claimed > 0].mean()) for share in shares)
    return LabelScore(
        float(right.sum() / counts.sum()),
        precision,
        recall,
        macro_f1,
        tuple(ClassScore(*row) for row in each),
        tuple(map(tuple, counts.tolist())),
    )


def score_probabilities(classes: Sequence[str], codes: Array, said: Array) -> dict[str, Any]:
    """A `LabelScore`, with averages weighted by each class's rows, and ROC-AUC of each class
    against the rest: None for one that has no rows, or all of them."""
    score: dict[str, Any] = encode(score_labels(classes, codes, said.argmax(axis=1)))
    rows, areas = np.bincount(codes, minlength=len(classes)), {}
    for code in np.flatnonzero((rows > 0) & (rows < len(codes))).tolist():
        areas[code] = float(roc_auc_score(codes == code, np.nan_to_num(said[:, code])))
    for code, each in enumerate(score["classes"]):
        each["auc"] = areas.get(code)
    for name in ("precision", "recall", "f1"):
        shares = [each[name] for each in score["classes"]]
        score[f"weighted_{name}"] = float(np.average(shares, weights=rows))
    for name, weights in (("macro", None), ("weighted", rows[list(areas)])):
        mean = float(np.average(list(areas.values()), weights=weights)) if areas else None
        score[f"{name}_auc"] = mean
    return score


def roc(probabilities: Array, happened: Array) -> list[list[float]]:
    """The false and the true positive rates, at some points along the curve."""
    false, true, _ = roc_curve(happened, np.nan_to_num(probabilities))
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS)))
    return [false[kept].round(4).tolist(), true[kept].round(4).tolist()]


def calibration(probabilities: Array, happened: Array) -> list[dict[str, float]]:
    bins = np.digitize(probabilities, _EDGES[1:])
    return [
        {
            "rows": int(inside.sum()),
            "said": float(probabilities[inside].mean()),
            "happened": float(happened[inside].mean()),
        }
        for inside in (bins == at for at in np.unique(bins))
    ]


def judge_labels(
    feed: Feed,
    wanted: Array,
    measured: Array,
    classes: Sequence[str],
    codes: Array,
    parts: Sequence[tuple[Array, Callable[[Array], Array]]],
    effort: Effort,
    progress: Progress,
) -> Findings:
    """`measured` and `codes` are for the `wanted` moments. Each part is some of those rows, with
    what gives their probabilities."""

    def answer(rows: Array, among: Array) -> Array:
        rows, found = feed.complete(rows), np.zeros((len(rows), len(classes)))
        for inside, predict in ((part[among], predict) for part, predict in parts):
            if inside.any():
                found[inside] = predict(rows[inside])
        return found

    def mark(rows: Array) -> dict[str, float]:
        score = score_labels(classes, codes[sampled], answer(rows, sampled).argmax(axis=1))
        return {"macro_f1": score.macro_f1, "accuracy": score.accuracy}

    probabilities, sampled = (
        answer(measured, np.ones(len(codes), bool)),
        effort.stretches(*measured.shape),
    )
    metrics = {
        "held_out": score_probabilities(classes, codes, probabilities),
        "roc": {
            label: roc(probabilities[:, code], codes == code)
            for code, label in enumerate(classes)
            if 0 < (codes == code).mean() < 1
        },
        "calibration": {
            label: calibration(probabilities[:, code], codes == code)
            for code, label in enumerate(classes)
        },
        **under_stress(feed, among(wanted, sampled), measured[sampled], mark, effort, progress),
    }
    each = [spread(codes == code, EXAMPLES // len(classes)) for code in range(len(classes))]
    return Findings(metrics, feed.complete(measured[np.concatenate(each)]))


def among(wanted: Array, chosen: Array) -> Array:
    """The moments of the rows that are `chosen`, where there is a row for each `wanted` moment."""
    moments = wanted.copy()
    moments[wanted] = chosen
    return moments


def spread(chosen: Array, most: int) -> Array:
    places = np.flatnonzero(chosen)
    return places[:: max(-(-len(places) // most), 1)]


def reliance(
    model: CompiledModel, names: Sequence[str], found: Findings, feed: Feed
) -> dict[str, Any]:
    """Each feature's share of how far the answers move when one feature is shuffled, and the
    correlations between channels."""
    predict = model.predict_proba if model.classes else model.predict
    random, examples = np.random.default_rng(0), found.examples
    rows = random.permutation(examples)[: max(_MOST_SHUFFLED // examples.shape[1] ** 2, 50)]
    before, moves = predict(rows), {}
    for at, name in enumerate(names):
        column = rows[:, at].copy()
        rows[:, at] = random.permutation(column)
        moves[name] = float(np.nan_to_num(np.abs(predict(rows) - before)).sum())
        rows[:, at] = column
    ranked, total = sorted(moves, key=lambda name: -moves[name]), sum(moves.values()) or 1.0
    channels: Mapping[str, Array] = feed.timeline.channels
    worth = moves
    if found.correlated is not None:  # the one that is no feature is the target, which must stay
        channels, worth = found.correlated, dict.fromkeys(found.correlated, total) | moves
    return {
        "importance": {name: round(moves[name] / total, 4) for name in ranked},
        "correlations": correlations(channels, worth),
    }


def correlations(channels: Mapping[str, Array], worth: Mapping[str, float]) -> dict[str, Any]:
    """Pearson's, over the rows that have both channels; None where one never changes."""
    kept = sorted(channels, key=lambda name: -worth.get(name, 0.0))[:_MOST_CORRELATED]
    names = [name for name in channels if name in kept]
    frame = pl.DataFrame({str(at): channels[name] for at, name in enumerate(names)}).fill_nan(None)
    rows = [
        frame.select(pl.corr(a, b).fill_nan(None).round(2).alias(b) for b in frame.columns).row(0)
        for a in frame.columns
    ]
    return {name: list(row) for name, row in zip(names, rows, strict=True)}
