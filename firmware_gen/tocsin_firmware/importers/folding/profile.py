"""Where the sample's rows go in a forest. This guides layout, and can never change an answer."""

from collections import Counter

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
    place = np.searchsorted(columns, forest.feature)
    stride = max((int(c.max(initial=0)) for c in library.categories), default=0) + 2
    listed = np.concatenate([[], *(at * stride + c for at, c in enumerate(library.categories))])
    leaves = np.tile(forest.roots, len(values))
    walking = np.arange(len(leaves))
    while len(walking := walking[forest.feature[leaves[walking]] >= 0]):
        nodes = leaves[walking]
        value = values[walking // len(forest.roots), place[nodes]]
        left = value <= forest.threshold[nodes]
        if library.categories:
            code = forest.member[nodes] * stride + np.clip(np.trunc(value), -1, stride - 1)
            left = np.where(forest.member[nodes] < 0, left, np.isin(code, listed))
        left = np.where(np.isnan(value), forest.nan_left[nodes], left)
        leaves[walking] = np.where(left, forest.left[nodes], forest.right[nodes])
    return leaves.reshape(len(values), -1)


def visits(forest: Forest, leaves: Array) -> Array:
    counts = np.bincount(leaves.ravel(), minlength=len(forest.feature))
    for nodes, _ in reversed(list(forest.levels())):
        splits = nodes[forest.feature[nodes] >= 0]
        counts[splits] = counts[forest.left[splits]] + counts[forest.right[splits]]
    return counts


def usual_boxes(forest: Forest, leaves: Array, rows: int) -> tuple[Box, ...]:
    """A calm river sends row after row to the very same leaves."""
    if forest.sets:
        return ()
    boxes = []
    for reached, count in Counter(map(bytes, leaves)).most_common(_MAX_BOXES):
        if count > 1 and count >= _MIN_SHARE * rows:
            on_path = visits(forest, np.frombuffer(reached, leaves.dtype)) > 0
            splits = np.flatnonzero(on_path & (forest.feature >= 0))
            left, right = (
                splits[on_path[forest.left[splits]]],
                splits[on_path[forest.right[splits]]],
            )
            low, high = np.repeat(
                floats.to_float32([[-np.inf], [np.inf]]), forest.feature.max() + 1, axis=1
            )
            np.minimum.at(high, forest.feature[left], forest.threshold[left])
            np.maximum.at(low, forest.feature[right], floats.after(forest.threshold[right]))
            inputs = np.unique(forest.feature[splits])
            # No number lies above infinity: only NaN goes that way, and a box holds none.
            if len(inputs) and (low <= high).all() and (low < np.inf).all():
                boxes.append(Box(inputs, low[inputs], high[inputs], count / rows))
    return tuple(boxes)
