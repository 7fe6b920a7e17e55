"""Keeps a running gateway on the right model: loads, swaps, trials, shadows and rollbacks."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from tocsin_edge.base.errors import CrashError, TocsinError, describe
from tocsin_edge.bundles.installed import LoadedModel, load_entry, load_installed
from tocsin_edge.bundles.ledger import InstalledModel, Ledger
from tocsin_edge.bundles.shadow import ShadowRun
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.core.pipeline import MODEL_FAULT
from tocsin_edge.inference.engines import Engine
from tocsin_edge.runtime.scoring import Scorer
from tocsin_edge.runtime.state import GatewayState

log = logging.getLogger(__name__)

_POLL_S = 0.25
_SAVE_TALLY_S = 600.0
_MAX_CRASHES = 3


class ModelSupervisor:
    def __init__(self, state: GatewayState, scorer: Scorer) -> None:
        self._state, self._config, self._scorer = state, state.config, scorer
        self._storage = ModelStorage(state.config.gateway.state_dir)
        self.model: LoadedModel | None = None
        self.ready = threading.Event()  # the installed model has been tried
        self._ledger = Ledger()
        self._stamp: object = None
        self._loaded_for: list[InstalledModel] | None = None
        self._fault: str | None = None
        self._shadow: ShadowRun | None = None
        self._trial_ends = self._tally_due = 0.0

    @property
    def ledger(self) -> Ledger:
        """With the shadow's tally as it stands now."""
        shadow = self._shadow
        return replace(self._ledger, shadow=shadow.tally) if shadow else self._ledger

    def supervise_until(self, stop: threading.Event) -> None:
        if not self.ready.is_set():
            try:
                self._read()
                self._count_start()
                self._sync()
            finally:
                self.ready.set()
        while not stop.wait(_POLL_S):
            if self._storage.stamp() != self._stamp:
                self._read()
                self._sync()
            self._check_model()
            self._check_shadow()

    def stop(self) -> None:
        if entry := self._ledger.on_trial:
            self._change(lambda ledger: ledger.changing(replace(entry, boot="")))
        self._save_tally()

    def _count_start(self) -> None:
        """A second start in one boot, with no stop between, means that the gateway died."""
        if entry := self._ledger.on_trial:
            boot = self._state.clock.moment().boot  # a power cut is not the model's fault
            crashes = entry.crash_count + (entry.boot == boot != "")
            if crashes >= _MAX_CRASHES:
                self._mark_failed(entry, f"the gateway died {crashes} times while running it")
            counted = replace(entry, crash_count=crashes, boot=boot)
            self._change(lambda ledger: ledger.changing(counted))

    def _read(self) -> None:
        self._stamp = self._storage.stamp()
        try:
            self._ledger = self._storage.read()
        except TocsinError:  # loading reports it
            self._ledger = Ledger()

    def _change(self, change: Callable[[Ledger], Ledger]) -> None:
        try:
            self._ledger = self._storage.change(change)
        except (OSError, TocsinError) as error:
            log.error("cannot update the ledger: %s", describe(error))
            self._ledger = change(self._ledger)

    def _mark_failed(self, entry: InstalledModel, reason: str, *engines: Engine) -> None:
        """On those engines, or on all. It is noted in memory, so it holds on a read-only disk."""
        with self._state.lock:
            failed = self._state.saved.failures.setdefault(entry.file, {})
            failed |= {engine.value: reason for engine in engines or Engine}

    def _record_crash(self, model: LoadedModel) -> None:
        self._mark_failed(
            model.entry, f"the {model.engine.value} engine crashed or hung", model.engine
        )
        self._loaded_for = None

    def _roll_back(self, entry: InstalledModel, reason: str) -> None:
        def change(ledger: Ledger) -> Ledger:
            in_use = ledger.models and ledger.models[0].digest == entry.digest
            if in_use or _is_shadow(ledger, entry):
                return ledger.rolling_back(reason, entry.digest, is_fault=True)
            return ledger

        self._mark_failed(entry, reason)
        self._change(change)

    def _sync(self) -> None:
        """Bring the model in use, and the one in shadow, into line with the ledger."""
        while not self._sync_model():
            pass
        self._sync_shadow()
        with self._state.lock:
            self._state.pipeline.faults[MODEL_FAULT] = fault = self._fault or self._ledger.fault
        if fault:
            log.error("%s", fault)

    def _sync_model(self) -> bool:
        """False if it found a model to be bad, and must look again."""
        trial, failures = self._ledger.on_trial, self._state.saved.failures
        if trial and (failed := failures.get(trial.file)):
            self._roll_back(trial, next(iter(failed.values())))
        wanted = [InstalledModel(e.version, e.digest) for e in self._ledger.models[:1]]
        if wanted == self._loaded_for and not self._fault:
            return True
        loaded, self._fault = load_installed(self._config, failures)
        if loaded and (trial := self._ledger.on_trial) and loaded.entry.digest != trial.digest:
            self._roll_back(trial, str(self._fault))
            return False
        self._loaded_for = wanted
        if loaded:
            return self._start(loaded)
        process = self._scorer.process
        if not process or process.crashed:  # else the one that is running goes on
            self._scorer.use(self.model.manifest.spec if self.model else None, None, self._fault)
        return True

    def _start(self, model: LoadedModel) -> bool:
        try:
            process = model.start_process()
        except CrashError:
            self._record_crash(model)
            return False
        self._scorer.use(model.manifest.spec, process, self._fault or self._ledger.fault)
        self.model = replace(model, code=b"")
        self._trial_ends = time.monotonic() + self._config.updates.trial
        log.info("model version %d, on the %s engine", model.manifest.version, model.engine.value)
        if model.fallback_reason:
            log.warning("that engine is a fallback: %s", model.fallback_reason)
        for conflict in self._config.conflicts(model.manifest.spec):
            log.warning("ignored: %s", conflict)
        return True

    def _check_model(self) -> None:
        model, process, trial = self.model, self._scorer.process, self._ledger.on_trial
        if not model or not process:
            return
        if process.crashed:
            self._record_crash(model)
            self._sync()
        elif trial and process.has_scored and time.monotonic() >= self._trial_ends:
            self._change(lambda ledger: ledger.changing(replace(trial, on_trial=False)))

    def _sync_shadow(self) -> None:
        tally, state, old = self._ledger.shadow, self._state, self._shadow
        if tally and old and old.tally.entry == tally.entry:
            return
        with state.lock:
            self._shadow = state.on_answer = None
        if old:
            old.process.close()
        if not tally:
            return
        try:
            model, crashes = load_entry(
                self._config, self._ledger, tally.entry, state.saved.failures
            )
            if crashes:
                raise TocsinError(crashes[0])
            process = model.start_process()
        except (TocsinError, OSError) as error:
            self._roll_back(tally.entry, describe(error))
            return
        with state.lock:
            self._shadow = ShadowRun(tally, model.manifest.spec, process, state.pipeline)
            state.on_answer = self._shadow.note
        self._tally_due = time.monotonic() + _SAVE_TALLY_S
        log.info("model version %d is in shadow", tally.entry.version)

    def _check_shadow(self) -> None:
        if not (shadow := self._shadow):
            return
        shadow.catch_up()
        tally = shadow.tally
        verdict = f"it disagreed on {tally.disagreed} of {tally.compared} readings in shadow"
        if shadow.process.crashed:
            self._roll_back(tally.entry, "it crashed or hung in shadow")
        elif tally.seconds_left:
            if time.monotonic() > self._tally_due:
                self._save_tally()
            return
        elif tally.disagreed > tally.compared * self._config.updates.max_disagreement:
            self._roll_back(tally.entry, verdict)
        else:
            entry = tally.entry
            self._change(lambda old: old.using(entry, verdict) if _is_shadow(old, entry) else old)
        self._sync()

    def _save_tally(self) -> None:
        self._tally_due = time.monotonic() + _SAVE_TALLY_S
        if self._shadow:
            tally = self._shadow.tally
            self._change(
                lambda old: replace(old, shadow=tally) if _is_shadow(old, tally.entry) else old
            )


def _is_shadow(ledger: Ledger, entry: InstalledModel) -> bool:
    return ledger.shadow is not None and ledger.shadow.entry == entry
