"""The model's inputs, and what its answers mean.

These functions are plain arithmetic and comparisons. The gateway calls them with the floats of one
frame, and the host with arrays of many.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

POWERS = tuple(
    f"{band}.{direction}_{span}"
    for band in ("slow", "low", "middle", "upper", "high")
    for direction in ("vertical", "horizontal")
    for span in ("short", "medium", "long")
)
_SIGNS = ("power", "tilt", "continuity", "crest", "rise", "steady_frames")
LEVELS = (*POWERS, *(f"screen.{name}" for name in _SIGNS))  # attributes of a `Motion`
_BUILD_UP = {  # the upper bands over the longest span, which show how long it has been shaking
    f"{direction}_so_far": [
        POWERS.index(f"{band}.{direction}_long") for band in ("middle", "upper", "high")
    ]
    for direction in ("vertical", "horizontal")
}
FEATURES = (*LEVELS, *(f"{name}_share" for name in POWERS), *_BUILD_UP)
# The peak is forecast from powers. Its cause is told from shapes, which hide a sensor's floor.
FOR_PEAK = (*(name for name in POWERS if not name.endswith("long")), *_BUILD_UP)
FOR_CAUSE = tuple(name for name in FEATURES if name not in (*POWERS, *_BUILD_UP))
OUTPUTS = 2  # the log of the peak that is coming, and the chance that this is an earthquake

levels_of = attrgetter(*LEVELS)


def features(levels: Sequence[Any]) -> list[Any]:
    """Return the `FEATURES` of a triggered frame, from its `LEVELS`."""
    total = levels[len(POWERS)]
    shares = [power / total for power in levels[: len(POWERS)]]
    return [
        *levels,
        *shares,
        *(levels[a] + levels[b] + levels[c] for a, b, c in _BUILD_UP.values()),
    ]


@dataclass(frozen=True)
class Thresholds:
    """When the alarm sounds."""

    limit: float  # in gal, on any axis
    expected: float = math.inf  # the model warns when it expects this many gal,
    confidence: float = 1.0  # and is this sure of an earthquake

    def is_reached(self, shaking: Any) -> Any:
        return shaking >= self.limit

    def is_coming(self, log_peak: Any, chance: Any) -> Any:
        return (log_peak >= math.log(self.expected)) & (chance >= self.confidence)
