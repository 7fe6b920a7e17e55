"""Blobs on their way in. They are files, so a transfer outlasts a dropped link or a restart."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.fleet.topics import CHUNK_BYTES, blob

_AT_ONCE = 4


class Download:
    def __init__(self, folder: Path, sha256: str, size: int) -> None:
        if not re.fullmatch("[0-9a-f]{64}", sha256):
            raise TocsinError("the offer is garbled; push it again")
        self.sha256, self._size, self._path = sha256, size, folder / sha256
        self._have = 0
        with suppress(OSError):  # a power cut may have left part of a chunk
            length = self._path.stat().st_size
            self._have = size if length == size else min(length, size) // CHUNK_BYTES * CHUNK_BYTES

    def next_topics(self) -> list[str]:
        starts = range(self._have, self._size, CHUNK_BYTES)[:_AT_ONCE]
        return [blob(self.sha256, start // CHUNK_BYTES) for start in starts]

    def add(self, topic: str, chunk: bytes) -> bool:
        """False if it is not the chunk that comes next."""
        if [topic] != self.next_topics()[:1] or len(chunk) != min(
            CHUNK_BYTES, self._size - self._have
        ):
            return False
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._have)
            file.write(chunk)
        self._have += len(chunk)
        return True

    def content(self) -> bytes | None:
        """None until it is whole. One that turns out damaged starts again."""
        if self._have < self._size:
            return None
        content = self._path.read_bytes()
        if hashlib.sha256(content).hexdigest() == self.sha256:
            return content
        self._path.unlink()
        raise DamagedError("what the broker sent is not what was signed")


class DamagedError(TocsinError):
    pass


def discard_others(folder: Path, kept: Iterable[str]) -> None:
    names = set(kept)
    with suppress(OSError):
        for path in folder.iterdir():
            if path.name not in names:
                path.unlink()
