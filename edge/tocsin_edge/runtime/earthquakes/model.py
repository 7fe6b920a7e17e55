"""Keeps the installed earthquake model running, in a process of its own."""

import logging
import threading
from collections.abc import Sequence

from tocsin_edge.base.errors import CrashError, TocsinError, describe
from tocsin_edge.bundles.installed import load_quake_model
from tocsin_edge.bundles.ledger import InstalledModel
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
    """Without a working model, `thresholds` still hold a limit, and `ask` gives no answers."""

    def __init__(self, config: Config) -> None:
        self._config, self._storage = config, ModelStorage(config.gateway.state_dir)
        self.thresholds = Thresholds(own_limit(config))
        self.version: int | None = None
        self.problem: str | None = ""  # empty until it is known
        self._entry: InstalledModel | None = None
        self._process: ModelProcess | None = None
        self._engine = Engine.NATIVE
        self._lock = threading.Lock()

    def ask(self, rows: list[list[float]]) -> Sequence[Sequence[float]]:
        with self._lock:
            try:
                return self._process.predict_many(rows, _ANSWER_S) if self._process else ()
            except CrashError:
                return ()

    def keep_until(self, stop: threading.Event) -> None:
        stamp: object = object()
        try:
            while not stop.is_set():
                self.ask([_TRIAL_ROW])  # so that its death is not first found in an earthquake
                has_crashed = self._process is not None and self._process.crashed
                if stamp != (stamp := self._storage.stamp()) or has_crashed or self.problem:
                    self._refresh(has_crashed)
                stop.wait(_RETRY_S if self.problem else _CHECK_S)
        finally:
            self._swap(None)

    def _refresh(self, has_crashed: bool) -> None:
        failed = {}
        if has_crashed:
            log.error("the earthquake model crashed or hung on the %s engine", self._engine.value)
            self._swap(None)
            self.version = None
            if self._engine is not Engine.PYTHON:
                failed = {self._engine.value: "it crashed or hung"}
        try:
            entry = self._storage.read().quake
            if entry and (entry != self._entry or self._process is None):
                self._load(entry, failed)
            self.problem = None
        except (TocsinError, OSError) as error:
            self.problem = f"no early warning from the newest model: {describe(error)}"

    def _load(self, entry: InstalledModel, failed: dict[str, str]) -> None:
        manifest, tested = tested_model(self._config, entry, failed)
        self._swap(ModelProcess(tested.engine, tested.code, *manifest.shape))
        self.thresholds = Thresholds(manifest.limit, manifest.expected, manifest.confidence)
        self._entry, self._engine, self.version = entry, tested.engine, manifest.version
        log.info("earthquake model version %d %s", manifest.version, manifest.description)

    def _swap(self, process: ModelProcess | None) -> None:
        with self._lock:
            old, self._process = self._process, process
        if old:
            old.close()
