"""How large a file may be. Each limit is checked before the work that it guards."""

from tocsin_edge.base.errors import TocsinError

MAX_FILE_BYTES = 2 << 30  # packed or unpacked
MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TocsinError(f"it holds over {MAX_FILE_BYTES >> 30} GiB, the limit; split it")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TocsinError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise TocsinError(f"it has {rows * columns:,} cells, and the limit is {MAX_CELLS:,}")


def check_lines(text: bytes) -> None:
    """Strides a whole limit at a time, so it looks at few of the bytes."""
    start = 0
    while start + MAX_LINE_BYTES < len(text):
        end = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = text.count(b"\n", 0, start) + 1
            raise TocsinError(f"line {line} is over {MAX_LINE_BYTES >> 20} MiB long, the limit")
        start = end + 1
