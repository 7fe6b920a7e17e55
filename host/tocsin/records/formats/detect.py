"""From a file to its sheet. What a file is, is decided by its first bytes and never by its name."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tocsin.records.formats import limits, structured
from tocsin.records.formats.delimited import read_delimited
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Sheet
from tocsin_edge.base.errors import TocsinError, located

_STREAMS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_UNREAD = {
    b"\x28\xb5\x2f\xfd": "it is packed with zstd; unpack it first",
    b"7z\xbc\xaf": "it is a 7-Zip archive; unpack it first",
    b'"TOB': "it is a binary Campbell table; convert it to TOA5 first",
}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_PIECE = 16 << 20


def named_file(argument: Path) -> tuple[str | None, Path]:
    """`upper=a.csv` is the file a.csv, from the gauge called upper."""
    named = re.fullmatch(r"(\w[\w -]*)=(.+)", str(argument))
    if named and not argument.exists():
        return named[1], Path(named[2]).expanduser()
    return None, argument


def read_bytes(path: Path) -> bytes:
    with located(path), path.open("rb") as file:
        size = path.stat().st_size
        limits.check_size(size)
        return file.read(size) if size else _read_all(file)  # a pipe has no size


def read_sheet(path: Path, content: bytes, options: ReadOptions) -> Sheet:
    with located(path):
        try:
            content = _unpacked(content)
        except (*_DAMAGED, RuntimeError) as error:  # RuntimeError: a zip with a password
            raise TocsinError(f"it cannot be unpacked ({error}); copy it again") from None
        sheet = _parsed(content, options)
        if not len(sheet):
            raise TocsinError("it has a header and no rows")
    return replace(sheet, path=path)


def _parsed(content: bytes, options: ReadOptions) -> Sheet:
    for start, remedy in _UNREAD.items():
        if content.startswith(start):
            raise TocsinError(remedy)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return structured.read_workbook(content, options.sheet)
    if content.startswith(_PARQUET) and b"\0" in content[:1000]:
        return structured.read_parquet(content)
    text = _as_utf8(content, options.encoding)
    if re.match(rb"\s*\[\s*\{", text):
        return structured.read_json(text)
    limits.check_lines(text)
    if re.match(rb'(?:\s*+(?:#|//).*+)*+\s*\{\s*["}]', text):
        return structured.read_json_lines(text)
    return read_delimited(text)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text as UTF-8, with a line feed at the end of each line."""
    if encoding or not content.isascii() or b"\0" in content[:4]:
        try:
            content = content.decode(encoding or json.detect_encoding(content)).encode()
        except LookupError:
            raise TocsinError(f"--encoding {encoding!r} is unknown; try cp1252") from None
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise TocsinError(
                f"it is not a {encoding or 'UTF-8'} text table (line {line}); save it as CSV "
                "UTF-8, or name its encoding, such as --encoding cp1252"
            ) from None
    content = content.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0\x1a")  # a card's padding
    if re.search(rb"\r(?!\n|$)", content[: 1 << 16]):
        return re.sub(rb"\r+\n|\r", b"\n", content)
    return content


def _unpacked(content: bytes) -> bytes:
    for start, open_stream in _STREAMS.items():
        if content.startswith(start):
            with open_stream(io.BytesIO(content)) as stream:
                content = _read_all(stream)
            break
    if content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:100]:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            return _read_all(tar.extractfile(_only([m.name for m in tar if m.isfile()])))
    if content.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if not name.endswith("/")]
            if not {"[Content_Types].xml", "content.xml"} & set(names):  # else it is a workbook
                return _read_all(archive.open(_only(names)))
    return content


def _only(members: list[str]) -> str:
    tables = [m for m in members if not re.search(r"(^|/)(\.[^/]|__MACOSX|readme)", m, re.I)]
    if len(tables) != 1:
        raise TocsinError(f"it holds {len(tables)} files; unpack it, and name those to read")
    return tables[0]


def _read_all(stream: Any) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(_PIECE):
        if len(piece) == _PIECE and not re.search(rb"[\r\n{]", piece):
            limits.check_lines(whole.getvalue() + piece)
        limits.check_size(whole.tell() + len(piece))
        whole.write(piece)
    return whole.getvalue()
