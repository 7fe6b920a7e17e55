"""Takes bundles from watched folders and USB sticks. It only ever reads them."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.processes import in_child
from tocsin_edge.config import Config

log = logging.getLogger(__name__)

_POLL_S = 1.0
_LIMIT_S = 900.0
_MAX_FILES = 64

Stamps = dict[Path, tuple[int, int]]


class WatchedFolders:
    def __init__(self, config: Config, heard: Callable[[], Sequence[str]]) -> None:
        self._config, self._heard = config, heard
        self.results: dict[str, str] = {}  # for each file of the last lot

    def watch_until(self, stop: threading.Event) -> None:
        before: Stamps = {}
        tried: Stamps = {}
        while not stop.wait(_POLL_S):
            found = dict(self._files())
            if found == before != tried:  # unchanged for a moment, so not half copied
                tried = found
                if found:
                    self._take(list(found))
            before = found

    def _files(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        for folder in self._config.updates.watch:
            with suppress(OSError):
                # Each stick is mounted one level down. macOS leaves a "._" twin beside each file.
                paths = [*folder.glob("[!.]*.tocsin"), *folder.glob("*/[!.]*.tocsin")]
                for path in sorted(paths)[-_MAX_FILES:]:
                    yield path, (path.stat().st_size, path.stat().st_mtime_ns)

    def _take(self, paths: list[Path]) -> None:
        try:
            self.results = in_child(
                partial(_install_all, paths, self._config, self._heard()), _LIMIT_S
            )
        except (TocsinError, OSError) as error:
            self.results = {str(path): f"refused: {error}" for path in paths}
        for path, result in self.results.items():
            log.info("%s: %s", path, result)


def _install_all(paths: list[Path], config: Config, heard: Sequence[str]) -> dict[str, str]:
    from tocsin_edge.bundles.install import install_files  # in the child, to spare memory

    return install_files(paths, config, heard)
