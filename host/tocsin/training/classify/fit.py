"""Fits a classifier of the present, and chooses each hazard's threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.evaluation.classification import evaluate_classifier, label_figures
from tocsin.evaluation.result import Evaluation
from tocsin.evaluation.stress import QUICK
from tocsin.features.labels import LabelledRows
from tocsin.metrics import ClassMetrics
from tocsin.progress import Progress
from tocsin.training.cross_validation import CrossValidation, classifier_score
from tocsin.training.estimators.registry import ESTIMATORS, Classifier
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import ModelAlarm
from tocsin_firmware.floats import Array

# Never above a half: a class that is more likely than not must sound. Odd digits keep a forest's
# round vote shares off the thresholds.
_THRESHOLDS = np.linspace(0.0999, 0.4999, 9).round(4)


@dataclass(frozen=True, eq=False)
class ClassLearner:
    data: LabelledRows
    copies: Array  # the model's rows, and then any degraded copies of them
    make: Callable[[str, int], Any]  # an estimator, from a model's name and the number of rows
    alarms: Sequence[ModelAlarm] = ()
    weights: Array | None = None

    def fit(self, model: str, rows: Array) -> Classifier:
        inputs = np.concatenate(self.copies[:, rows])
        codes = np.tile(self.data.codes[rows], len(self.copies))
        weights = None if self.weights is None else self.weights[:, rows].ravel()
        estimator, dtype = self.make(model, len(inputs)), ESTIMATORS[model].dtype
        return Classifier.fit(estimator, dtype, inputs, codes, len(self.data.classes), weights)

    def predict(self, fitted: Classifier, rows: Array) -> Array:
        return fitted.probabilities(self.copies[0, rows])

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[list[ModelAlarm], float]:
        y_true, tuned = self.data.codes[rows], []
        for alarm in self.alarms:
            code = self.data.classes.index(alarm.label)
            actual, on = y_true == code, scores[:, code] >= _THRESHOLDS[:, None]
            # F2, which weighs a miss as four false alarms, at every threshold at once.
            merit = (on & actual).sum(axis=1) / np.maximum(4 * actual.sum() + on.sum(axis=1), 1)
            best = np.flatnonzero(merit == merit.max())
            tuned.append(replace(alarm, probability=float(_THRESHOLDS[best[len(best) // 2]])))
        return tuned, 1 - label_figures(y_true, scores)["macro_f1"]

    def evaluate(self, found: CrossValidation, progress: Progress) -> Evaluation[ClassMetrics]:
        parts = [(each.rows, each.fitted.probabilities) for each in found.chosen(found.results)]
        evaluation = evaluate_classifier(self.data, parts, QUICK, progress)
        models = {name: classifier_score(self.data, found, name) for name in found.results}
        return evaluation.updated(models=models)

    def watched_channels(
        self, fitted: Classifier, inputs: FeatureSet, label: str
    ) -> tuple[str, ...]:
        """Return the channels without which the model would lose sight of this class."""
        code = self.data.classes.index(label)
        cases = self.copies[0, self.data.codes == code][:2000]
        owners = np.array([feature.channel for feature in inputs.features])
        before = fitted.probabilities(cases)[:, code].mean()
        losses = {}
        for channel in inputs.channels:
            without = np.where(owners == channel.name, np.nan, cases)
            losses[channel.name] = before - fitted.probabilities(without)[:, code].mean()
        worst = max(losses.values())
        return tuple(name for name, loss in losses.items() if loss >= min(worst, worst / 2))
