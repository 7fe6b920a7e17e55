"""What an importer returns, and the small stages that many of them share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin_firmware.errors import CompileError
from tocsin_firmware.ir import Apply, Linear, Parallel, Stages


@dataclass(frozen=True)
class Imported:
    scores: Stages
    link: Stages = ()  # from the scores to probabilities or the prediction
    own_decision: Stages | None = None  # what `decision_function` gives, if not the scores

    @property
    def decision(self) -> Stages:
        return self.own_decision or self.scores

    @property
    def stages(self) -> Stages:
        return self.scores + self.link


def linear(weights: Any, bias: Any = 0.0) -> Linear:
    matrix = np.array(weights, np.float64, ndmin=2)
    return Linear(matrix, np.broadcast_to(bias, matrix.shape[1]).astype(np.float64))


def side_by_side(branches: Sequence[Stages]) -> Stages:
    return branches[0] if len(branches) == 1 else (Parallel(tuple(branches)),)


BOTH_CLASSES = linear([[-1.0, 1.0]], [1.0, 0.0])


def logit_link(scores: int, steepness: float = 1.0) -> Stages:
    if scores > 1:
        return (Apply.SOFTMAX,)
    scaling = () if steepness == 1.0 else (linear(steepness),)
    return (*scaling, Apply.SIGMOID, BOTH_CLASSES)


def kind_of(estimator: Any) -> str:
    """Return a name such as "sklearn.Ridge". A subclass, which may do anything, has another."""
    kind = type(estimator)
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def unsupported(estimator: Any, setting: str) -> CompileError:
    return CompileError(f"{type(estimator).__name__} with {setting} is not supported")
