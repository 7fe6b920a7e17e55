"""STATE_DIR/models: bundles as they arrived, and ledger.json, which says what is in use.

A bundle is written before the ledger that names it, and removed only after a ledger that does not.
Each write is atomic, so a failure at any point leaves the old model or the new.
"""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import sync_folder, write_atomically
from tocsin_edge.base.schema import decode, encode_sparse
from tocsin_edge.bundles.ledger import FORMAT, InstalledModel, Ledger

_FILE = re.compile(r"(grader-|quake-)?(\d+)-([0-9a-f]{16})\.tocsin")
_READABLE = 0o644  # root may install for a gateway that runs as another user


class ModelStorage:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "models"
        self._ledger = self.folder / "ledger.json"

    def stamp(self) -> object:
        """Changes whenever the ledger does."""
        with suppress(OSError):
            found = self._ledger.stat()
            return found.st_ino, found.st_mtime_ns
        return None

    def read(self) -> Ledger:
        try:
            stored = json.loads(self._ledger.read_bytes())
            if (found := stored["format"]) == FORMAT:
                return decode(Ledger, stored)
        except (FileNotFoundError, NotADirectoryError):
            return self._from_files(None)
        except (OSError, ValueError, KeyError, TypeError, TocsinError):
            return self._from_files(f"{self._ledger} is damaged; install a model to rewrite it")
        raise TocsinError(f"{self._ledger}: it has format {found}; upgrade the gateway")

    def _from_files(self, fault: str | None) -> Ledger:
        names = (_FILE.fullmatch(path.name) for path in self.folder.glob("*.tocsin"))
        entries = [
            InstalledModel(
                int(name[2]),
                name[3],
                False,
                grades=name[1] == "grader-",
                quakes=name[1] == "quake-",
            )
            for name in names
            if name
        ]
        entries.sort(key=lambda entry: -entry.version)
        grader = next((entry for entry in entries if entry.grades), None)
        quakes = tuple(entry for entry in entries if entry.quakes)
        models = tuple(entry for entry in entries if not entry.grades and not entry.quakes)
        return Ledger(models=models, grader=grader, quake_models=quakes, fault=fault)

    def change(
        self, change: Callable[[Ledger], Ledger], new: tuple[str, bytes] | None = None
    ) -> Ledger:
        """`new` is a file to add, with its name."""
        with self._locked():
            ledger = change(self.read())
            if new:
                write_atomically(self.folder / new[0], new[1], _READABLE)
            stored = json.dumps(encode_sparse(ledger), indent=1).encode()
            write_atomically(self._ledger, stored, _READABLE)
            kept = {entry.file for entry in ledger.entries}
            for path in (*self.folder.glob("*.tocsin"), *self.folder.glob(".*.part")):
                if path.name not in kept:
                    with suppress(OSError):
                        path.unlink()
        return ledger

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not self.folder.is_dir():
            self.folder.mkdir(parents=True, exist_ok=True)
            sync_folder(self.folder.parent)
            sync_folder(self.folder.parent.parent)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
