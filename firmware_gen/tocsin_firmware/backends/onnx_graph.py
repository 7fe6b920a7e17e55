"""The ONNX back end. The graph takes `x`, float32 rows, and works in doubles as the C does."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from itertools import zip_longest
from math import inf, nan
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tocsin_firmware import ir
from tocsin_firmware.floats import Array
from tocsin_firmware.options import Options

_OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
_IR_VERSION = 8
FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


def onnx_files(model: ir.Model, options: Options) -> dict[str, bytes]:
    graph, width = _Graph(), len(model.features)
    inputs = graph.op("Cast", "x", to=DOUBLE)
    result = graph.chain(options.rewrite(model).stages, inputs, width)
    if rejected := graph.rejected(model.domain, inputs):
        result = graph.op("Where", rejected, nan, result)
    output = "probabilities" if model.classes else "prediction"
    graph.nodes.append(helper.make_node("Cast", [result], [output], to=FLOAT))
    body = helper.make_graph(
        graph.nodes,
        options.name,
        [helper.make_tensor_value_info("x", FLOAT, ["rows", width])],
        [helper.make_tensor_value_info(output, FLOAT, ["rows", model.outputs])],
        graph.constants,
    )
    proto = helper.make_model(body, opset_imports=_OPSETS, ir_version=_IR_VERSION)
    proto.producer_name = "tocsin"
    helper.set_model_props(proto, {k: json.dumps(value) for k, value in model.metadata().items()})
    return {f"{options.name}.onnx": proto.SerializeToString()}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator and return its output's name. An input is a name or a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array, value = np.asarray(value), f"c{len(self.constants)}"
                self.constants.append(numpy_helper.from_array(array, value))
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return f"v{len(self.nodes) - 1}"

    def columns(self, v: str, which: Any) -> str:
        return self.op("Gather", v, np.asarray(which, np.int64), axis=1)

    def joined(self, parts: Iterable[str]) -> str:
        return self.op("Concat", *parts, axis=1)

    def rounded(self, v: str) -> str:
        return self.op("Cast", self.op("Cast", v, to=FLOAT), to=DOUBLE)

    def is_nan(self, v: str) -> str:
        return self.op("Not", self.op("Equal", v, v))

    def rejected(self, domain: ir.Domain, v: str) -> str | None:
        if ir.takes_everything(domain) and not domain.refusals:
            return None
        low, high = domain.low.astype(float), domain.high.astype(float)
        beyond = self.op("Or", self.op("Less", v, low), self.op("Greater", v, high))
        outside = self.op("Or", beyond, self.op("And", self.is_nan(v), ~domain.takes_nan))
        flags = [self.op("Cast", outside, to=DOUBLE), *(self.lookup(r, v) for r in domain.refusals)]
        return self.op("Greater", self.op("ReduceMax", self.joined(flags), axes=[1]), 0.0)

    def chain(self, stages: ir.Stages, v: str, width: int) -> str:
        for stage in stages:
            match stage:
                case ir.Select():
                    v = self.select(stage.picks, v)
                case ir.Lookup():
                    v = self.lookup(stage, v)
                case ir.Forest():
                    v = self.forest(stage, v, width)
                case ir.Linear():
                    v = self.linear(stage, v)
                case ir.Apply():
                    v = self.apply(stage, v, width)
                case ir.Product():
                    v = self.product(stage.factors, v)
                case ir.Curve():
                    v = self.curve(stage, v)
                case ir.Median():
                    v = self.median(stage.weights, v)
                case ir.Tally():
                    v = self.tally(stage.start, v)
                case ir.Parallel():
                    v = self.joined(self.chain(branch, v, width) for branch in stage.branches)
            width = ir.width_after((stage,), width)
        return v

    def select(self, picks: tuple[ir.Pick, ...], v: str) -> str:
        v = self.columns(v, [pick.source for pick in picks])
        if any(pick.blank for pick in picks):
            low, high = np.array([pick.blank or (inf, -inf) for pick in picks]).T
            seen = self.rounded(v)
            bounds = self.op("GreaterOrEqual", seen, low), self.op("LessOrEqual", seen, high)
            v = self.op("Where", self.op("And", *bounds), [pick.blank_as for pick in picks], v)
        if any(pick.fill is not None for pick in picks):
            fills = [nan if pick.fill is None else pick.fill for pick in picks]
            v = self.op("Where", self.is_nan(v), fills, v)
        lows, highs = [pick.low for pick in picks], [pick.high for pick in picks]
        for beyond, limits in (("Less", lows), ("Greater", highs)):
            if np.isfinite(limits).any():
                v = self.op("Where", self.op(beyond, v, limits), limits, v)
        return v

    def count_below(self, edges: Array, value: str) -> str:
        """Return the number of edges below the value, by an unrolled binary search."""
        steps = max(len(edges).bit_length(), 1)
        padded = np.append(edges, np.full(2**steps - len(edges), inf)).astype(float)
        count: Any = np.int64(0)
        for half in 2 ** np.arange(steps)[::-1]:
            above = self.op("Greater", value, self.op("Gather", padded[half - 1 :], count))
            count = self.op("Add", count, self.op("Where", above, half, np.int64(0)))
        return str(count)

    def lookup(self, lookup: ir.Lookup, v: str) -> str:
        value = self.rounded(self.columns(v, lookup.source))
        below = self.count_below(lookup.edges, value)
        row = self.op("Where", self.is_nan(value), np.int64(-1), below)
        return self.op("Gather", lookup.rows, row)

    def linear(self, stage: ir.Linear, v: str) -> str:
        if (np.count_nonzero(stage.weights, axis=0) > 1).any():
            return self.op("Add", self.op("MatMul", v, stage.weights), stage.bias)
        # Each output is one input, scaled. A product of matrices would spread a NaN to them all.
        source = np.abs(stage.weights).argmax(axis=0)
        scaled = self.op("Mul", self.columns(v, source), stage.weights.sum(axis=0))
        return self.op("Add", scaled, stage.bias)

    def apply(self, function: ir.Apply, v: str, width: int) -> str:
        match function:
            case ir.Apply.SIGMOID:
                return self.op("Div", 1.0, self.op("Add", 1.0, self.op("Exp", self.op("Neg", v))))
            case ir.Apply.NORMALISE:
                total = self.op("ReduceSum", v, [1])
                is_zero = self.op("Equal", total, 0.0)
                return self.op("Where", is_zero, 1 / width, self.op("Div", v, total))
            case ir.Apply.LOG:
                return self.op("Log", self.op("Max", v, ir.TINY))
            case ir.Apply.WINNER:
                return self.op("Gather", np.eye(width), self.op("ArgMax", v, axis=1, keepdims=0))
        return self.op(function.value.capitalize(), v)

    def product(self, factors: tuple[tuple[int, ...], ...], v: str) -> str:
        v = self.op("Pad", v, [0, 0, 0, 1], 1.0)  # a last column of ones fills the short lists
        places = zip_longest(*(each or (-1,) for each in factors), fillvalue=-1)
        return reduce(partial(self.op, "Mul"), [self.columns(v, place) for place in places])

    def curve(self, curve: ir.Curve, v: str) -> str:
        value = self.op("Clip", self.columns(v, [curve.source]), curve.xs[0], curve.xs[-1])
        piece = self.count_below(curve.xs[1:-1], value)
        slopes = np.append(np.diff(curve.ys) / np.diff(curve.xs), 0.0)
        x, y, slope = (self.op("Gather", table, piece) for table in (curve.xs, curve.ys, slopes))
        return self.op("Add", y, self.op("Mul", slope, self.op("Sub", value, x)))

    def tally(self, start: float, v: str) -> str:
        terms = self.op("Pad", self.op("Cast", v, to=FLOAT), [0, 1, 0, 0], np.float32(start))
        return self.op("Cast", self.columns(self.op("CumSum", terms, np.int64(1)), [-1]), to=DOUBLE)

    def median(self, weights: Array, v: str) -> str:
        under = self.op("LessOrEqual", self.op("Unsqueeze", v, [1]), self.op("Unsqueeze", v, [2]))
        held = self.op("MatMul", self.op("Cast", under, to=DOUBLE), weights)
        enough = self.op("GreaterOrEqual", held, weights.sum() / 2)
        return self.op("ReduceMin", self.op("Where", enough, v, inf), axes=[1])

    def forest(self, forest: ir.Forest, v: str, width: int) -> str:
        """The operator adds in doubles but answers in float32, so each sum goes through it in two
        parts: leaves rounded so coarsely that their sum is exact, and what that leaves over."""
        v = self.rounded(v)
        if forest.sets:
            forest, v = self.sets_as_columns(forest, v, width)
        nodes, trees = ir.in_tree_order(forest)
        number = np.zeros(len(forest.feature), np.int64)
        number[nodes] = np.arange(len(nodes)) - np.searchsorted(trees, trees)
        splits, outputs = forest.feature[nodes] >= 0, len(forest.bias)
        values = forest.value[nodes[~splits]]
        grain = 2.0 ** max(int(ir.largest_sum(forest)).bit_length() - 23, 0)
        coarse = np.rint(values / grain) * grain
        weights = np.hstack([coarse, values - coarse])
        place = np.arange(forest.width)
        target = forest.output[trees[~splits], None] + np.append(place, place + outputs)
        leaf, kept = np.nonzero((weights != 0) | (np.arange(weights.shape[1]) == 0))
        sums = self.op(
            "TreeEnsembleRegressor",
            v,
            domain="ai.onnx.ml",
            n_targets=2 * outputs,
            nodes_treeids=trees.tolist(),
            nodes_nodeids=number[nodes].tolist(),
            nodes_featureids=np.maximum(forest.feature[nodes], 0).tolist(),
            nodes_modes=np.where(splits, "BRANCH_LEQ", "LEAF").tolist(),
            nodes_values_as_tensor=numpy_helper.from_array(forest.threshold[nodes].astype(float)),
            nodes_truenodeids=(number[forest.left[nodes]] * splits).tolist(),
            nodes_falsenodeids=(number[forest.right[nodes]] * splits).tolist(),
            nodes_missing_value_tracks_true=forest.nan_left[nodes].astype(int).tolist(),
            target_treeids=trees[~splits][leaf].tolist(),
            target_nodeids=number[nodes[~splits]][leaf].tolist(),
            target_ids=target[leaf, kept].tolist(),
            target_weights_as_tensor=numpy_helper.from_array(weights[leaf, kept]),
        )
        sums, first = self.op("Cast", sums, to=DOUBLE), np.arange(outputs)
        total = self.op("Add", self.columns(sums, first), self.columns(sums, first + outputs))
        return self.op("Add", self.op("Div", total, forest.divisor), forest.bias)

    def sets_as_columns(self, forest: ir.Forest, v: str, width: int) -> tuple[ir.Forest, str]:
        """Each set becomes a column that is 0 for its members, so every split is a threshold."""
        feature, threshold, parts = forest.feature.copy(), forest.threshold.copy(), [v]
        by_set = (forest.member >= 0) & (forest.feature >= 0)
        for source in np.unique(forest.feature[by_set]):
            mine = by_set & (forest.feature == source)
            members, column = np.unique(forest.member[mine], return_inverse=True)
            table = ~np.column_stack([forest.sets[member] for member in members])
            code = self.op("Cast", self.columns(v, source), to=INT64)
            parts.append(self.op("Cast", self.op("Gather", table, code), to=DOUBLE))
            feature[mine], threshold[mine] = width + column, 0.5
            width += len(members)
        return replace(forest, feature=feature, threshold=threshold), self.joined(parts)
