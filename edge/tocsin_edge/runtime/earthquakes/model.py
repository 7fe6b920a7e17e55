"""Keeps the installed earthquake model running, in a process of its own."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tocsin_edge.base.errors import CrashError, TocsinError, describe
from tocsin_edge.bundles.installed import load_quake_model
from tocsin_edge.bundles.ledger import InstalledModel, Ledger
from tocsin_edge.bundles.loading import TestedModel
from tocsin_edge.bundles.manifest import QuakeManifest
from tocsin_edge.bundles.quake_fit import misfit, own_limit
from tocsin_edge.bundles.storage import ModelStorage
from tocsin_edge.config import Config
from tocsin_edge.inference.engines import Engine
from tocsin_edge.inference.model_process import ModelProcess
from tocsin_edge.seismic.features import FEATURES, Thresholds

log = logging.getLogger(__name__)

_ANSWER_S = 0.5  # the longest that a model which hangs can hold up the samples behind it
_CHECK_S, _RETRY_S = 3.0, 30.0
_TRIAL_ROW = [0.0] * len(FEATURES)


def tested_model(
    config: Config, entry: InstalledModel, failed: dict[str, str]
) -> tuple[QuakeManifest, TestedModel]:
    tested = load_quake_model(config, entry, failed)
    assert isinstance(tested.manifest, QuakeManifest)
    if why := misfit(tested.manifest, config):
        raise TocsinError(why)
    return tested.manifest, tested


class ModelKeeper:
    """Without a working model, `thresholds` still hold a limit, and `ask` gives no answers.

    A model that crashes or hangs in its trial is rolled back. After that it moves to the next
    engine, and then gives way to the model before it. Each of these sets `problem`.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._storage = config, ModelStorage(config.gateway.state_dir)
        self.thresholds = Thresholds(own_limit(config))
        with suppress(TocsinError):  # the first `refresh` reports it
            self._hold_limit(self._storage.read())
        self.version: int | None = None
        self.problem: str | None = ""  # empty until it is known
        self._entry: InstalledModel | None = None
        self._process: ModelProcess | None = None
        self._engine = Engine.NATIVE
        self._crashes: dict[str, dict[str, str]] = {}  # for each file, each engine and its words
        self._stamp: object = object()
        self._loaded_at, self._retry_at = 0.0, math.inf
        self._lock = threading.Lock()

    def ask(self, rows: list[list[float]]) -> Sequence[Sequence[float]]:
        with self._lock:
            try:
                return self._process.predict_many(rows, _ANSWER_S) if self._process else ()
            except CrashError:
                return ()

    def keep_until(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self.refresh(time.monotonic())
                stop.wait(_CHECK_S)
        finally:
            self.close()

    def refresh(self, now: float) -> None:
        """Deal with a crash, a newly installed model, or the end of a trial."""
        self.ask([_TRIAL_ROW])  # so that its death is not first found in an earthquake
        if self._process and self._process.crashed:
            self._note_crash()
            self._retry_at = now
        elif self._process and now - self._loaded_at >= self._config.updates.trial:
            self._end_trial()
        if self._stamp != (stamp := self._storage.stamp()) or now >= self._retry_at:
            self._stamp, self._retry_at = stamp, math.inf
            try:
                self._load_best(self._storage.read(), now)
            except TocsinError as error:
                self.problem, self._retry_at = describe(error), now + _RETRY_S

    def close(self) -> None:
        self._swap(None)
        self._entry = self.version = None

    def _hold_limit(self, ledger: Ledger) -> None:
        """With no model running, the alarm still sounds at the installed one's limit."""
        if ledger.quake_models and not self._config.earthquake.limit:
            self.thresholds = Thresholds(ledger.quake_models[0].limit or self.thresholds.limit)

    def _note_crash(self) -> None:
        entry, engine = self._entry, self._engine.value
        assert entry
        how = f"the {engine} engine crashed or hung"
        log.error("earthquake model version %d: %s", entry.version, how)
        self.close()
        self.problem = f"version {entry.version}: {how}"
        self._crashes.setdefault(entry.file, {})[engine] = how

        def roll_back(ledger: Ledger) -> Ledger:
            if len(ledger.quake_models) > 1 and ledger.quake_models[0] == entry:
                return ledger.rolling_back_quake(how, is_fault=True)
            return ledger

        if entry.on_trial:
            with suppress(TocsinError, OSError):  # if the card is full, the next engine runs
                self._storage.change(roll_back)

    def _end_trial(self) -> None:
        if self._entry and self._entry.on_trial:
            self._entry = passed = replace(self._entry, on_trial=False)
            with suppress(TocsinError, OSError):
                self._storage.change(lambda ledger: ledger.changing(passed))

    def _load_best(self, ledger: Ledger, now: float) -> None:
        """Run the newest model that works."""
        if self._process is None:
            self._hold_limit(ledger)
        problems = [ledger.quake_fault] if ledger.quake_fault else []
        for entry in ledger.quake_models:
            crashes = self._crashes.get(entry.file, {})
            try:
                if self._entry is None or entry.file != self._entry.file:
                    self._load(entry, crashes, now)
            except (TocsinError, OSError) as error:
                problems.append(f"version {entry.version} gives no warning: {describe(error)}")
                self._crashes.pop(entry.file, None)  # a busy board can look like a hang
                self._retry_at = now + _RETRY_S
            else:
                problems += [f"version {entry.version}: {how}" for how in crashes.values()]
                break
        self.problem = "; ".join(problems) or None

    def _load(self, entry: InstalledModel, failed: dict[str, str], now: float) -> None:
        manifest, tested = tested_model(self._config, entry, failed)
        self._swap(ModelProcess(tested.engine, tested.code, *manifest.shape))
        self.thresholds = Thresholds(manifest.limit, manifest.expected, manifest.confidence)
        self._entry, self._engine, self.version = entry, tested.engine, manifest.version
        self._loaded_at = now
        log.info("earthquake model version %d %s", manifest.version, manifest.description)

    def _swap(self, process: ModelProcess | None) -> None:
        with self._lock:
            old, self._process = self._process, process
        if old:
            old.close()
