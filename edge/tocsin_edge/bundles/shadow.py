"""Runs a new model beside the one in use, on the same readings, and counts where they differ."""

from collections import deque
from dataclasses import replace

from tocsin_edge.bundles.ledger import Shadow
from tocsin_edge.core.alarms.model_stage import Query
from tocsin_edge.core.pipeline import Pipeline
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.inference.model_process import ModelProcess


class ShadowRun:
    def __init__(
        self, tally: Shadow, spec: ModelSpec, process: ModelProcess, live: Pipeline
    ) -> None:
        self.tally, self.process = tally, process
        self._pipeline = Pipeline(live.policy)
        self._pipeline.set_model(spec, process.predict)
        self._pipeline.recent.load(live.recent.dump(0.0), 0.0)
        self._waiting: deque[tuple[Query, bool]] = deque(maxlen=50_000)
        self._last: float | None = None

    def note(self, query: Query, live_alarm: bool) -> None:
        if query.taken.readings or query.taken.doubts:
            self._waiting.append((query._replace(row=[]), live_alarm))

    def catch_up(self) -> None:
        """Its time runs with the readings: a shadow that saw none has shown nothing."""
        tally, model = self.tally, self._pipeline.model
        left, count, disagreed = tally.seconds_left, len(self._waiting), tally.disagreed
        for _ in range(count):
            query, live_alarm = self._waiting.popleft()
            self._pipeline.apply(query.now, query.taken, everything=True)
            disagreed += live_alarm != bool(model and model.active())
            if self._last is not None:
                left -= query.now - self._last
            self._last = query.now
        self.tally = replace(
            tally, seconds_left=max(left, 0.0), compared=tally.compared + count, disagreed=disagreed
        )
