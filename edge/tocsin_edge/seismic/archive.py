"""STATE_DIR/waveforms: a miniSEED file for each earthquake at each device."""

import re
import time
from pathlib import Path
from typing import NamedTuple

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically
from tocsin_edge.seismic.waveform import Waveform, miniseed


class Recording(NamedTuple):
    station: str
    detected: float  # since 1970, as is `start`
    start: float
    waveform: Waveform

    @property
    def file_name(self) -> str:
        when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.detected))
        return f"{when}-{re.sub(r'[^A-Za-z0-9.]+', '-', self.station).strip('-')[:60]}.mseed"


class Archive:
    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / "waveforms"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("*.mseed"))

    def save(self, recording: Recording, max_bytes: int) -> None:
        """Write it, or write it again now that it is longer, and drop the oldest to make room."""
        content = miniseed(recording.waveform, recording.station, recording.start)
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / recording.file_name
        others = {each: each.stat().st_size for each in self.files() if each != path}
        while others and sum(others.values()) + len(content) > max_bytes:
            oldest = next(iter(others))
            del others[oldest]
            oldest.unlink()
        write_atomically(path, content)

    def export(self, folder: Path) -> list[Path]:
        if folder.exists() and not folder.is_dir():
            raise TocsinError(
                f"{folder}: it is a file; give a folder, as each earthquake has a file"
            )
        folder.mkdir(parents=True, exist_ok=True)
        for path in (files := self.files()):
            write_atomically(folder / path.name, path.read_bytes())
        return [folder / path.name for path in files]
