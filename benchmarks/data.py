"""Finds the public records, which are not part of this repository."""

import os
import sys
from pathlib import Path

# Resolved at once, since benchmarks change their working folder.
_FOLDER = Path(os.environ.get("TOCSIN_DATA", "data")).absolute()


def path(name: str) -> Path:
    """The file of that name under the folder that TOCSIN_DATA names."""
    if not (_FOLDER / name).exists():
        sys.exit(f"error: set TOCSIN_DATA to a folder that holds {name}; see docs/data.md")
    return _FOLDER / name
