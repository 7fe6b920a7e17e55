"""Writes that a power cut cannot leave half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tocsin_edge.base.errors import TocsinError


def check_replaceable(output: Path | None, *suffixes: str) -> None:
    """Refuse to write over a file of another kind, which a slip of the hand may have named."""
    if output and output.exists() and output.suffix.lower() not in suffixes:
        raise TocsinError(f"{output}: it exists and is not a {suffixes[0]} file; use another name")


def write_obstacles(folder: Path) -> Iterator[str]:
    """Why this user could not make the folder, or write in it."""
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield f"this user cannot write in {nearest}"


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """Afterwards, and after any failure, `path` holds its old content or the new."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)
        ) as file:
            if mode and os.name == "posix":  # whatever the umask
                os.fchmod(file.fileno(), mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """A new name is durable only once its folder is."""
    if os.name == "posix":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    with replacing(path, mode) as file:
        file.write(content)
