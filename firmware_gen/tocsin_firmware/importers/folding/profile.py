"""Where the sample's rows go in a forest. This guides layout, and can never change an answer."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tocsin_firmware import floats
from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.library_forest import LibraryForest
from tocsin_firmware.ir import Box, Forest

MIN_ROWS = 200
_MAX_STEPS = 300_000  # rows times trees
_MAX_BOXES = 6
_MIN_SHARE = 0.02


def rows_to_walk(forest: Forest) -> int:
    return int(np.clip(_MAX_STEPS // len(forest.roots), 256, 4096))


def leaves_reached(library: LibraryForest, values: Array, columns: list[int]) -> Array:
    """For each row of `values`, which holds those columns, its leaf in each tree."""
    forest = library.forest
    place = np.where(forest.feature < 0, -1, np.searchsorted(columns, forest.feature))
    stride = max((int(c.max(initial=0)) for c in library.categories), default=0) + 2
    listed = np.concatenate([[], *(at * stride + c for at, c in enumerate(library.categories))])

    def in_set(members: Array, value: Array) -> Array:
        return np.isin(members * stride + np.clip(np.trunc(value), -1, stride - 1), listed)

    walked = replace(forest, feature=place)
    return walked.leaves_reached(values, forest.roots, in_set if library.categories else None)


def visits(forest: Forest, leaves: Array) -> Array:
    counts = np.bincount(leaves.ravel(), minlength=len(forest.feature))
    for splits in reversed(forest.splits_by_level()):
        counts[splits] = counts[forest.left[splits]] + counts[forest.right[splits]]
    return counts


def usual_boxes(forest: Forest, leaves: Array, rows: int) -> tuple[Box, ...]:
    """Return the regions where many rows reach the very same leaves, as a calm river's do."""
    if forest.sets:
        return ()
    boxes = []
    for reached, count in Counter(map(bytes, leaves)).most_common(_MAX_BOXES):
        if count > 1 and count >= _MIN_SHARE * rows:
            on_path = visits(forest, np.frombuffer(reached, leaves.dtype)) > 0
            splits = np.flatnonzero(on_path & (forest.feature >= 0))
            left = splits[on_path[forest.left[splits]]]
            right = splits[on_path[forest.right[splits]]]
            low, high = np.tile(floats.to_float32([[-np.inf], [np.inf]]), forest.feature.max() + 1)
            np.minimum.at(high, forest.feature[left], forest.threshold[left])
            np.maximum.at(low, forest.feature[right], floats.after(forest.threshold[right]))
            inputs = np.unique(forest.feature[splits])
            # No number lies above infinity: only NaN goes that way, and a box holds none.
            if len(inputs) and (low <= high).all() and (low < np.inf).all():
                boxes.append(Box(inputs, low[inputs], high[inputs], count / rows))
    return tuple(boxes)
