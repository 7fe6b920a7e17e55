"""`--target`: which class is this row?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tocsin.evaluation.alarm_replay import sounding
from tocsin.evaluation.classification import score_labels
from tocsin.training.cross_validation import Outcome
from tocsin.training.estimators import MODELS, Classifier
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.readings import NUMBER
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import ModelAlarm
from tocsin_firmware.floats import Array

MAX_CLASSES = 50
_QUIET_NAMES = ("0", "none", "normal", "no", "false", "ok", "safe", "no_disaster", "no disaster")
# Never above a half: a class that is more likely than not must sound. Odd digits keep a forest's
# round vote shares off the thresholds.
_THRESHOLDS = np.linspace(0.0999, 0.4999, 9).round(4)


def encode_labels(labels: Array, name: str) -> tuple[tuple[str, ...], Array]:
    """The classes in order, and each row's number among them, or -1."""
    classes = sorted(set(labels.tolist()) - {""})
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise TocsinError(f"the target {name!r} has {held}; training needs rows of two or more")
    if len(classes) > MAX_CLASSES:
        raise TocsinError(
            f"the target {name!r} has {len(classes)} classes, and the limit is {MAX_CLASSES}; "
            f'to warn on a measurement, use --warn "{name} >= LIMIT" --within 6h'
        )
    folded = [label.casefold() for label in classes]
    if alike := [label for label in classes if folded.count(label.casefold()) > 1]:
        raise TocsinError(f"the target {name!r} holds {' and '.join(alike[:2])}; spell them alike")
    if all(NUMBER.fullmatch(label) for label in classes):
        classes.sort(key=float)
    return tuple(classes), codes_of(labels, classes)


def codes_of(labels: Array, classes: Sequence[str]) -> Array:
    numbers = {label: code for code, label in enumerate(classes)}
    return np.array([numbers.get(label, -1) for label in labels.tolist()])


def quiet_class(classes: Sequence[str], codes: Array, given: str | None) -> str:
    if given is not None and given not in classes:
        raise TocsinError(f"--normal {given!r} is not a class; {suggest(given, classes)}")
    commonest = classes[int(np.bincount(codes[codes >= 0]).argmax())]
    return given or next((c for c in classes if c.lower() in _QUIET_NAMES), commonest)


class Classifying:
    """Scores are probabilities. `copies` holds the rows, and then any damaged copies of them.
    Each of `alarms` gets a threshold."""

    def __init__(
        self,
        classes: Sequence[str],
        codes: Array,
        copies: Array,
        seed: int,
        times: Array,
        alarms: Sequence[ModelAlarm],
        weights: Array,
    ) -> None:
        self._classes, self._codes, self._copies, self._seed = classes, codes, copies, seed
        self._times, self._alarms, self._weights = times, alarms, weights
        self.usable = np.ones(len(codes), bool)

    def fit(self, model: str, rows: Array) -> Classifier:
        inputs, codes = (
            np.concatenate(self._copies[:, rows]),
            np.tile(self._codes[rows], len(self._copies)),
        )
        weights = self._weights[:, rows].ravel()
        return Classifier.fit(MODELS[model], inputs, codes, len(self._classes), self._seed, weights)

    def score(self, fitted: Classifier, rows: Array) -> Array:
        return fitted.probabilities(self._copies[0, rows])

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[list[ModelAlarm], float]:
        codes, tuned = self._codes[rows], []
        for alarm in self._alarms:
            code = self._classes.index(alarm.label)
            actual = codes == code
            on = scores[:, code] >= _THRESHOLDS[:, None]
            # F2, which weighs a miss as four false alarms.
            merit = (on & actual).sum(axis=1) / np.maximum(4 * actual.sum() + on.sum(axis=1), 1)
            best = np.flatnonzero(merit == merit.max())
            tuned.append(replace(alarm, probability=float(_THRESHOLDS[best[len(best) // 2]])))
        return tuned, 1 - score_labels(self._classes, codes, scores.argmax(axis=1)).macro_f1

    def apply(self, settings: list[ModelAlarm], scores: Array, rows: Array) -> Outcome:
        on, never = np.zeros((len(scores), len(settings)), bool), np.zeros(len(scores), bool)
        for at, alarm in enumerate(settings):
            probabilities = scores[:, self._classes.index(alarm.label)]
            on[:, at] = sounding(alarm, self._times[rows], probabilities, never)
        return Outcome(scores, on)

    def watched_channels(
        self, fitted: Classifier, inputs: FeatureSet, label: str
    ) -> tuple[str, ...]:
        """Those without which the model would lose sight of this class."""
        code = self._classes.index(label)
        cases = self._copies[0, self._codes == code][:2000]
        owners = np.array([feature.channel for feature in inputs.features])
        before = fitted.probabilities(cases)[:, code].mean()
        losses = {}
        for channel in inputs.channels:
            without = np.where(owners == channel.name, np.nan, cases)
            losses[channel.name] = before - fitted.probabilities(without)[:, code].mean()
        worst = max(losses.values())
        return tuple(name for name, loss in losses.items() if loss >= min(worst, worst / 2))
