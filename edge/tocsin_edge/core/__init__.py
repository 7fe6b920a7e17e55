"""From readings to alarm changes. Nothing here does I/O: each call is given values and a time."""

from collections.abc import Callable, Sequence

Predict = Callable[[Sequence[float]], Sequence[float]]  # a model: from its inputs to its outputs
