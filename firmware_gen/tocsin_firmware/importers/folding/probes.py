"""Rows built to find a compiler's mistakes."""

from math import nan

import numpy as np

from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.sample import Sample
from tocsin_firmware.ir import Forest


def through_splits(
    forest: Forest, sources: Array, sides: Array, sample: Sample, most: int
) -> Array:
    """Rows that reach each split and sit on its threshold, just past it, and on NaN.

    A child's row is its parent's with one input moved to the edge of the split, so every leaf is
    reached too. If that makes more than `most` rows, each level gives an even share of its splits.
    """
    random = np.random.default_rng(0)
    starts = sample.encode(len(forest.roots))
    starts = starts[np.arange(len(forest.roots)) % len(starts)]
    levels = forest.splits_by_level()
    splits = np.concatenate(levels)
    if 3 * len(splits) > most:
        splits = random.choice(splits, most // 3, replace=False)
    parent = np.full(len(forest.feature), -1)
    side = np.zeros(len(forest.feature), int)
    for nodes in levels:
        parent[forest.left[nodes]] = parent[forest.right[nodes]] = nodes
        side[forest.right[nodes]] = 1
    # Climb from each split to its root. The deepest test of an input is the tightest, so it wins.
    rows = np.empty((len(splits), starts.shape[1]), np.float32)
    fixed = np.zeros(rows.shape, bool)
    at, nodes = np.arange(len(splits)), splits.copy()
    while len(at := at[parent[nodes[at]] >= 0]):
        above = parent[nodes[at]]
        free = ~fixed[at, sources[above]]
        rows[at[free], sources[above][free]] = sides[above, side[nodes[at]]][free]
        fixed[at, sources[above]] = True
        nodes[at] = above
    rows = np.where(fixed, rows, starts[np.searchsorted(forest.roots, nodes)]).repeat(3, axis=0)
    moved = np.column_stack([sides[splits], np.full(len(splits), nan, np.float32)])
    rows[np.arange(len(rows)), sources[splits].repeat(3)] = moved.ravel()
    return np.asarray(rows)


def with_gaps(sample: Sample, most: int) -> Array:
    """Sample rows with each input NaN in turn, then with NaN and zeros strewn at random."""
    random, width = np.random.default_rng(0), len(sample.names)
    singles = min(width, most // 2)
    rows = np.resize(sample.encode(most), (singles + min(most // 2, 64), width))
    rows[np.arange(singles), random.permutation(width)[:singles]] = nan
    strewn = rows[singles:]
    for part, value in ((strewn[::2], nan), (strewn[1::4], 0.0), (strewn[3::4], -0.0)):
        part[random.random(part.shape) < 0.3] = value
    return rows
