"""A model as a list of steps, each an expression in m2cgen's syntax tree.

Step `n` defines input number `inputs + n`, so later steps refer to it as they do to an input.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import floor, inf, log2, nan
from typing import Any

import numpy as np
from m2cgen import ast

from tocsin_firmware import floats, ir, passes
from tocsin_firmware.floats import Array

_MAX_DEPTH = 40  # CPython nests under 100 blocks
_LARGEST_SUBTREE = 1500  # a Java method holds under 64 KiB
_TERMS_A_STEP = 16

Expr = Any


class Rounded(ast.IdExpr):  # type: ignore[misc]
    """A value rounded to float32, which m2cgen has no expression for."""


def _expr(value: Expr) -> Expr:
    return value if isinstance(value, ast.Expr) else ast.NumVal(value)


def _op(left: Expr, sign: str, right: Expr) -> Expr:
    return ast.BinNumExpr(_expr(left), _expr(right), ast.BinNumOpType(sign))


def _if(left: Expr, sign: str, right: Expr, yes: Expr, no: Expr) -> Expr:
    test = ast.CompExpr(_expr(left), _expr(right), ast.CompOpType(sign))
    return ast.IfExpr(test, _expr(yes), _expr(no))


def _products(weights: Array, v: Sequence[Expr]) -> list[Expr]:
    return [_op(weights[at], "*", v[at]) for at in np.flatnonzero(weights).tolist()]


def _search(value: Expr, edges: Sequence[float], answers: Sequence[Expr]) -> Expr:
    """`answers[n]`, where `n` edges lie below the value."""
    if not edges:
        return _expr(answers[0])
    half = len(edges) // 2
    high = _search(value, edges[half + 1 :], answers[half + 1 :])
    return _if(value, "<=", edges[half], _search(value, edges[:half], answers), high)


def _steps_of(value: Expr, edges: Array, answers: Array) -> Expr:
    changes = np.flatnonzero(answers[1:] != answers[:-1])
    return _search(value, edges[changes].tolist(), [*answers[changes], answers[-1]])


class Program:
    def __init__(self, model: ir.Model) -> None:
        self.inputs = len(model.features)
        self.steps: list[Expr] = []
        v = [ast.FeatureRef(at) for at in range(self.inputs)]
        flags = self._rejections(model.domain, v)
        self.outputs = self._chain(model.stages, v)
        if flags:
            rejected = self._sum(flags)
            self.outputs = [self._let(_if(rejected, ">", 0, nan, out)) for out in self.outputs]

    def _let(self, expr: Expr) -> Expr:
        if isinstance(expr, ast.FeatureRef):
            return expr
        self.steps.append(_expr(expr))
        return ast.FeatureRef(self.inputs + len(self.steps) - 1)

    def _sum(self, terms: Sequence[Expr]) -> Expr:
        total = list(terms[:1]) or [0.0]
        for start in range(1, len(terms), _TERMS_A_STEP):
            some = total + list(terms[start : start + _TERMS_A_STEP])
            total = [self._let(reduce(lambda left, right: _op(left, "+", right), some))]
        return self._let(total[0])

    def _product(self, factors: Sequence[Expr]) -> Expr:
        return self._let(reduce(lambda left, right: _op(left, "*", right), factors or [1.0]))

    def _rejections(self, domain: ir.Domain, v: Sequence[Expr]) -> list[Expr]:
        flags = [self._lookup(refusal, v)[0] for refusal in domain.refusals]
        lows, highs = floats.widen_range(domain.low, domain.high)
        for value, low, high, takes_nan in zip(v, lows, highs, domain.takes_nan, strict=True):
            if not takes_nan:
                flags.append(self._let(_if(value, ">=", low, _if(value, "<=", high, 0, 1), 1)))
            elif (low, high) != (-inf, inf):
                flags.append(self._let(_if(value, "<", low, 1, _if(value, ">", high, 1, 0))))
        return flags

    def _chain(self, stages: ir.Stages, v: list[Expr]) -> list[Expr]:
        for stage in stages:
            match stage:
                case ir.Select():
                    v = [self._pick(pick, v[pick.source]) for pick in stage.picks]
                case ir.Lookup():
                    v = self._lookup(stage, v)
                case ir.Forest():
                    v = [self._forest(stage, output, v) for output in range(len(stage.bias))]
                case ir.Linear():
                    pairs = zip(stage.weights.T, stage.bias, strict=True)
                    v = [self._sum([bias, *_products(column, v)]) for column, bias in pairs]
                case ir.Apply():
                    v = list(map(self._let, self._apply(stage, v)))
                case ir.Product():
                    v = [self._product([v[at] for at in each]) for each in stage.factors]
                case ir.Curve():
                    v = [self._curve(stage, v[stage.source])]
                case ir.Median():
                    v = [self._median(stage.weights, v)]
                case ir.Tally():
                    v = [reduce(lambda a, b: self._let(Rounded(_op(a, "+", b))), v, stage.start)]
                case ir.Parallel():
                    v = [value for branch in stage.branches for value in self._chain(branch, v)]
        return v

    def _pick(self, pick: ir.Pick, value: Expr) -> Expr:
        if pick.blank:
            low, high = map(float, floats.widen_range(*pick.blank))
            up_to_high = _if(value, "<=", high, pick.blank_as, value)
            value = self._let(_if(value, ">=", low, up_to_high, value))
        if pick.fill is not None:
            value = self._let(_if(value, "<=", inf, value, pick.fill))
        for limit, beyond in pick.clips():
            value = self._let(_if(value, beyond, limit, limit, value))
        return value

    def _lookup(self, lookup: ir.Lookup, v: Sequence[Expr]) -> list[Expr]:
        edges = np.append(floats.widen(lookup.edges), inf)  # only NaN is not at most infinity
        return [self._let(_steps_of(v[lookup.source], edges, column)) for column in lookup.rows.T]

    def _forest(self, forest: ir.Forest, output: int, v: Sequence[Expr]) -> Expr:
        scale = 2.0 ** floor(log2(forest.divisor))  # a power of two, so that sums stay exact
        column = output % forest.width
        forest = passes.prune(replace(forest, value=forest.value[:, column : column + 1] / scale))
        roots = forest.roots[forest.output == output - column]
        limits = floats.widen(forest.threshold)
        built: dict[int, tuple[Expr, int, int]] = {}  # with its depth and its number of nodes
        for nodes, _ in reversed(list(forest.levels(roots))):
            for node in nodes.tolist():
                if forest.feature[node] < 0:
                    built[node] = _expr(forest.value[node, 0]), 0, 1
                    continue
                children = built.pop(forest.left[node]), built.pop(forest.right[node])
                (left, right), depths, sizes = zip(*children, strict=True)
                value, limit = v[forest.feature[node]], limits[node]
                if forest.member[node] >= 0:
                    outside = ~forest.sets[forest.member[node]]
                    value = _steps_of(value, np.arange(len(outside)) + 0.5, outside * 1.0)
                    limit = 0.5
                if forest.nan_left[node]:
                    split = _if(value, ">", limit, right, left)
                else:
                    split = _if(value, "<=", limit, left, right)
                depth, size = max(depths) + 1, sum(sizes) + 1
                too_big = depth >= _MAX_DEPTH or size >= _LARGEST_SUBTREE
                built[node] = (self._let(split), 0, 1) if too_big else (split, depth, size)
        total = self._sum([self._let(built[root][0]) for root in roots.tolist()])
        if forest.divisor != scale:
            total = _op(total, "/", forest.divisor / scale)
        return self._let(_op(forest.bias[output], "+", total) if forest.bias[output] else total)

    def _exp(self, value: Expr) -> Expr:
        value = self._let(value)
        return ast.ExpExpr(self._let(_if(value, ">", 709, 709, value)))  # Python raises beyond

    def _largest(self, v: Sequence[Expr]) -> Expr:
        return reduce(lambda top, value: self._let(_if(value, ">", top, value, top)), v)

    def _apply(self, function: ir.Apply, v: list[Expr]) -> list[Expr]:
        match function:
            case ir.Apply.SIGMOID:
                return [_op(1, "/", _op(1, "+", self._exp(_op(0, "-", value)))) for value in v]
            case ir.Apply.EXP:
                return list(map(self._exp, v))
            case ir.Apply.LOG:
                return [ast.LogExpr(self._let(_if(x, ">", ir.TINY, x, ir.TINY))) for x in v]
            case ir.Apply.RELU:
                return [_if(value, ">", 0, value, 0) for value in v]
            case ir.Apply.TANH:
                return list(map(ast.TanhExpr, v))
            case ir.Apply.SOFTMAX:
                top = self._largest(v)
                powers = [self._let(ast.ExpExpr(_op(value, "-", top))) for value in v]
                return self._apply(ir.Apply.NORMALISE, powers)
            case ir.Apply.NORMALISE:
                total = self._sum(v)
                return [_if(total, "==", 0, 1 / len(v), _op(value, "/", total)) for value in v]
            case ir.Apply.WINNER:
                top, winners, unclaimed = self._largest(v), [], 1.0
                for value in v:
                    winners.append(self._let(_if(value, "==", top, unclaimed, 0)))
                    unclaimed = self._let(_op(unclaimed, "-", winners[-1]))
                return winners

    def _curve(self, curve: ir.Curve, value: Expr) -> Expr:
        slopes = np.diff(curve.ys) / np.diff(curve.xs)
        pieces = [
            _op(y, "+", _op(slope, "*", _op(value, "-", x))) if slope else y
            for x, y, slope in zip(curve.xs, curve.ys, slopes, strict=False)
        ]
        return self._let(_search(value, curve.xs.tolist(), [curve.ys[0], *pieces, curve.ys[-1]]))

    def _median(self, weights: Array, v: Sequence[Expr]) -> Expr:
        best = self._largest(v)
        for value in v:
            held = self._sum([_if(x, "<=", value, w, 0) for x, w in zip(v, weights, strict=True)])
            lesser = _if(value, "<", best, value, best)
            best = self._let(_if(held, ">=", weights.sum() / 2, lesser, best))
        return best
