"""Compares compiled code with the answers that the training library gave."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array
from tocsin_firmware.ir import TOLERANCE, Model

_SENSITIVE = (
    "\nIf the model turns on digits that float32 lacks, as with epoch seconds or a steep isotonic "
    "curve, fit it on inputs rounded to float32, or calibrate with a sigmoid."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Rows, and the training library's answers to them."""

    rows: Array  # float32; the user's own come first
    answers: Array  # NaN where the library rejects the row
    given: int
    tolerance: float
    labels_only: bool  # the library gives no probabilities, so only the winner is known

    @classmethod
    def of(cls, rows: Array, answers: Array, given: int, model: Model, labels: bool) -> "Evidence":
        largest = np.abs(answers[np.isfinite(answers)]).max(initial=0.0)
        return cls(rows, answers, given, TOLERANCE * (1.0 if model.classes else largest), labels)

    @property
    def finest_tolerance(self) -> float:
        """The tolerance of the smallest output by itself, which a larger one must not drown."""
        largest = np.abs(np.where(np.isfinite(self.answers), self.answers, 0.0)).max(axis=0)
        return float(TOLERANCE * largest[largest > 0].min(initial=largest.max()))

    def thinned(self, most: int) -> "Evidence":
        """Return at most so many rows: a quarter of them the user's, and the rest at random."""
        if len(self.rows) <= most:
            return self
        given, made = min(self.given, most // 4), len(self.rows) - self.given
        random = np.random.default_rng(0)
        others = self.given + random.choice(made, min(made, most - given), replace=False)
        kept = np.concatenate([np.linspace(0, self.given - 1, given).astype(int), others])
        return replace(self, rows=self.rows[kept], answers=self.answers[kept], given=given)


def verify(
    target: str, predict: Callable[[Array], Array], model: Model, evidence: Evidence
) -> None:
    got, wanted = np.asarray(predict(evidence.rows), np.float64), evidence.answers
    if evidence.labels_only:
        got = np.where(np.isnan(got), got, np.eye(got.shape[1])[got.argmax(axis=1)])
    with np.errstate(invalid="ignore"):
        agrees = (np.abs(got - wanted) <= evidence.tolerance) | (got == wanted)
    wrong = np.flatnonzero(~(agrees | (np.isnan(got) & np.isnan(wanted))).all(axis=1))
    if not len(wrong):
        return
    first = wrong[0]
    origin = "of the sample" if first < evidence.given else "made to verify it"
    inputs = zip(model.features[:8], evidence.rows[first], strict=False)
    shown = ", ".join(f"{name}={value!s}" for name, value in inputs)
    if len(model.features) > 8:
        shown += ", ..."
    raise CompileError(
        f"the compiled {target} differs from the library on {len(wrong)} of {len(got)} rows: it "
        f"gives {_brief(got[first])} for {_brief(wanted[first])} on a row {origin} ({shown})"
        + (_SENSITIVE if first < evidence.given else "")
    )


def _brief(values: Array) -> str:
    return "[" + ", ".join(f"{value:.7g}" for value in values[:6]) + "]"
