"""Trees as a training library holds them: split on what it sees, with thresholds in doubles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
import treelite

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.ir import Forest

_LESS, _LESS_OR_EQUAL, _CATEGORICAL = 2, 3, 2  # treelite's codes


def single_precision(values: Array) -> Array:
    return to_float32(values).astype(np.float64)


@dataclass(frozen=True)
class InputRules:
    """How a library reads a value before it compares."""

    convert: Callable[[Array], Array] = single_precision
    missing: tuple[float, float] | None = None  # converted values that it takes for NaN
    missing_in: frozenset[int] | None = None  # the columns where it does so, if not all
    absent: float = 0.0  # what a gap in a sparse matrix is
    least_category: float = 0.0  # the least value that is cut down to category 0
    splits_at_values: bool = False  # its thresholds are training values, and not midway between two

    def blanks(self, column: int) -> tuple[float, float] | None:
        return self.missing if self.missing_in is None or column in self.missing_in else None

    def read(self, values: Array, columns: Sequence[int]) -> Array:
        values = self.convert(values)
        if self.missing is None:
            return values
        blanked = np.array([self.blanks(column) is not None for column in columns], bool)
        inside = (values >= self.missing[0]) & (values <= self.missing[1])
        return np.where(inside & blanked, nan, values)


@dataclass(frozen=True, eq=False)
class LibraryForest:
    """A `Forest` whose `member` indexes `categories`: those listed go left, all others right."""

    forest: Forest
    categories: tuple[Array, ...] = ()

    def goes_left(self, node: int, values: Array, rules: InputRules) -> Array:
        forest = self.forest
        if forest.member[node] < 0:
            left = values <= forest.threshold[node]
        else:
            listed = np.isin(np.trunc(values), self.categories[forest.member[node]])
            left = listed & (values >= rules.least_category)
        return np.asarray(np.where(np.isnan(values), forest.nan_left[node], left))


def _forest(counts: Sequence[int], **nodes: Array) -> Forest:
    roots = np.cumsum([0, *counts[:-1]], dtype=np.int64)
    offsets, total = np.repeat(roots, counts), sum(counts)
    leaves = nodes["left"] < 0
    return Forest(
        roots=roots,
        output=np.zeros(len(roots), np.int64),
        feature=np.where(leaves, -1, nodes["feature"]).astype(np.int64),
        threshold=nodes["threshold"].astype(np.float64),
        nan_left=nodes["nan_left"].astype(bool),
        member=np.full(total, -1),
        left=np.where(leaves, -1, nodes["left"] + offsets),
        right=np.where(leaves, -1, nodes["right"] + offsets),
        value=np.where(leaves[:, None], nodes["value"], 0.0).astype(np.float64),
        visits=nodes["visits"].astype(float) if len(nodes["visits"]) == total else np.zeros(total),
        sets=(),
        bias=np.zeros(nodes["value"].shape[1]),
    )


def from_sklearn(trees: Sequence[Any], values: Sequence[Array], features: Any = None) -> Forest:
    """Single scikit-learn trees, which treelite does not read, with the given node values.
    `features` lists the columns that each tree was shown."""
    parts = [tree.tree_ for tree in trees]
    split_on = [np.maximum(part.feature, 0) for part in parts]
    if features is not None:
        split_on = [np.asarray(shown)[at] for shown, at in zip(features, split_on, strict=True)]
    return _forest(
        [part.node_count for part in parts],
        feature=np.concatenate(split_on),
        threshold=np.concatenate([part.threshold for part in parts]),
        nan_left=np.concatenate([part.missing_go_to_left for part in parts]),
        left=np.concatenate([part.children_left for part in parts]),
        right=np.concatenate([part.children_right for part in parts]),
        value=np.concatenate(values),
        visits=np.concatenate([part.n_node_samples for part in parts]),
    )


def from_treelite(load: Callable[[], Any]) -> LibraryForest:
    try:
        model = load()
    except (treelite.TreeliteError, NotImplementedError) as error:
        reason = str(error).splitlines()[0].rpartition(": ")[2]
        raise CompileError(f"the model's trees cannot be read: {reason}") from None
    header = model.get_header_accessor()
    if not model.num_tree:
        raise CompileError("the model holds no trees")
    trees = [model.get_tree_accessor(at) for at in range(model.num_tree)]

    def joined(name: str) -> Array:  # concatenating also copies: the accessor only lends memory
        return np.concatenate([tree.get_field(name) for tree in trees])

    lefts = [tree.get_field("cleft") for tree in trees]
    left, threshold, test = np.concatenate(lefts), joined("threshold"), joined("cmp")
    by_category = joined("node_type") == _CATEGORICAL
    if not np.isin(test[(left >= 0) & ~by_category], (_LESS, _LESS_OR_EQUAL)).all():
        raise CompileError("the model's trees use a comparison other than < and <=")
    counts, width = [len(part) for part in lefts], int(header.get_field("leaf_vector_shape").prod())
    if width == 1 and not len(trees[0].get_field("leaf_vector")):
        value = joined("leaf_value")[:, None]
    else:
        value = np.zeros((len(left), width))
        for tree, part, start in zip(trees, lefts, np.cumsum([0, *counts]), strict=False):
            begin = tree.get_field("leaf_vector_begin")[part < 0].astype(np.int64)
            leaves = start + np.flatnonzero(part < 0)
            value[leaves] = tree.get_field("leaf_vector")[begin[:, None] + np.arange(width)]
    forest = _forest(
        counts,
        feature=joined("split_index"),
        threshold=np.where(test == _LESS, np.nextafter(threshold, -np.inf), threshold),
        nan_left=joined("default_left"),
        left=left,
        right=joined("cright"),
        value=value,
        visits=max(joined("data_count"), joined("sum_hess"), key=len),
    )
    # A model has several classes or several targets, and a tree adds to one of them or to all.
    outputs = int(header.get_field("num_class").sum())
    output = np.maximum(header.get_field("class_id"), header.get_field("target_id"))
    forest = replace(
        forest,
        output=np.maximum(output, 0).astype(np.int64),
        bias=np.array(header.get_field("base_scores")[:outputs], np.float64),
    )
    if header.get_field("average_tree_output")[0]:
        forest = replace(forest, divisor=float((forest.output == 0).sum()))
    return _with_categories(forest, trees) if by_category.any() else LibraryForest(forest)


def _with_categories(forest: Forest, trees: Sequence[Any]) -> LibraryForest:
    categories: list[Array] = []
    for tree, root in zip(trees, forest.roots, strict=True):
        listed, begin, end, to_right = (
            tree.get_field(f"category_list{part}")
            for part in ("", "_begin", "_end", "_right_child")
        )
        for at in np.flatnonzero(tree.get_field("node_type") == _CATEGORICAL):
            node = root + at
            forest.member[node] = len(categories)
            categories.append(listed[begin[at] : end[at]].astype(np.float64))
            if to_right[at]:
                forest.left[node], forest.right[node] = forest.right[node], forest.left[node]
                forest.nan_left[node] ^= True
    return LibraryForest(forest, tuple(categories))
