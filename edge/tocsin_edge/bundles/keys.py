"""Public key files: one line, `tocsin-ed25519-v1 HEX`, short enough to paste or read aloud."""

import hashlib
import re
from pathlib import Path

from securesystemslib.signer import SSlibKey

from tocsin_edge.base.errors import TocsinError

_TAG = "tocsin-ed25519-v1"


def public_key(raw: bytes) -> SSlibKey:
    return SSlibKey(hashlib.sha256(raw).hexdigest(), "ed25519", "ed25519", {"public": raw.hex()})


def format_public_key(key: SSlibKey) -> str:
    return f"{_TAG} {key.keyval['public']}\n"


def read_public_key(path: Path) -> SSlibKey:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        found = re.fullmatch(rf"\s*{_TAG}\s+([0-9a-fA-F]{{64}})\s*", file.read(1024))
    if not found:
        raise TocsinError(f"{path}: not a public key; use the .pub file from `tocsin keygen`")
    return public_key(bytes.fromhex(found[1]))
