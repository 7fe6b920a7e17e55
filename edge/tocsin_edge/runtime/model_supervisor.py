"""Keeps a running gateway on the right model: swaps, trials, shadows and rollbacks."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tocsin_edge.base.errors import TocsinError, describe
from tocsin_edge.bundles.installed import Failures, load_entry, load_installed
from tocsin_edge.bundles.ledger import InstalledModel, Ledger
from tocsin_edge.bundles.shadow import ShadowRun
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.inference.engines import Engine
from tocsin_edge.runtime.state import GatewayState

log = logging.getLogger(__name__)

_POLL_S = 0.5
_SAVE_TALLY_S = 600.0
_MAX_CRASHES = 3


class ModelSupervisor:
    def __init__(self, core: GatewayState) -> None:
        self._core, self._config = core, core.config
        self._shelf = ModelStorage(core.config.gateway.state_dir)
        self.ledger = Ledger()
        self._stamp: object = None
        self._loaded_for: object = None
        self._fault: str | None = None
        self._shadow: ShadowRun | None = None
        self._trial_ends = self._tally_due = 0.0
        self.thread: int | None = None  # where the shadow model runs

    def start(self, failures: Failures) -> None:
        self._core.failures = {file: dict(engines) for file, engines in failures.items()}
        self._read()
        if entry := self._on_trial():
            boot = self._core.clock.moment().boot  # a power cut is not the model's fault
            crashes = entry.crash_count + (entry.boot == boot != "")
            if crashes >= _MAX_CRASHES:
                self._condemn(entry, f"the gateway died {crashes} times while running it")
            self._change(
                lambda ledger: ledger.changing(replace(entry, crash_count=crashes, boot=boot))
            )
        self._sync()

    def stop(self) -> None:
        if entry := self._on_trial():
            self._change(lambda ledger: ledger.changing(replace(entry, boot="")))
        self._save_tally()

    def watch_until(self, stop: threading.Event) -> None:
        self.thread = threading.get_ident()
        while not stop.wait(_POLL_S):
            if self._shelf.stamp() != self._stamp:
                self._read()
                self._sync()
            self._judge_trial()
            self._judge_shadow()

    def blame(self, thread: int) -> None:
        """For the model that hung or crashed on that thread."""
        model = self._core.model
        if thread == self.thread and self._shadow:
            self._condemn(self._shadow.tally.entry, "it crashed or hung in shadow")
        elif model:
            failed = self._core.failures.setdefault(model.entry.file, {})
            failed[model.engine.value] = f"the {model.engine.value} engine crashed or hung"

    def status(self) -> dict[str, Any]:
        tally = self._shadow.tally if self._shadow else self.ledger.shadow
        return describe_ledger(replace(self.ledger, shadow=tally))

    def _on_trial(self) -> InstalledModel | None:
        """With nothing to go back to, there is no trial."""
        models = self.ledger.models
        return models[0] if len(models) > 1 and models[0].on_trial else None

    def _read(self) -> None:
        self._stamp = self._shelf.stamp()
        try:
            self.ledger = self._shelf.read()
        except TocsinError:  # loading reports it
            self.ledger = Ledger()

    def _change(self, change: Callable[[Ledger], Ledger]) -> None:
        try:
            self.ledger = self._shelf.change(change)
        except (OSError, TocsinError) as error:
            log.error("cannot update the ledger: %s", describe(error))
            self.ledger = change(self.ledger)

    def _condemn(self, entry: InstalledModel, reason: str) -> None:
        """Noted in memory first, so that it holds on a disk that cannot be written."""
        self._core.failures[entry.file] = {engine.value: reason for engine in Engine}

    def _roll_back(self, entry: InstalledModel, reason: str) -> None:
        def change(ledger: Ledger) -> Ledger:
            still = _is_shadow(ledger, entry) or [e.digest for e in ledger.models[:1]] == [
                entry.digest
            ]
            return ledger.rolling_back(reason, entry.digest, is_fault=True) if still else ledger

        self._condemn(entry, reason)
        self._change(change)

    def _sync(self) -> None:
        core = self._core
        if (entry := self._on_trial()) and (failed := core.failures.get(entry.file)):
            self._roll_back(entry, next(iter(failed.values())))
        wanted = [e.digest for e in self.ledger.models[:1]]
        model = core.model
        if wanted != self._loaded_for or self._fault:
            self._loaded_for = wanted
            loaded, self._fault = load_installed(self._config, core.failures)
            if loaded and (entry := self._on_trial()) and loaded.entry.digest != entry.digest:
                self._roll_back(entry, str(self._fault))
                return self._sync()
            model, self._trial_ends = loaded or model, time.monotonic() + self._config.updates.trial
        self._sync_shadow()
        fault = self._fault or self.ledger.fault
        if model is not core.model or fault != core.load_fault:
            core.set_model(model, fault)
            self._tell(fault)
        return None

    def _tell(self, fault: str | None) -> None:
        if fault:
            log.error("%s", fault)
        if model := self._core.model:
            log.info(
                "model version %d, on the %s engine", model.manifest.version, model.engine.value
            )
            if model.fallback_reason:
                log.warning("that engine is a fallback: %s", model.fallback_reason)
            for conflict in self._config.conflicts(model.manifest.spec):
                log.warning("ignored: %s", conflict)

    def _judge_trial(self) -> None:
        entry, pipeline = self._on_trial(), self._core.pipeline
        if entry and pipeline.failure:
            self._roll_back(entry, pipeline.failure)
            self._sync()
        elif entry and pipeline.scored and time.monotonic() >= self._trial_ends:
            self._change(lambda ledger: ledger.changing(replace(entry, on_trial=False)))

    def _sync_shadow(self) -> None:
        tally, core = self.ledger.shadow, self._core
        if tally and self._shadow and self._shadow.tally.entry == tally.entry:
            return None
        self._shadow = core.for_shadow = None
        if tally:
            try:
                model, crashes = load_entry(self._config, self.ledger, tally.entry, core.failures)
                if crashes:
                    raise TocsinError(crashes[0])
            except (TocsinError, OSError) as error:
                return self._roll_back(tally.entry, describe(error))
            with core.lock:
                history, core.for_shadow = core.pipeline.dump_history(0.0), deque(maxlen=50_000)
            self._shadow = ShadowRun(tally, model, self._config, history)
            self._tally_due = time.monotonic() + _SAVE_TALLY_S
            log.info("model version %d is in shadow", tally.entry.version)
        return None

    def _judge_shadow(self) -> None:
        shadow, waiting = self._shadow, self._core.for_shadow
        if not shadow or waiting is None:
            return None
        shadow.follow(waiting.popleft() for _ in range(len(waiting)))
        tally = shadow.tally
        verdict = f"it disagreed on {tally.disagreed} of {tally.compared} readings in shadow"
        if shadow.fault:
            self._roll_back(tally.entry, shadow.fault)
        elif tally.seconds_left:
            return self._save_tally() if time.monotonic() > self._tally_due else None
        elif tally.disagreed > tally.compared * self._config.updates.max_disagreement:
            self._roll_back(tally.entry, verdict)
        else:
            self._change(
                lambda ledger: (
                    ledger.using(tally.entry, verdict)
                    if _is_shadow(ledger, tally.entry)
                    else ledger
                )
            )
        return self._sync()

    def _save_tally(self) -> None:
        self._tally_due = time.monotonic() + _SAVE_TALLY_S
        if self._shadow:
            tally = self._shadow.tally
            self._change(
                lambda ledger: (
                    replace(ledger, shadow=tally) if _is_shadow(ledger, tally.entry) else ledger
                )
            )


def _is_shadow(ledger: Ledger, entry: InstalledModel) -> bool:
    return ledger.shadow is not None and ledger.shadow.entry == entry


def describe_ledger(ledger: Ledger) -> dict[str, Any]:
    shadow = ledger.shadow
    return {
        "on_trial": len(ledger.models) > 1 and ledger.models[0].on_trial,
        "earlier": [entry.version for entry in ledger.models[1:]],
        "shadow": shadow
        and {
            "version": shadow.entry.version,
            "seconds_left": round(shadow.seconds_left, 3),
            "compared": shadow.compared,
            "disagreed": shadow.disagreed,
        },
        "damage_model": ledger.grader and ledger.grader.version,
        "outcomes": ledger.outcomes,
    }
