"""From a bundle's file to a model that has passed its self-test on this machine.

A child process checks the signature and runs the self-test. Only the form of the model that passed
comes back, and only that is loaded here.
"""

import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.processes import CrashError, in_child
from tocsin_edge.base.schema import decode, encode
from tocsin_edge.bundles.ledger import InstalledModel
from tocsin_edge.bundles.manifest import (
    KINDS,
    ONNX_PART,
    PYTHON_PART,
    SELF_TEST_PART,
    Manifest,
    Scoring,
    native_part,
)
from tocsin_edge.inference import engines, predictors
from tocsin_edge.inference.engines import Engine
from tocsin_edge.inference.predictors import Predict

if TYPE_CHECKING:
    from tocsin_edge.bundles.format import Bundle

_LIMIT_S = 300.0  # a Pi Zero takes long to check a signature and to compile a large model
_NATIVE_LIMIT_S = 3.0


@dataclass(frozen=True)
class LoadedModel:
    manifest: Manifest
    predict: Predict
    engine: Engine
    entry: InstalledModel
    fallback_reason: str | None  # why the engine is not the one that was asked for


@dataclass(frozen=True)
class TestedModel:
    """The form of a model that passed."""

    manifest: Scoring
    engine: Engine
    code: bytes
    problems: list[str]  # with the forms before it
    crashed: bool  # one of those took its process with it

    def predictor(self) -> Predict:
        return predictors.load(self.engine.value, self.code, *self.manifest.shape)

    def load(self, preferred: Engine, entry: InstalledModel) -> LoadedModel:
        why = "; ".join(self.problems) or "no library suits this machine"
        assert isinstance(self.manifest, Manifest)
        predict = self.predictor()
        return LoadedModel(
            self.manifest, predict, self.engine, entry, None if self.engine is preferred else why
        )


def self_test(
    verified: Callable[[], "Bundle"], preferred: Engine, failed: Mapping[str, str]
) -> TestedModel:
    """`failed`: the engines not to try again, each with its reason."""
    manifest, engine, *rest = in_child(
        lambda: _first_to_pass(verified(), preferred, failed), _LIMIT_S
    )
    kind: Any = KINDS[manifest["kind"]]
    return TestedModel(decode(kind, manifest), Engine(engine), *rest)


def _first_to_pass(bundle: "Bundle", preferred: Engine, failed: Mapping[str, str]) -> list[Any]:
    problems, crashed = list(dict.fromkeys(failed.values())), False
    for engine, part in _candidates(preferred):
        if engine.value in failed:
            continue
        try:
            code = bundle.part(part)
            limit = _NATIVE_LIMIT_S + len(code) / 1e6 if engine is Engine.NATIVE else _LIMIT_S
            in_child(lambda: _self_test(bundle, engine, code), limit)  # noqa: B023
        except TocsinError as error:
            problems.append(f"{part}: {error}")
            crashed |= isinstance(error, CrashError)
        else:
            return [encode(bundle.manifest), engine.value, code, problems, crashed]
    if len(failed) == len(Engine):
        raise TocsinError(problems[0])
    raise TocsinError(f"the model failed its self-test ({'; '.join(problems)})")


def needed_parts(preferred: Engine) -> set[str]:
    """The best form of the model for each engine here, and the self-test."""
    return {SELF_TEST_PART, *dict(reversed(list(_candidates(preferred)))).values()}


def _candidates(preferred: Engine) -> Iterator[tuple[Engine, str]]:
    if preferred is Engine.ONNX:
        yield Engine.ONNX, ONNX_PART
    for architecture in [] if preferred is Engine.PYTHON else engines.runnable_architectures():
        yield Engine.NATIVE, native_part(architecture)
    yield Engine.PYTHON, PYTHON_PART


def _self_test(bundle: "Bundle", engine: Engine, code: bytes) -> None:
    assert isinstance(bundle.manifest, Scoring)
    (inputs, outputs), tolerance = bundle.manifest.shape, bundle.manifest.tolerance
    predict = predictors.load(engine.value, code, inputs, outputs)
    rows = list(struct.iter_unpack(f"<{inputs + outputs}f", bundle.part(SELF_TEST_PART)))
    if not rows:
        raise TocsinError("the self-test has no rows")
    for number, row in enumerate(rows, 1):
        for got, wanted in zip(predict(row[:inputs]), row[inputs:], strict=True):
            if not (abs(got - wanted) <= tolerance or (got != got and wanted != wanted)):
                raise TocsinError(f"self-test row {number} gives {got:.7g}, not {wanted:.7g}")
