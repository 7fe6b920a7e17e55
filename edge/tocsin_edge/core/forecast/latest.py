"""A model's latest answer, as its probabilities and as a forecast."""

from collections.abc import Sequence
from math import nan

from tocsin_edge.core.forecast.learning import Learner
from tocsin_edge.core.forecast.outlook import Outlook, outlook
from tocsin_edge.core.portable.spec import ModelSpec


class LatestAnswer:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self.learner = Learner(spec) if spec.forecast and spec.forecast.experience else None
        self.row: Sequence[float] = ()
        self.output: Sequence[float] = [nan] * spec.output_width  # after any learner's correction
        self.probabilities: Sequence[float] = [nan] * len(spec.classes)
        self._own_output: Sequence[float] = self.output

    def take(
        self, now: float, row: Sequence[float], output: Sequence[float] | None
    ) -> Sequence[float]:
        """Return the probabilities. No output means that the row is the same as the last."""
        if output is not None:
            self.row, self._own_output = row, output
            self.output = self.learner.correct(output) if self.learner else output
            self.probabilities = self._spec.probabilities(row, self.output)
        if self.learner:
            self.learner.observe(now, row, self._own_output, self.output)
        return self.probabilities

    def outlook(self) -> Outlook | None:
        return outlook(self._spec, self.row, self.output)
