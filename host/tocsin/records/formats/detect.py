"""From a file to its sheet. What a file is, is decided by its first bytes and never by its name."""

import bz2
import gzip
import io
import json
import lzma
import math
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from tocsin.records.formats import limits, nested, structured
from tocsin.records.formats.delimited import read_delimited
from tocsin.records.formats.preamble import ABOUT_THE_TABLE
from tocsin.records.formats.workbook import OLD_EXCEL, read_workbook
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Sheet
from tocsin_edge.base.errors import TocsinError, located

_STREAMS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1"
_UNREAD = {
    b"\x28\xb5\x2f\xfd": "it is packed with zstd; unpack it first",
    b"7z\xbc\xaf": "it is a 7-Zip archive; unpack it first",
    b'"TOB': "it is a binary Campbell table; convert it to TOA5 first",
}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_JSON_START = re.compile(rb'(?:\s*+(?:#|//|```).*+)*+\s*(?=\[\s*\{|\{\s*["}])')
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
    notes: list[str] = []
    with located(path):
        try:
            content = _unpacked(content, notes)
        except (*_DAMAGED, RuntimeError) as error:  # RuntimeError: a zip with a password
            raise TocsinError(f"it cannot be unpacked ({error}); copy it again") from None
        try:
            sheet = _parsed(content, options, notes)
        except RecursionError:
            raise TocsinError("it is nested too deeply to be a table") from None
        if not len(sheet):
            raise TocsinError("it has a header and no rows")
    return replace(sheet, path=path, notes=(*notes, *sheet.notes))


def _parsed(content: bytes, options: ReadOptions, notes: list[str]) -> Sheet:
    for magic, remedy in _UNREAD.items():
        if content.startswith(magic):
            raise TocsinError(remedy)
    if content.startswith((_ZIP, OLD_EXCEL)):
        return read_workbook(content, options.sheet)
    if content.startswith(_PARQUET) and b"\0" in content[:1000]:
        return structured.read_parquet(content)
    text = _as_utf8(content, options.encoding, notes)
    if start := _JSON_START.match(text):
        with suppress(ValueError):  # JSON Lines, or damaged, which that reader reports
            return nested.read_tree(json.loads(text[start.end() :].rstrip(b"` \r\n")), "JSON")
    if re.match(rb"\s*<(\?xml|Body_xle)", text):
        return nested.read_tree(nested.parse_xml(text), "XML")
    limits.check_lines(text)
    if start:
        return structured.read_json_lines(text)
    if re.search(rb"(?m)^#[A-Z]{2}.*[|;]\*[|;]", text[:4096]):
        return nested.read_tree(nested.parse_zrxp(text), "ZRXP")
    return read_delimited(text)


def _as_utf8(content: bytes, encoding: str | None, notes: list[str]) -> bytes:
    """Return the text as UTF-8, with a line feed at the end of each line."""
    if encoding:
        try:
            content = content.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise TocsinError(f"--encoding {encoding} does not fit it ({error})") from None
    elif not content.isascii() or b"\0" in content[:4]:
        # A table has too few letters to tell code pages apart, so any other needs --encoding.
        allowed = [json.detect_encoding(content).removesuffix("-sig"), "cp1252"]
        fits = from_bytes(content, cp_isolation=allowed, threshold=math.inf)
        text = min(fits, key=lambda fit: fit.encoding == "cp1252", default=None)
        if text is None:
            raise TocsinError(
                "it is not a table in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8, or "
                "name its encoding, such as --encoding cp1251"
            )
        if text.encoding == "cp1252":
            notes.append("read it as Windows-1252; if its names look wrong, give --encoding")
        content = str(text).encode()
    content = content.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0\x1a")  # a card's padding
    if re.search(rb"\r(?!\n|$)", content[: 1 << 16]):
        return re.sub(rb"\r+\n|\r", b"\n", content)
    return content


def _unpacked(content: bytes, notes: list[str]) -> bytes:
    for start, open_stream in _STREAMS.items():
        if content.startswith(start):
            with open_stream(io.BytesIO(content)) as stream:
                content = _read_all(stream)
            break
    if content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:100]:
        with tarfile.open(fileobj=io.BytesIO(content)) as tar:
            return _read_all(tar.extractfile(_only([m.name for m in tar if m.isfile()], notes)))
    if content.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if not name.endswith("/")]
            if not {"[Content_Types].xml", "content.xml"} & set(names):  # else it is a workbook
                return _read_all(archive.open(_only(names, notes)))
    return content


def _only(members: list[str], notes: list[str]) -> str:
    """Return the one table in an archive, among the files that describe it."""
    members = [name for name in members if not re.search(r"(^|/)(\.[^/]|__MACOSX)", name)]
    tables = [m for m in members if len(members) == 1 or not ABOUT_THE_TABLE.search(Path(m).name)]
    if len(tables) != 1:
        raise TocsinError(f"it holds {len(tables)} files; unpack it, and name those to read")
    if len(members) > 1:
        notes.append(f"read {tables[0]}, and skipped the files that describe it")
    return tables[0]


def _read_all(stream: Any) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(_PIECE):
        if len(piece) == _PIECE and not re.search(rb"[\r\n{]", piece):
            limits.check_lines(whole.getvalue() + piece)
        limits.check_size(whole.tell() + len(piece))
        whole.write(piece)
    return whole.getvalue()
