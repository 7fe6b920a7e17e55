"""Finds the float32 input at which a column that the library sees passes a limit."""

from collections.abc import Callable

import numpy as np

from tocsin_firmware import floats
from tocsin_firmware.floats import TOP, Array
from tocsin_firmware.importers.folding.view import View

NONE = -TOP - 1


def last_at_most(
    view: View, columns: Array, limits: Array, convert: Callable[[Array], Array]
) -> Array:
    """For each pair, the position of the largest input that the column shows as at most the
    limit, or `NONE`. It searches with the real transformers, so it is exact however they round."""
    scale, shift, blank = (
        np.array([getattr(column, name) for column in view.columns])[columns]
        for name in ("scale", "shift", "blank")
    )
    least = np.array([c.function.least if c.function else -np.inf for c in view.columns])[columns]
    with np.errstate(all="ignore"):
        guess = floats.position((limits - shift) / scale)
    low, high = np.full(len(columns), NONE), np.full(len(columns), TOP + 1)
    reach = np.zeros(len(columns), np.int64)
    while len(pending := np.flatnonzero(high - low > 1)):
        below, above = low[pending], high[pending]
        # Stride away from the guess, which is most often right, until the answer is bracketed.
        trial = np.where(above > TOP, below + reach[pending], above - reach[pending])
        trial = np.where(reach[pending] == 0, guess[pending], trial)
        trial = np.where((below > NONE) & (above <= TOP), (below + above) // 2, trial)
        trial = np.clip(trial, below + 1, above - 1)
        inputs = np.maximum(floats.at_position(trial), floats.to_float32(least[pending]))
        inputs = np.where(inputs == blank[pending], floats.before(inputs), inputs)
        passes = convert(view.values(columns[pending], inputs)) <= limits[pending]
        low[pending], high[pending] = np.where(passes, trial, below), np.where(passes, above, trial)
        reach[pending] = np.clip(reach[pending] * 16, 1, 2 * TOP)
    return low
