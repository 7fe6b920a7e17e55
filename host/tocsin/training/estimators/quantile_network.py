"""A small neural network that learns the 10th, 50th and 90th percentiles of several targets.

scikit-learn's networks have no pinball loss, and PyTorch is only an extra, so it is fitted here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tocsin_firmware.floats import Array

LEVELS = (0.1, 0.5, 0.9)
# Each input is read twice, clipped at these many mean deviations: finely, and out to a great storm.
_CLIPS = (1.0, 12.0)
_BATCH = 256
_LEARNING_RATE = 6e-3
_WARM_UP_STEPS = 50
_SHARPNESS = 25.0  # the loss's corner is rounded over the inverse of this
_ROWS_TO_SCALE = 4000

Layer = tuple[Array, Array]  # weights and biases


@dataclass(frozen=True)
class Schedule:
    hidden: tuple[int, ...]
    steps: int
    weight_decay: float


@dataclass(frozen=True, eq=False)
class QuantileNetwork:
    """Picks inputs, fills and clips them, and passes them through layers with ReLU between."""

    n_features_in_: int
    sources: Array  # for each pick
    fills: Array
    lows: Array
    highs: Array
    layers: tuple[Layer, ...]

    def picked(self, rows: Array) -> Array:
        picks = np.asarray(rows)[:, self.sources].astype(np.float64)
        return np.asarray(np.where(np.isnan(picks), self.fills, picks).clip(self.lows, self.highs))

    def giving(self, outputs: slice) -> "QuantileNetwork":
        """Return the network with only these of its outputs."""
        *hidden, (weights, biases) = self.layers
        return replace(self, layers=(*hidden, (weights[:, outputs], biases[outputs])))

    def predict(self, rows: Array) -> Array:
        values = self.picked(rows)
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0.0)
        return np.asarray(values @ self.layers[-1][0] + self.layers[-1][1])


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Fitted regressors that read the same row. Their outputs are joined in order."""

    n_features_in_: int
    estimators_: Sequence[Any]

    def predict(self, rows: Array) -> Array:
        return np.column_stack([each.predict(rows) for each in self.estimators_])


def fit_network(
    rows: Array,
    columns: Sequence[int],
    targets: Array,
    weights: Array,
    chances: Array,
    schedule: Schedule,
    seed: int,
) -> QuantileNetwork:
    """Fit on these `columns`. Rows are drawn by their `chances`, and each of a drawn row's targets
    then counts by its `weights`. The network has three outputs for each target."""
    random = np.random.default_rng(seed)
    drawn = random.choice(len(rows), schedule.steps * _BATCH, p=chances / chances.sum())
    usual = rows[drawn[:_ROWS_TO_SCALE]]
    picker = _picker(usual, columns)
    picks = picker.picked(usual)
    mean, spread = picks.mean(axis=0), picks.std(axis=0)
    gain = np.divide(1.0, spread, np.zeros_like(spread), where=spread > 1e-9 * np.abs(mean))
    used, batches = np.unique(drawn, return_inverse=True)
    (first, bias), *rest = _descend(
        ((picker.picked(rows[used]) - mean) * gain).astype(np.float32),
        targets[used].astype(np.float32),
        (weights[used] / weights[used].mean()).astype(np.float32),
        batches.reshape(-1, _BATCH),
        schedule,
        random,
    )
    first = first * gain[:, None]
    return replace(picker, layers=((first, bias - mean @ first), *rest))


def _picker(usual: Array, columns: Sequence[int]) -> QuantileNetwork:
    """Return a network with no layers. A missing input stands at its median."""
    centres, deviations = np.zeros(len(columns)), np.zeros(len(columns))
    for at, column in enumerate(usual.T[list(columns)].astype(np.float64)):
        if len(known := column[np.isfinite(column)]):
            centres[at] = np.median(known)
            apart = np.abs(known - centres[at])
            # A reading's age is nearly always zero, and its few other values must stay apart.
            is_rare = 0 < np.count_nonzero(apart) < len(apart) / 5
            deviations[at] = apart[apart > 0].mean() / 3 if is_rare else apart.mean()
    fills, reach = np.tile(centres, len(_CLIPS)), np.outer(_CLIPS, deviations).ravel()
    sources = np.tile(columns, len(_CLIPS))
    return QuantileNetwork(usual.shape[1], sources, fills, fills - reach, fills + reach, ())


def _descend(
    x: Array, y: Array, weights: Array, batches: Array, plan: Schedule, random: np.random.Generator
) -> list[Layer]:
    """Minimise the pinball loss by AdamW. A layer's last row is its biases."""
    widths = (x.shape[1], *plan.hidden, len(LEVELS) * y.shape[1])
    shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(widths)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    values, gradient, momentum, variance = np.zeros((4, ends[-1]), np.float32)
    layers, gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (values, gradient)
    )
    for layer in layers:
        layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    levels = np.tile(LEVELS, y.shape[1]).astype(np.float32)
    layers[-1][:-1] *= 0.1
    layers[-1][-1] = levels - 0.5

    for step, batch in enumerate(batches, 1):
        seen = [x[batch]]
        for layer in layers[:-1]:
            seen.append(np.maximum(seen[-1] @ layer[:-1] + layer[-1], 0))
        excess = seen[-1] @ layers[-1][:-1] + layers[-1][-1] - y[batch].repeat(len(LEVELS), 1)
        slope = (excess * _SHARPNESS + 0.5).clip(0, 1) - levels
        slope *= weights[batch].repeat(len(LEVELS), 1)
        for at in reversed(range(len(layers))):
            gradients[at][:-1], gradients[at][-1] = seen[at].T @ slope, slope.sum(axis=0)
            if at:
                slope = (slope @ layers[at][:-1].T) * (seen[at] > 0)
        momentum += 0.1 * (gradient - momentum)
        variance += 0.01 * (gradient * gradient - variance)
        rate = _LEARNING_RATE * min(step / _WARM_UP_STEPS, 1) * (1 - step / len(batches))
        move = momentum / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
        values -= rate * (move + plan.weight_decay * values)
    # The weights of a unit that has died decay toward numbers so small that they slow a processor.
    values[np.abs(values) < 1e-6] = 0.0
    return [(layer[:-1].astype(np.float64), layer[-1].astype(np.float64)) for layer in layers]
