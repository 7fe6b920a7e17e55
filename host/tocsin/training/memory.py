"""Refuses a record that would not fit in memory. The libraries abort when an allocation fails."""

import os
import resource
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tocsin.records.formats.detect import named_file
from tocsin_edge.base.errors import TocsinError

# A year of 50 one-minute channels is a CSV of 138 MB, and training on it peaks at 1.2 GB.
_FIXED_BYTES, _BYTES_A_BYTE = 600e6, 6
_SMALL_BYTES = 20e6
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(files: Sequence[Path]) -> None:
    paths = [named_file(file)[1] for file in files]
    size = sum(path.stat().st_size for path in paths if path.is_file())
    needed, available = _FIXED_BYTES + _BYTES_A_BYTE * size, available_bytes()
    if size > _SMALL_BYTES and needed > available:
        raise TocsinError(
            f"{paths[0]}: training on {size / 1e6:,.0f} MB needs about {needed / 1e9:.1f} GB of "
            f"memory, and there is {available / 1e9:.1f} GB; give fewer years, columns or rows"
        )


def available_bytes() -> int:
    """Return the least of the computer's memory, its container's and this process's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for name in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            limits.append(int(Path(name).read_text()))
    return min(limit for limit in limits if limit > 0)
