"""Scores the pipeline's queries on a thread of its own, so that no rule waits for the model."""

import threading
from collections.abc import Sequence

from tocsin_edge.base.errors import CrashError
from tocsin_edge.core.alarms.model_stage import ModelStage, Query
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.inference.model_process import ModelProcess
from tocsin_edge.runtime.state import GatewayState

_BATCH = 256
_STALE_S = 1.0


class Scorer:
    def __init__(self, state: GatewayState) -> None:
        self._state = state
        self.process: ModelProcess | None = None
        self._is_loading = True
        self._busy = threading.Lock()  # held while the process is in use, or is being replaced

    def use(self, spec: ModelSpec | None, process: ModelProcess | None, fault: str | None) -> None:
        with self._busy:
            old, self.process, self._is_loading = self.process, process, False
            self._state.set_model(spec, process.predict if process else None, fault)
        if old:
            old.close()
        self._state.has_queries.set()

    def score_until(self, stop: threading.Event) -> None:
        """Queries wait while the model loads, or while one that crashed is being replaced."""
        state = self._state
        while not stop.is_set():
            state.has_queries.wait()
            state.has_queries.clear()
            while state.queries and self._score_batch():
                pass

    def _score_batch(self) -> bool:
        state = self._state
        with self._busy:
            process, model = self.process, state.pipeline.model
            if not model or self._is_loading or (process and process.crashed):
                return False
            queries = self._take_batch(model)
            try:
                outputs = _outputs(queries, model, process)
            except CrashError:
                state.queries.extendleft(reversed(queries))
                return False
            with state.lock:
                for query, output in zip(queries, outputs, strict=True):
                    state.answered(query, model.answer(query, output))
                state.processor.wake_at(min(each.alarm.due for each in model.monitors))
        return True

    def _take_batch(self, model: ModelStage) -> list[Query]:
        """A model that has fallen behind skips to the present, but misses no event or doubt."""
        waiting, stale = self._state.queries, self._state.clock.now() - _STALE_S
        batch: list[Query] = []
        while waiting and len(batch) < _BATCH:
            query = waiting.popleft()
            is_current = query.now > stale or not waiting
            if is_current or query.taken.doubts or model.has_event(query.taken):
                batch.append(query)
        return batch


def _outputs(
    queries: Sequence[Query], model: ModelStage, process: ModelProcess | None
) -> list[Sequence[float]]:
    if process is None:
        return [model.no_output] * len(queries)
    answers = iter(process.predict_many([each.row for each in queries if not each.is_empty]))
    return [model.no_output if each.is_empty else next(answers) for each in queries]
