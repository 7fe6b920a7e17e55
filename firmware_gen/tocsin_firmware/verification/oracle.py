"""The training library's own answers, which are the only standard of right."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array
from tocsin_firmware.importers import lightgbm, xgboost
from tocsin_firmware.importers.folding.sample import default_names
from tocsin_firmware.importers.parts import kind_of
from tocsin_firmware.ir import Label

_SYNTHETIC_ROWS = 64
_BOOSTERS = {"xgboost.Booster": xgboost, "lightgbm.Booster": lightgbm}


class Oracle:
    """A fitted model of any library, behind one interface."""

    def __init__(self, fitted: Any) -> None:
        self._fitted = fitted
        self._library = library = _BOOSTERS.get(kind_of(fitted))
        if library:
            classes, self.names, self.width = library.booster_signature(fitted)
        else:
            classes = getattr(fitted, "classes_", None)
            self.names = getattr(fitted, "feature_names_in_", None)
            self.width = getattr(fitted, "n_features_in_", None)
        self._finds_outliers = classes is None and hasattr(fitted, "score_samples")
        if self._finds_outliers:
            classes = (-1, 1)
        if self.names is not None and self.names[0] == "Column_0":  # LightGBM's word for none
            self.names = None
        self.classes: tuple[Label, ...] | None = None
        if classes is not None:
            self.classes = tuple(c.item() if isinstance(c, np.generic) else c for c in classes)
        has_probabilities = library or self._finds_outliers or hasattr(fitted, "predict_proba")
        self.labels_only = bool(self.classes) and not has_probabilities

    def categories(self) -> Mapping[int, Sequence[Any]]:
        """Return the categories that a booster learned from a data frame, by column."""
        return self._library.booster_recoding(self._fitted).trained if self._library else {}

    def predicts(self, index: int, table: Any) -> Array:
        """Return whether each row's label is the class at `index`."""
        return np.asarray(self._fitted.predict(table) == (self.classes or ())[index])

    def answer(self, table: Any) -> Array:
        """Return a row of outputs for each row. Raises whatever the library raises."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            if self._library:
                found = self._library.booster_answer(self._fitted, table)
            elif self._finds_outliers:
                found = 1 + self._fitted.score_samples(table)
            elif self.labels_only:
                found = self._fitted.predict(table)[:, None] == self._fitted.classes_
            else:
                found = getattr(self._fitted, "predict_proba" if self.classes else "predict")(table)
        found = np.asarray(found, np.float64).reshape(table.shape[0], -1)
        is_binary = self.classes is not None and len(self.classes) == 2
        return np.hstack([1 - found, found]) if is_binary and found.shape[1] == 1 else found


def synthetic_sample(oracle: Oracle) -> Any:
    """Make up a sample of doubles, as most records are, for a model that comes with none."""
    if oracle.width is None:
        raise CompileError("the model does not say what its inputs are; give a sample of its rows")
    random = np.random.default_rng(0)
    matrix = random.normal(size=(_SYNTHETIC_ROWS, oracle.width)).round(1)
    trained = oracle.categories()
    if oracle.names is None and not trained:
        return matrix
    names = default_names(oracle.width) if oracle.names is None else oracle.names
    columns = list(matrix.T)
    for at, known in trained.items():
        columns[at] = [known[row % len(known)] for row in range(_SYNTHETIC_ROWS)]
    return pl.DataFrame(dict(zip(map(str, names), columns, strict=True)))
