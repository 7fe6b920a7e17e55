"""The folder that a replication writes: a page, and the same figures as JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tocsin.report.page import render
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically

PAGE, _FIGURES = "paper.html", "paper.json"


def claim_folder(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()) and not (folder / _FIGURES).is_file():
        raise TocsinError(f"{folder}: it holds other files; choose another folder with -o")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _FIGURES).touch()  # so that a second try may follow an interrupted one


def publish(folder: Path, template: str, found: Any, **context: Any) -> dict[str, Any]:
    """Write the page and its figures, and return the figures as they were written."""
    text = json.dumps(found, indent=2, default=asdict)
    figures: dict[str, Any] = json.loads(text)
    write_atomically(folder / PAGE, render(template, **figures, **context).encode())
    write_atomically(folder / _FIGURES, text.encode())
    return figures
