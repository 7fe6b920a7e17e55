"""What an importer returns, and the small stages that many of them share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin_firmware.errors import CompileError
from tocsin_firmware.ir import Apply, Linear, Parallel, Pick, Select, Stages, Threshold

_TIE_BREAK = 2e-6  # a fifth of the tolerance, and far more than float32 loses


@dataclass(frozen=True)
class Imported:
    """An estimator, as stages from the model's inputs."""

    scores: Stages
    link: Stages = ()  # from the scores to probabilities or the prediction
    own_decision: Stages | None = None  # what `decision_function` gives, if not the scores
    threshold: Threshold | None = None

    @property
    def decision(self) -> Stages:
        return self.own_decision or self.scores

    @property
    def stages(self) -> Stages:
        return self.scores + self.link

    @property
    def winner(self) -> Stages:
        """The stages that give 1 for the class that `predict` gives, and 0 for the others."""
        if self.threshold is None:
            return (*self.stages, Apply.WINNER)
        index, probability = self.threshold.index, self.threshold.probability
        return (*self.stages, only([index]), *at_least(probability, index))


def linear(weights: Any, bias: Any = 0.0) -> Linear:
    matrix = np.array(weights, np.float64, ndmin=2)
    return Linear(matrix, np.broadcast_to(bias, matrix.shape[1]).astype(np.float64))


def side_by_side(branches: Sequence[Stages]) -> Stages:
    return branches[0] if len(branches) == 1 else (Parallel(tuple(branches)),)


def only(sources: Iterable[int]) -> Select:
    return Select(tuple(Pick(int(source)) for source in sources))


def at_least(limit: float, index: int) -> Stages:
    """Return stages that give one of two classes from a score: that at `index` from `limit` up."""
    return linear([[1.0, 0.0]], [0.0, limit]), Apply.WINNER, only([index, 1 - index])


def ties_broken(link: Stages, classes: int) -> Stages:
    """Return the link, tilted so that the highest score still wins where probabilities tie."""
    mixed = linear(np.kron([[1 - _TIE_BREAK], [_TIE_BREAK]], np.eye(classes)))
    return Parallel((link, (Apply.WINNER,))), mixed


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
