"""Tocsin's PyTorch classifiers. Layers are read by name, so PyTorch is never imported here.

Such a classifier holds a `Sequential` in `module_`, from its inputs to one score for each class.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.sums import weighted_sum
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, kind_of, linear, unsupported
from tocsin_firmware.ir import Apply, Linear, Stage


def _array(tensor: Any) -> Array:
    return np.asarray(tensor.detach().numpy(), np.float64)


def _dense(layer: Any) -> Linear:
    return linear(_array(layer.weight).T, _array(layer.bias))


def _per_input(layer: Any) -> Linear:
    """Import a small layer for each input. Its weights are (inputs, units in, units out)."""
    return linear(block_diag(*_array(layer.weight)), _array(layer.bias).ravel())


def _batch_norm(layer: Any) -> Linear:
    scale = _array(layer.weight) / np.sqrt(_array(layer.running_var) + layer.eps)
    return linear(np.diag(scale), _array(layer.bias) - _array(layer.running_mean) * scale)


_LAYERS: dict[str, Callable[[Any], Stage | None]] = {
    "torch.Linear": _dense,
    "torch.BatchNorm1d": _batch_norm,
    "torch.ReLU": lambda _: Apply.RELU,
    "torch.Dropout": lambda _: None,
    "tocsin.PerInput": _per_input,
}


def network(model: Any, view: View) -> Imported:
    stages: list[Stage] = []
    for layer in model.module_:
        if kind_of(layer) not in _LAYERS:
            raise unsupported(model, f"a {type(layer).__name__} layer")
        stage = _LAYERS[kind_of(layer)](layer)
        if isinstance(stage, Linear) and stages and isinstance(last := stages[-1], Linear):
            bias = last.bias @ stage.weights + stage.bias
            stages[-1] = linear(last.weights @ stage.weights, bias)
        elif stage is not None:
            stages.append(stage)
    first, *rest = stages
    assert isinstance(first, Linear)
    return Imported((*weighted_sum(view, first.weights, first.bias), *rest), (Apply.SOFTMAX,))
