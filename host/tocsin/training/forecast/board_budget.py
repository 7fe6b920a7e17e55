"""`train --board`: shortens the windows to a board's RAM, and shrinks the trees to its flash."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tocsin.training.estimators import Make, ModelKind
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm, ModelSpec, Projection, Rise
from tocsin_firmware import ir
from tocsin_firmware.floats import Array
from tocsin_firmware.model import compile
from tocsin_firmware.node.boards import Board
from tocsin_firmware.node.footprint import Footprint, estimate
from tocsin_firmware.node.library import Library
from tocsin_firmware.node.plan import Plan

_BYTES_A_LEAF = 6.6  # with its split, packed
_FEWEST_LEAVES = 160
_ROWS_TO_SIZE = 2000
_LEAVES_FOR_DEPTH = 3000  # with fewer, more and shallower trees do better
_FASTEST_LEARNING = 0.15
_LEAVES_A_TREE = 64
_OTHER_LEVELS_YIELD = 4  # times sooner than the watched channel and the rain


@dataclass(frozen=True)
class Budget:
    features: FeatureSet
    leaves: int

    def kinds(self, kinds: Mapping[str, ModelKind]) -> dict[str, ModelKind]:
        return {
            name: replace(kind, regressor=partial(_shrunk, kind.regressor, self.leaves))
            if kind.regressor
            else kind
            for name, kind in kinds.items()
        }

    def smaller(self, board: Board) -> "Budget":
        if self.leaves < _FEWEST_LEAVES:
            raise TocsinError(f"this model does not fit the {board.title}; try --model xgboost")
        return replace(self, leaves=self.leaves * 9 // 10)

    def binds(self, features: FeatureSet, kinds: Mapping[str, ModelKind], rows: int) -> bool:
        wanted = (_leaves(kind.regressor(rows, 0)) for kind in kinds.values() if kind.regressor)
        return features != self.features or max(wanted, default=0) > self.leaves


def budget(board: Board, features: FeatureSet, forecast: Forecast, alarms: int) -> Budget:
    """For the largest node that training could make, but for its trees."""
    while True:
        used = _without_trees(board, features, forecast, alarms)
        leaves = int(((board.flash or 1 << 30) - used.flash) / _BYTES_A_LEAF)
        if used.fits(board) and leaves >= _FEWEST_LEAVES:
            return Budget(features, min(leaves, board.most_leaves or leaves))
        shorter = _without_longest_window(features)
        if shorter == features:
            raise TocsinError(
                f"{len(features.channels)} channels and {alarms} alarm(s) do not fit the "
                f"{board.title}; choose fewer columns with --use, or a larger board"
            )
        features = shorter


def fits(board: Board, spec: ModelSpec, estimator: Any, sample: Array) -> bool:
    model = compile(estimator, sample[:: len(sample) // _ROWS_TO_SIZE + 1]).ir
    return estimate(Library(Plan(spec, model, simulated=True)), board).fits(board)


def _without_trees(board: Board, inputs: FeatureSet, forecast: Forecast, alarms: int) -> Footprint:
    width, watched = len(inputs.features), (inputs.channels[0].name,)
    levels = tuple(
        ModelAlarm(f"emergency{n}", "1", 0.5, 0.0, n + 1, watched) for n in range(alarms)
    )
    rise = Rise(inputs.scale, blend=Projection(0, 1.0))
    spec = ModelSpec(inputs, ("0", "1"), levels, replace(forecast, rise=rise))
    endless = np.full(width, np.inf, np.float32)
    anything = ir.Domain(-endless, endless, np.ones(width, bool))
    line = ir.Linear(np.ones((width, 1)), np.zeros(1))
    model = ir.Model(("",) * width, False, (None,) * width, None, anything, (line,))
    return estimate(Library(Plan(spec, model, simulated=True)), board, forests=1)


def _without_longest_window(inputs: FeatureSet) -> FeatureSet:
    def reach(feature: Any) -> float:
        return float(max(each.window for each in (feature, *feature.sources)))

    def burden(name: str, kind: ChannelKind) -> float:
        is_other = kind is ChannelKind.LEVEL and name != inputs.channels[0].name
        return inputs.span(name) * (_OTHER_LEVELS_YIELD if is_other else 1)

    spared = {c.name: inputs.step * (c.kind is ChannelKind.INCREMENT) for c in inputs.channels}
    longer = [c for c in reversed(inputs.channels) if inputs.span(c.name) > spared[c.name]]
    if not longer:
        return inputs
    name = max(longer, key=lambda channel: burden(channel.name, channel.kind)).name
    kept = (f for f in inputs.features if f.channel != name or reach(f) < inputs.span(name))
    return replace(inputs, features=tuple(kept))


def _leaves(estimator: Any) -> int:
    """The most that it can grow."""
    each = getattr(estimator, "max_leaf_nodes", None) or 2**estimator.max_depth
    return int(estimator.n_estimators * each)


def _shrunk(make: Make, leaves: int, rows: int, seed: int) -> Any:
    estimator = make(rows, seed)
    if _leaves(estimator) <= leaves:
        return estimator
    if hasattr(estimator, "max_leaf_nodes"):
        trees = int(np.clip(leaves // _LEAVES_A_TREE, 5, estimator.n_estimators))
        return estimator.set_params(n_estimators=trees, max_leaf_nodes=leaves // trees)
    depth = estimator.max_depth - (leaves < _LEAVES_FOR_DEPTH)
    trees = min(leaves // 2**depth, estimator.n_estimators)
    rate = min(estimator.learning_rate * estimator.n_estimators / trees, _FASTEST_LEARNING)
    return estimator.set_params(n_estimators=trees, max_depth=depth, learning_rate=rate)
