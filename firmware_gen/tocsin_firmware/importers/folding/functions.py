"""The rising functions of one input that may stand in front of an estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from tocsin_firmware import floats
from tocsin_firmware.importers.parts import linear
from tocsin_firmware.ir import Apply, Stages


@dataclass(frozen=True)
class Function:
    least: float  # any input below this gives NaN
    inverse: Callable[[Any], Any]
    stages: Callable[[int], Stages]  # for so many inputs

    @property
    def undefined(self) -> tuple[float, float]:
        return -inf, float(floats.before(self.least))


FUNCTIONS: dict[Any, Function] = {
    np.log: Function(0.0, np.exp, lambda _: (Apply.LOG,)),
    np.log1p: Function(-1.0, np.expm1, lambda width: (linear(np.eye(width), 1.0), Apply.LOG)),
    np.sqrt: Function(
        0.0,
        lambda root: np.square(np.maximum(root, 0)),
        lambda width: (Apply.LOG, linear(np.eye(width) / 2), Apply.EXP),
    ),
}
