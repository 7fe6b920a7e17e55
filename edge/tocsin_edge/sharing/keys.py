"""A link's key file: one line, with the format's version and 32 secret bytes in hex."""

import os
import re
from pathlib import Path

from tocsin_edge.base.errors import TocsinError

_HEAD = b"tocsin-link-1"


def new_key_file() -> bytes:
    return b"%b %b\n" % (_HEAD, os.urandom(32).hex().encode())


def read_key(path: Path) -> bytes:
    with path.open("rb") as file:
        text = file.read(256).decode("utf-8-sig", "replace")
    if not (found := re.fullmatch(rf"\s*{_HEAD.decode()}\s+([0-9a-fA-F]{{64}})\s*", text)):
        raise TocsinError(f"{path}: not a link's key; use the .link file from `tocsin link new`")
    return bytes.fromhex(found[1])
