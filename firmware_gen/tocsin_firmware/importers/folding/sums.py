"""Restates a weighted sum on the model's own inputs, with the preprocessing folded in."""

from math import inf, isnan, nan
from typing import Any

import numpy as np

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.importers.folding.functions import Function
from tocsin_firmware.importers.folding.view import View, dense
from tocsin_firmware.importers.parts import linear, side_by_side
from tocsin_firmware.ir import Pick, Select, Stages

_CHUNK = 512  # one-hot columns made dense at a time
_MAX_COLUMNS_APART = 4096  # their weights take the square of this


def weighted_sum(view: View, weights: Array, bias: Any) -> Stages:
    """Return the stages of `(what the estimator sees) @ weights + bias`."""
    weights, every = np.asarray(weights, np.float64), range(len(view.columns))
    view.require_numbers(every)
    numeric = [at for at in every if view.columns[at].keys is None]
    view.notes.scaled.append((view, numeric))
    branches: list[Stages] = []
    order: list[int] = []
    direct = [at for at in numeric if not view.columns[at].computed]
    for function in dict.fromkeys(view.columns[at].function for at in direct):
        order += (members := [at for at in direct if view.columns[at].function is function])
        applied = function.stages(len(members)) if function else ()
        branches.append((_picks(view, members, function), *applied))
    for computed, members in view.group_computed(numeric).items():
        order += members
        branches.append((*computed.stages, view.computed_picks(members)))
    blocks = [weights[order] * np.array([view.columns[at].scale for at in order])[:, None]]
    bias = bias + np.array([view.columns[at].shift for at in order]) @ weights[order]
    for levels, members in view.group_categorical(every):
        if len(members) < weights.shape[1]:  # the table is smaller before the weights than after
            table, block = dense(levels.seen, members), weights[members]
        else:
            chunks = [members[at : at + _CHUNK] for at in range(0, len(members), _CHUNK)]
            table = np.sum([dense(levels.seen, each) @ weights[each] for each in chunks], axis=0)
            block = np.eye(weights.shape[1])
        view.refuse(levels, np.asarray(~np.isfinite(table).all(axis=1)))
        branches.append(levels.lookups(np.where(np.isfinite(table), table, 0.0)))
        blocks.append(block)
    return (*side_by_side(branches), linear(np.vstack(blocks), bias))


def each_column(view: View, bias: Any = 0.0) -> Stages:
    """Return the stages of `(what the estimator sees) + bias`."""
    if (count := len(view.columns)) > _MAX_COLUMNS_APART:
        raise CompileError(f"it reads {count} columns; this kind may have {_MAX_COLUMNS_APART}")
    return weighted_sum(view, np.eye(count), bias)


def _picks(view: View, members: list[int], function: Function | None) -> Select:
    """Return the inputs of these columns, filled and clipped before their function."""
    columns = [view.columns[at] for at in members]
    inverse = function.inverse if function else float

    def stand_ins(inputs: list[float]) -> list[float]:
        """Return the input that gives the same as each of these does once it is imputed."""
        shown = zip(columns, view.values(np.array(members), to_float32(inputs)), strict=True)
        return [float(inverse((value - each.shift) / each.scale)) for each, value in shown]

    fills = stand_ins([column.blank for column in columns])
    if_undefined = stand_ins([-inf] * len(columns)) if function else [nan] * len(columns)
    picks = []
    for column, fill, blank_as in zip(columns, fills, if_undefined, strict=True):
        blank = None if isnan(column.blank) else (column.blank, column.blank)
        if function and not isnan(blank_as):
            blank = function.undefined
        low, high = (x if abs(x) == inf else float(inverse(x)) for x in (column.low, column.high))
        picks.append(Pick(column.source, blank, blank_as, None if isnan(fill) else fill, low, high))
    return Select(tuple(picks))
