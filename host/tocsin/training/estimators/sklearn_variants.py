"""Two of scikit-learn's estimators, fitted in another way. Once fitted they act as their parents
do, and compile as those."""

from typing import Any, Self

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler

from tocsin_firmware.floats import Array

_TAIL_PERCENT = 0.7
_RATES = (1.0, 0.5, 0.2, 0.05)


class TrimmedScaler(MinMaxScaler):  # type: ignore[misc]
    """Its range leaves out the far tails, so that an age of 995 does not squash all the others."""

    def fit(self, rows: Array, labels: Any = None) -> Self:
        some = rows[:: -(-len(rows) // 50_000)]
        bounds = np.percentile(some, [_TAIL_PERCENT, 100 - _TAIL_PERCENT], axis=0)
        whole = [rows.min(axis=0), rows.max(axis=0)]
        super().fit(np.where(bounds[0] < bounds[1], bounds, whole))
        return self


class AnnealedPerceptron(MLPClassifier):  # type: ignore[misc]
    """Runs `max_iter` epochs at each of several falling learning rates."""

    def fit(self, rows: Array, labels: Array) -> Self:
        given, rows = self.get_params(), rows.astype(np.float32)
        for at, share in enumerate(_RATES):
            self.set_params(
                learning_rate_init=share * given["learning_rate_init"],
                batch_size=min(given["batch_size"], len(rows)),
                warm_start=at > 0,
            )
            super().fit(rows, labels)
        self.set_params(**given)
        return self
