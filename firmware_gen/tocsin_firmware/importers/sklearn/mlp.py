"""scikit-learn's multi-layer perceptrons."""

from typing import Any

from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, linear, logit_link, unsupported
from tocsin_firmware.importers.sklearn.linear import weighted_sum
from tocsin_firmware.ir import Apply, Stages

_ACTIVATIONS: dict[str, Stages] = {
    "identity": (),
    "logistic": (Apply.SIGMOID,),
    "tanh": (Apply.TANH,),
    "relu": (Apply.RELU,),
    "exp": (Apply.EXP,),
}


def perceptron(model: Any, view: View) -> Imported:
    if model.n_outputs_ > 1 and model.out_activation_ != "softmax":
        raise unsupported(model, "several targets")
    stages = weighted_sum(view, model.coefs_[0], model.intercepts_[0])
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        stages += (*_ACTIVATIONS[model.activation], linear(weights, bias))
    if hasattr(model, "classes_"):
        return Imported(stages, logit_link(model.n_outputs_))
    return Imported(stages, _ACTIVATIONS[model.out_activation_])
