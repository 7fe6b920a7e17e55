"""Runs a new model beside the one in use, on the same readings, and counts where they differ."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tocsin_edge.bundles.ledger import Shadow
from tocsin_edge.bundles.loading import LoadedModel
from tocsin_edge.core.pipeline import MODEL_FAULT, Pipeline
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.alarms import Source

Heard = tuple[float, list[tuple[str, float]], frozenset[str]]  # and the model alarms then raised


def model_alarms(pipeline: Pipeline) -> frozenset[str]:
    return frozenset(
        w.id.name for w in pipeline.monitors if w.id.source is Source.MODEL and w.alarm.active
    )


class ShadowRun:
    def __init__(
        self, tally: Shadow, model: LoadedModel, policy: Policy, history: dict[str, Any]
    ) -> None:
        """`history` is the live pipeline's, dumped at the time 0."""
        self.tally = tally
        self._pipeline = Pipeline(policy)
        self._pipeline.set_model((model.manifest.spec, model.predict))
        self._pipeline.restore_history(history, 0.0)
        self._last: float | None = None

    @property
    def fault(self) -> str | None:
        return self._pipeline.faults.get(MODEL_FAULT)

    def follow(self, moments: Iterable[Heard]) -> None:
        """Its time runs with the readings: a shadow that saw none has shown nothing."""
        left, compared, disagreed = (
            self.tally.seconds_left,
            self.tally.compared,
            self.tally.disagreed,
        )
        for now, readings, live in moments:
            self._pipeline.step(now, readings)
            compared += 1
            disagreed += bool(live) != bool(model_alarms(self._pipeline))
            left -= now - (now if self._last is None else self._last)
            self._last = now
        self.tally = replace(
            self.tally, seconds_left=max(left, 0.0), compared=compared, disagreed=disagreed
        )
