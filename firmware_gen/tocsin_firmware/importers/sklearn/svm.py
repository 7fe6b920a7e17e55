"""scikit-learn's support vector machines with a kernel."""

from itertools import combinations
from typing import Any

import numpy as np

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.importers.folding.sums import each_column, weighted_sum
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, at_least, linear, only, unsupported
from tocsin_firmware.input_rows import densified, is_sparse
from tocsin_firmware.ir import Apply, Lookup, Parallel, Product, Stages

_MAX_NUMBERS = 5_000_000  # in the support vectors


def regressor(model: Any, view: View) -> Imported:
    return Imported(_kernel_sums(model, view, _dense(model.dual_coef_).T))


def classifier(model: Any, view: View) -> Imported:
    """Import `SVC`. Each pair of classes has a score, which votes for the first if above zero."""
    if hasattr(model, "predict_proba"):  # deprecated, and its labels contradict its probabilities
        raise CompileError(
            "SVC with probability=True is not supported; "
            "use CalibratedClassifierCV(SVC(), ensemble=False), as scikit-learn advises"
        )
    count, duals = len(model.classes_), _dense(model.dual_coef_)
    if count == 2:
        return Imported(_kernel_sums(model, view, duals.T), at_least(0.0, 1))
    owner, pairs = np.repeat(range(count), model.n_support_), [*combinations(range(count), 2)]
    weights = [duals[j - 1] * (owner == i) + duals[i] * (owner == j) for i, j in pairs]
    scores = _kernel_sums(model, view, np.column_stack(weights))
    firsts, seconds = np.eye(count)[np.transpose(pairs)]
    is_above = [(Lookup(at, to_float32([0]), np.eye(3)[:, 1:2]),) for at in range(len(pairs))]
    votes = (Parallel(tuple(is_above)), linear(firsts - seconds, seconds.sum(axis=0)))
    if model.decision_function_shape == "ovo":
        return Imported(scores, (*votes, Apply.WINNER))
    margins = (linear(firsts - seconds), Parallel(tuple(map(_squashed, range(count)))))
    decision = (Parallel((votes, margins)), linear(np.kron([[1.0], [1 / 3]], np.eye(count))))
    link = (*(decision if model.break_ties else votes), Apply.WINNER)
    return Imported(scores, link, scores + decision)


def _squashed(source: int) -> Stages:
    """Return the stages of `x / (abs(x) + 1)`: x's share of a sum that comes to `abs(x) + 1`."""
    halves = (only([source]), linear([[1.0, -1.0]]), Apply.RELU)
    return (*halves, linear([[1.0, 0.0], [-1.0, 2.0]], [0.0, 1.0]), Apply.NORMALISE, only([0]))


def _dense(matrix: Any) -> Array:
    return np.asarray(densified(matrix, 0.0) if is_sparse(matrix) else matrix, np.float64)


def _kernel_sums(model: Any, view: View, weights: Array) -> Stages:
    """Return the stages of `(the kernel at each support vector) @ weights + intercept`."""
    vectors, gamma = model.support_vectors_, model._gamma
    if model.kernel == "linear":
        return weighted_sum(view, vectors.T @ weights, model.intercept_)
    if model.kernel not in ("rbf", "poly", "sigmoid"):
        raise unsupported(model, "a precomputed or custom kernel")
    count, width = vectors.shape
    if count * width > _MAX_NUMBERS:
        raise unsupported(model, f"over {_MAX_NUMBERS:,} numbers in its support vectors")
    vectors, total = _dense(vectors), linear(weights, model.intercept_)
    if model.kernel != "rbf":
        powers = Product(tuple((at,) * model.degree for at in range(count)))
        dot_products = weighted_sum(view, gamma * vectors.T, model.coef0)
        return (*dot_products, powers if model.kernel == "poly" else Apply.TANH, total)
    # A squared distance is x.x - 2 x.v + v.v. Measured from the vectors' mean, little cancels.
    centre = vectors.mean(axis=0)
    vectors = vectors - centre
    length = (Product(tuple((at, at) for at in range(width))), linear(np.ones((width, 1))))
    terms = np.vstack([2 * vectors.T, -np.ones(count)])
    exponents = linear(gamma * terms, -gamma * (vectors**2).sum(axis=1))
    with_length = Parallel(((only(range(width)),), length))
    return (*each_column(view, -centre), with_length, exponents, Apply.EXP, total)
