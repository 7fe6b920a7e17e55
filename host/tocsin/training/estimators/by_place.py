"""A classifier that answers with one model in the places that it knows, and another elsewhere.

A model that has learned how hard each village shook leans on that. In a place with no grades it
takes the shaking for average with confidence, and calls nothing destroyed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin_firmware.floats import Array
from tocsin_firmware.ir import Lookup, look_up


@dataclass(frozen=True, eq=False)
class ByPlace:
    """A row's place is known if its `votes` add up to one or more. Both models are fitted."""

    known: Any
    elsewhere: Any
    votes: Sequence[Lookup]

    @property
    def classes_(self) -> Array:
        return np.asarray(self.known.classes_)

    @property
    def n_features_in_(self) -> int:
        return int(self.known.n_features_in_)

    def predict_proba(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            total = sum(look_up(v, rows[:, v.source].astype(np.float32))[:, 0] for v in self.votes)
        is_known, found = np.asarray(total) >= 1, np.zeros((len(rows), len(self.classes_)))
        for model, own in ((self.known, is_known), (self.elsewhere, ~is_known)):
            if own.any():
                found[own] = model.predict_proba(rows[own])
        return found

    def predict(self, rows: Array) -> Array:
        return np.asarray(self.classes_[self.predict_proba(rows).argmax(axis=1)])
