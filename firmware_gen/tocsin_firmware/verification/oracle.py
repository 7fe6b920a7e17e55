"""The training library's own answers, which are the only standard of right."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tocsin_firmware.floats import Array
from tocsin_firmware.importers import lightgbm, xgboost
from tocsin_firmware.importers.sklearn.transformers import kind_of
from tocsin_firmware.ir import Label

_BOOSTERS = {"xgboost.Booster": xgboost, "lightgbm.Booster": lightgbm}


class Oracle:
    def __init__(self, fitted: Any) -> None:
        self._fitted = fitted
        self._library = library = _BOOSTERS.get(kind_of(fitted))
        if library:
            classes = library.booster_classes(fitted)
            self.names, self.width = library.booster_names(fitted), library.booster_width(fitted)
        else:
            classes = getattr(fitted, "classes_", None)
            self.names = getattr(fitted, "feature_names_in_", None)
            self.width = getattr(fitted, "n_features_in_", None)
            if self.names is not None and self.names[0] == "Column_0":  # LightGBM's word for none
                self.names = None
        self.classes: tuple[Label, ...] | None = None
        if classes is not None:
            self.classes = tuple(c.item() if isinstance(c, np.generic) else c for c in classes)
        self.labels_only = bool(self.classes) and not (library or hasattr(fitted, "predict_proba"))

    def categories(self) -> Mapping[int, Sequence[Any]]:
        """Those that a booster learned from a data frame, by column."""
        return self._library.booster_recoding(self._fitted).trained if self._library else {}

    def answer(self, table: Any) -> Array:
        """One row of outputs for each row. Raises whatever the library raises."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            if self._library:
                found = self._library.booster_answer(self._fitted, table)
            elif self.labels_only:
                found = self._fitted.predict(table)[:, None] == self._fitted.classes_
            else:
                found = getattr(self._fitted, "predict_proba" if self.classes else "predict")(table)
        found = np.asarray(found, np.float64).reshape(len(table), -1)
        is_binary = self.classes is not None and len(self.classes) == 2
        return np.hstack([1 - found, found]) if is_binary and found.shape[1] == 1 else found
