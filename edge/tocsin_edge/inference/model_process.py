"""A model in a process of its own, so that a crash or a hang in it stops nothing else."""

import marshal
import struct
from array import array
from collections.abc import Sequence

from tocsin_edge.base.errors import CrashError
from tocsin_edge.base.processes import Child
from tocsin_edge.inference import predictors
from tocsin_edge.inference.engines import Engine

LOAD_TIMEOUT_S = 300.0  # a Pi Zero takes long to compile a large model
ROW_TIMEOUT_S = 3.0


class ModelProcess:
    """For one thread at a time. Each method raises `CrashError` if the model crashes or hangs."""

    def __init__(self, engine: Engine, code: bytes, inputs: int, outputs: int) -> None:
        self._answer = struct.Struct(f"{outputs}f")
        self._child = Child(predictors.serve)
        self.has_scored = self.crashed = False
        try:
            self._child.ask(marshal.dumps((engine.value, code, inputs, outputs)), 1, LOAD_TIMEOUT_S)
        except CrashError:
            self.close()
            raise

    def predict_many(
        self, rows: Sequence[list[float]], timeout: float | None = None
    ) -> list[Sequence[float]]:
        if self.crashed:
            raise CrashError("it crashed")
        request = array("f")
        for row in rows:
            request.fromlist(row)
        try:
            found = self._child.ask(
                request.tobytes(), len(rows) * self._answer.size, timeout or ROW_TIMEOUT_S
            )
        except CrashError:
            self.crashed = True
            raise
        self.has_scored |= bool(rows)
        return list(self._answer.iter_unpack(found))

    def predict(self, row: Sequence[float]) -> Sequence[float]:
        return self.predict_many([list(row)])[0]

    def close(self) -> None:
        self._child.close()
