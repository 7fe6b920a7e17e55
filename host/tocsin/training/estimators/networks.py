"""The damage paper's two networks. Only this module imports PyTorch."""

import threading
from copy import deepcopy
from dataclasses import dataclass
from math import inf
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor, nn

from tocsin_firmware.floats import Array

_BATCH = 256
_ROWS_AT_ONCE = 8192
_CHARTED_ROWS = 2000
_CHECKED_SHARE = 0.1
_ONE_AT_A_TIME = threading.Lock()  # dropout draws on one generator for the whole process


class PerInput(nn.Module):  # type: ignore[misc]
    """A layer of its own for each input, which sees no other input's units."""

    def __init__(self, inputs: int, before: int, after: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, before, after) * (2 / before) ** 0.5)
        self.bias = nn.Parameter(torch.rand(inputs, 1, after) - 0.5)

    def forward(self, rows: Tensor) -> Tensor:
        by_input = rows.reshape(len(rows), len(self.weight), -1).transpose(0, 1)
        return torch.baddbmm(self.bias, by_input, self.weight).transpose(0, 1).flatten(1)


class _Network(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Adam on cross-entropy. `history_` holds each epoch's accuracy on rows that it learns from,
    and on a tenth that it does not."""

    learning_rate: float
    l2: float
    epochs: int
    random_state: int
    _patience: float = inf  # epochs with no better loss on that tenth, before it stops
    _decay = (1, 1.0)  # after so many epochs, the learning rate is multiplied by this

    def _layers(self, inputs: int, classes: int) -> list[nn.Module]:
        raise NotImplementedError

    def fit(self, rows: Array, labels: Array) -> Self:
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.n_features_in_ = rows.shape[1]
        self.history_: list[tuple[float, float]] = []
        with _ONE_AT_A_TIME, torch.random.fork_rng(devices=[]):
            torch.set_num_threads(1)
            torch.manual_seed(self.random_state)
            module = nn.Sequential(*self._layers(rows.shape[1], len(self.classes_)))
            self._train(module, torch.tensor(rows, dtype=torch.float32), torch.tensor(codes))
        # It answers in doubles, as compiled code does, so that the two can be held to 1e-5.
        self.module_ = module.double().eval()
        return self

    def _train(self, module: nn.Module, x: Tensor, y: Tensor) -> None:
        adam = torch.optim.Adam(
            module.parameters(), self.learning_rate, weight_decay=self.l2, fused=True
        )
        schedule = torch.optim.lr_scheduler.StepLR(adam, *self._decay)
        order, aside = torch.randperm(len(x)), max(round(_CHECKED_SHARE * len(x)), 1)
        checked, learned = order[:aside], order[aside:]
        best: tuple[float, int, Any] = (inf, 0, None)
        for epoch in range(self.epochs):
            module.train()
            # Even batches: batch normalisation cannot take a last one of a single row.
            for batch in learned[torch.randperm(len(learned))].tensor_split(
                -(-len(learned) // _BATCH)
            ):
                adam.zero_grad()
                torch.autograd.backward(nn.functional.cross_entropy(module(x[batch]), y[batch]))
                adam.step()
            schedule.step()
            module.eval()
            _, on_learned = _loss_and_accuracy(module, x, y, learned[:_CHARTED_ROWS])
            loss, on_checked = _loss_and_accuracy(module, x, y, checked)
            self.history_.append((on_learned, on_checked))
            if loss < best[0] or best[2] is None or self._patience == inf:
                best = (loss, epoch, deepcopy(module.state_dict()))
            elif epoch - best[1] >= self._patience:
                break
        module.load_state_dict(best[2])

    def predict_proba(self, rows: Array) -> Array:
        rows = np.asarray(rows, np.float64)
        if not np.isfinite(rows).all():
            raise ValueError("a network takes only finite numbers")
        with torch.no_grad():
            parts = [self.module_(part) for part in torch.tensor(rows).split(_ROWS_AT_ONCE)]
        return np.asarray(torch.cat(parts).softmax(dim=1).numpy())

    def predict(self, rows: Array) -> Array:
        return np.asarray(self.classes_[self.predict_proba(rows).argmax(axis=1)])


def _loss_and_accuracy(
    module: nn.Module, x: Tensor, y: Tensor, rows: Tensor
) -> tuple[float, float]:
    with torch.no_grad():
        scores = module(x[rows])
    right = (scores.argmax(dim=1) == y[rows]).double().mean()
    return float(nn.functional.cross_entropy(scores, y[rows])), float(right)


@dataclass(eq=False, repr=False)
class FeedForward(_Network):
    """A dense network, with the paper's settings as its defaults."""

    units: tuple[int, ...] = (128, 192)
    dropout: float = 0.1033
    learning_rate: float = 3.885e-4
    l2: float = 4.918e-3
    epochs: int = 200
    random_state: int = 0

    def _layers(self, inputs: int, classes: int) -> list[nn.Module]:
        layers: list[nn.Module] = []
        for before, after in zip((inputs, *self.units), self.units, strict=False):
            layers += [nn.Linear(before, after), nn.ReLU(), nn.Dropout(self.dropout)]
        return [*layers, nn.Linear(self.units[-1], classes)]


@dataclass(eq=False, repr=False)
class KolmogorovArnold(_Network):
    """Three layers of ReLUs bend each input by itself, and a dense network joins the results. The
    paper gives `units` and `learning_rate`, and no other number."""

    _patience = 10
    _decay = (10, 0.5)

    units: tuple[int, ...] = (128, 64, 32, 16)
    units_an_input: int = 8
    dropout: float = 0.1
    learning_rate: float = 0.01
    l2: float = 1e-4
    epochs: int = 100
    random_state: int = 0

    def _layers(self, inputs: int, classes: int) -> list[nn.Module]:
        width = self.units_an_input
        layers: list[nn.Module] = []
        for before in (1, width, width):
            layers += [PerInput(inputs, before, width), nn.ReLU()]
        for before, after in zip((inputs * width, *self.units), self.units, strict=False):
            layers += [nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU()]
            layers.append(nn.Dropout(self.dropout))
        return [*layers, nn.Linear(self.units[-1], classes)]
