"""`train --board`: shortens the windows to a board's RAM, and shrinks the trees to its flash."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tocsin.training.estimators.factories import Scope
from tocsin.training.estimators.registry import ESTIMATORS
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
_MIN_LEAVES = 160
_ROWS_TO_SIZE = 2000
_LEAVES_FOR_DEPTH = 3000  # with fewer, more and shallower trees do better
_FASTEST_LEARNING = 0.15
_LEAVES_A_TREE = 64
_OTHER_LEVELS_YIELD = 4  # times sooner than the watched channel and the rain


@dataclass(frozen=True)
class Budget:
    features: FeatureSet
    leaves: int

    def smaller(self, board: Board) -> "Budget":
        if self.leaves < _MIN_LEAVES:
            raise TocsinError(f"this model does not fit the {board.title}; try --model xgboost")
        return replace(self, leaves=self.leaves * 9 // 10)

    def binds(self, features: FeatureSet, rows: int) -> bool:
        factories = filter(None, (spec.regressor for spec in ESTIMATORS.values()))
        wanted = max(_leaves(make(Scope(rows, 0))) for make in factories)
        return features != self.features or wanted > self.leaves


def budget(board: Board, features: FeatureSet, forecast: Forecast, alarms: int) -> Budget:
    """Find the windows that fit the board, and the number of leaves that there is flash for."""
    while True:
        used = _without_trees(board, features, forecast, alarms)
        leaves = int(((board.flash or 1 << 30) - used.flash) / _BYTES_A_LEAF)
        if used.fits(board) and leaves >= _MIN_LEAVES:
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
    return estimate(Library(Plan(spec, model)), board).fits(board)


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
    return estimate(Library(Plan(spec, model)), board, forests=1)


def _without_longest_window(inputs: FeatureSet) -> FeatureSet:
    def reach(feature: Any) -> float:
        return float(max(each.window for each in (feature, *feature.sources)))

    def burden(name: str, kind: ChannelKind) -> float:
        is_other = kind is ChannelKind.LEVEL and name != inputs.channels[0].name
        return inputs.span(name) * (_OTHER_LEVELS_YIELD if is_other else 1)

    spared = {c.name: inputs.step for c in inputs.channels if c.kind is ChannelKind.INCREMENT}
    longer = [c for c in reversed(inputs.channels) if inputs.span(c.name) > spared.get(c.name, 0)]
    if not longer:
        return inputs
    name = max(longer, key=lambda channel: burden(channel.name, channel.kind)).name
    kept = (f for f in inputs.features if f.channel != name or reach(f) < inputs.span(name))
    return replace(inputs, features=tuple(kept))


def _leaves(estimator: Any) -> int:
    """Return the most leaves that an estimator can grow."""
    each = getattr(estimator, "max_leaf_nodes", None) or 2**estimator.max_depth
    return int(estimator.n_estimators * each)


def shrink_trees(estimator: Any, leaves: int | None) -> Any:
    if leaves is None or _leaves(estimator) <= leaves:
        return estimator
    if hasattr(estimator, "max_leaf_nodes"):
        trees = int(np.clip(leaves // _LEAVES_A_TREE, 5, estimator.n_estimators))
        return estimator.set_params(n_estimators=trees, max_leaf_nodes=leaves // trees)
    depth = estimator.max_depth - 1 if leaves < _LEAVES_FOR_DEPTH else estimator.max_depth
    trees = min(leaves // 2**depth, estimator.n_estimators)
    rate = min(estimator.learning_rate * estimator.n_estimators / trees, _FASTEST_LEARNING)
    return estimator.set_params(n_estimators=trees, max_depth=depth, learning_rate=rate)
