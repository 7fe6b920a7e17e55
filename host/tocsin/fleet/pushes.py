"""pushes.json: the topics that each bundle takes up on the broker, so that they can be freed."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.schema import decode, encode

_NAME = "pushes.json"


@dataclass(frozen=True)
class Pushes:
    format: int = 1
    blobs: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Pushes":
        with located(folder / _NAME):
            try:
                return decode(cls, json.loads((folder / _NAME).read_bytes()))
            except FileNotFoundError:
                return cls()
            except ValueError:
                raise TocsinError("it is damaged; restore it, or delete it") from None

    def save(self, folder: Path) -> None:
        write_atomically(folder / _NAME, json.dumps(encode(self)).encode())
